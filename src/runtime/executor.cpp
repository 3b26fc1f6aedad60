// Gives a plan's segments their memory and graphs. executor_run.cpp runs them.
#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "runtime/run_status.hpp"

namespace reprise::runtime {
namespace {

using Role = lowering::SlotInfo::Role;

// The launches form a chain anyway, and only a chain lets each kernel start early.
Graph new_chain(const Device& device) { return Graph{device, {.chain = true}}; }

/// State changes from run to run, so a plan must not depend on its first value.
std::vector<ops::InputSignature> without_state_values(std::vector<ops::InputSignature> signature, const State& state) {
  for (const State::Link& link : state.links()) signature[link.input].value.reset();
  return signature;
}

IoMemory memory_of(const std::vector<IoTensor>& inputs, const std::vector<IoTensor>& outputs) {
  IoMemory io;
  for (std::size_t place = 0; place < inputs.size(); ++place) io.inputs[place] = inputs[place].memory;
  for (std::size_t place = 0; place < outputs.size(); ++place) io.outputs[place] = outputs[place].memory;
  return io;
}

}  // namespace

Executor::Executor(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
                   const std::vector<ops::InputSignature>& signature, Options options)
    : model_{std::move(model)},
      workspace_{std::move(workspace)},
      options_{std::move(options)},
      plan_{model_->builder.build(model_->model, without_state_values(signature, state()), options_.compile)},
      outputs_(model_->outputs.size()) {
  Slots path = empty_path();
  place_inputs(path, signature);
  if (options_.owns_state && !state().links().empty()) {
    const Stream stream{workspace_->device};
    restore_state(stream);
    stream.wait();
  }
  bound_state_ = state().current();
  last_ = first_ = &add_graph(plan::kFirstSegment, path);
  kernel_count_ = first_->kernel_count;
  if (!has_cuts()) outputs_ = first_->outputs;
  if (options_.owns_state && can_fail()) cleared_status_ = Memory::device(workspace_->device, sizeof(std::int32_t));
}

Slots Executor::empty_path() const {
  return {.on_device = Region::Cursor{workspace_->on_device}, .pinned = Region::Cursor{workspace_->pinned}};
}

bool Executor::belongs_on_device(const Shape& shape) const {
  return options_.placement == IoPlacement::device && element_count(shape) > ops::kMaxShapeInput;
}

void Executor::place_inputs(Slots& path, const std::vector<ops::InputSignature>& signature) {
  inputs_.resize(signature.size());
  for (std::size_t place = 0; place < signature.size(); ++place) {
    if (!options_.owns_state && state().link_of_input(place)) continue;
    const auto& [type, shape, value] = signature[place];
    const std::size_t bytes = bytes_of(type, element_count(shape));
    if (const auto bound = options_.bound.inputs.find(place); bound != options_.bound.inputs.end()) {
      require_size(bound->second, bytes, {"input", model_->inputs[place].name});
      require_aligned(bound->second, type, {"input", model_->inputs[place].name});
      inputs_[place] = IoTensor{{bound->second, type, shape}};
      continue;
    }
    const Memory memory = (belongs_on_device(shape) ? path.on_device : path.pinned).take(bytes);
    inputs_[place] = IoTensor{{memory, type, shape}};
    if (memory.host_address() == nullptr) continue;
    if (value) {
      std::ranges::copy(value->bytes(), memory.host_address());
    } else {
      std::fill_n(memory.host_address(), bytes, std::byte{0});
    }
  }
}

std::vector<IoTensor> Executor::place_outputs(const plan::Segment& segment, Slots& path) {
  if (!segment.is_last()) return {};
  const bool follows_cut = segment.parent.has_value();
  if (follows_cut) workspace_->outputs.resize(outputs_.size(), Region{workspace_->device, Memory::pinned});
  std::vector<IoTensor> outputs(outputs_.size());
  for (const lowering::SlotInfo& slot : segment.lowered.slots) {
    if (slot.role != Role::output || state().link_of_output(slot.place)) continue;
    if (const auto bound = options_.bound.outputs.find(slot.place); bound != options_.bound.outputs.end()) {
      outputs[slot.place] = IoTensor{output_in(bound->second, slot.type, slot.shape, model_->outputs[slot.place].name)};
      continue;
    }
    const Memory memory = belongs_on_device(slot.shape) ? path.on_device.take(slot.bytes())
                          : follows_cut ? Region::Cursor{workspace_->outputs[slot.place]}.take(slot.bytes())
                                        : path.pinned.take(slot.bytes());
    outputs[slot.place] = IoTensor{{memory, slot.type, slot.shape}};
  }
  return outputs;
}

/// Loads a segment that the builder has just added, and records it.
SegmentGraph& Executor::add_graph(plan::SegmentId id, Slots& path) {
  plan::Segment& segment = plan_.segments.at(id);
  std::vector<Resources> resources;
  resources.reserve(segment.programs.size());
  for (plan::Program& program : segment.programs)
    resources.push_back(options_.load ? options_.load(program) : model_->loader.load(program));
  std::vector<IoTensor> outputs = place_outputs(segment, path);

  Graph graph = new_chain(workspace_->device);
  std::vector<Piece> pieces;
  double seconds = 0;
  const BeforeLaunch end_long_piece = [&](double more) {
    if (seconds >= kPieceSeconds) {
      throw_if_cancelled();
      pieces.push_back({std::exchange(graph, new_chain(workspace_->device)).instantiate(), std::exchange(seconds, 0)});
    }
    seconds += more;
  };
  Recorded recorded = record(graph, segment, resources, path, memory_of(inputs_, outputs), {},
                             is_cancellable() ? end_long_piece : nullptr);
  if (graph.size() != 0) pieces.push_back({graph.instantiate(), seconds});

  SegmentGraph& added = graphs_.try_emplace(id, segment, path, std::move(pieces)).first->second;
  added.resources = std::move(resources);
  added.kernel_count = recorded.kernel_count;
  added.outputs = std::move(outputs);
  added.next_state = std::move(recorded.next_state);
  return added;
}

TensorBlock Executor::next_state_of(const lowering::Segment& segment, Region::Cursor& on_device) const {
  TensorBlock block;
  for (const State::Link& link : state().links()) {
    const lowering::SlotInfo& output = *std::ranges::find_if(segment.slots, [&](const lowering::SlotInfo& slot) {
      return slot.role == Role::output && slot.place == link.output;
    });
    const ops::InputSignature& input = plan_.signature[link.input];
    if (output.type != input.type || (options_.owns_state && output.shape != input.shape)) {
      fail(ErrorCode::invalid_argument, "the output '{}' is {} {}, so it cannot feed the input '{}', which is {} {}{}",
           model_->outputs[link.output].name, name_of(output.type), to_string(output.shape),
           model_->inputs[link.input].name, name_of(input.type), to_string(input.shape),
           output.type == input.type ? "; for state that changes its shape, use Session::run" : "");
    }
    block.tensors.push_back(output);
  }
  block.memory = on_device.take(block.bytes());
  return block;
}

Executor::Recorded Executor::record(Graph& graph, const plan::Segment& segment, const std::vector<Resources>& resources,
                                    Slots& path, const IoMemory& io, Memory run_status,
                                    const BeforeLaunch& before_launch) const {
  const bool follows_cut = !path.infos.empty();
  const TensorBlock next_state = segment.is_last() ? next_state_of(segment.lowered, path.on_device) : TensorBlock{};
  const auto external = [&](const lowering::SlotInfo& slot) {
    if (slot.role == Role::random) return workspace_->random();
    if (slot.role == Role::input) {
      const std::optional<std::size_t> link = state().link_of_input(slot.place);
      return link ? bound_state_.part(*link) : io.inputs.at(slot.place);
    }
    const std::optional<std::size_t> link = state().link_of_output(slot.place);
    return link ? next_state.part(*link) : io.outputs.at(slot.place);
  };
  const bool advances = options_.owns_state && next_state.bytes() > 0;
  // At a cut the host checks and clears the plan's status, so after one it describes this run alone.
  const bool has_run_status = !follows_cut && segment.can_fault() && (advances || run_status.size_bytes() > 0);
  if (has_run_status) {
    if (run_status.size_bytes() == 0) run_status = path.on_device.take(sizeof(std::int32_t));
    graph.fill(run_status, std::byte{0});
  }
  const Memory status = has_run_status ? run_status : Memory{workspace_->status};
  const std::size_t kernels = record_segment(graph, segment, resources, path, external, status, before_launch);
  if (advances) {
    const Memory from = next_state.memory.slice(0, next_state.bytes());
    const Memory to = state().current().memory.slice(0, next_state.bytes());
    if (follows_cut || has_run_status) {
      record_copy_unless_failed(graph, from, to, status, *model_, path.on_device);
    } else {
      graph.copy(from, to);
    }
  }
  if (has_run_status) record_status_end(graph, run_status, workspace_->status);
  return {kernels, next_state};
}

Footprint Executor::footprint() const {
  Footprint bytes{.weights = model_->loader.weight_bytes(), .arena = plan_.arena_bytes()};
  for (const plan::ProgramStep& step : plan::program_steps(plan_))
    bytes.live = std::max(bytes.live, step.program.schedule.live_bytes);
  bytes.other = workspace_->on_device.size_bytes() + state().current().memory.size_bytes() - bytes.arena;
  return bytes;
}

Graph Executor::record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status) const {
  if (run_status.size_bytes() != 0 && run_status.size_bytes() != sizeof(std::int32_t))
    fail(ErrorCode::invalid_argument, "`failed` is one int32, and not {} bytes", run_status.size_bytes());
  if (has_cuts()) {
    fail(ErrorCode::unsupported, "the plan cannot be part of a graph: the host must see what node {} depends on",
         plan_.node_name(plan_.first().lowered.origin));
  }
  IoMemory io = resolve(*model_, state(), inputs, outputs);
  for (const auto& [place, memory] : io.inputs) {
    const std::string& name = model_->inputs[place].name;
    require_size(memory, inputs_[place].memory.size_bytes(), {"input", name});
    if (plan_.guards_input(place))
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so it cannot come from a graph", name);
  }
  for (const auto& [place, memory] : io.outputs)
    require_size(memory, outputs_[place].memory.size_bytes(), {"output", model_->outputs[place].name});
  IoMemory own = memory_of(inputs_, outputs_);
  io.inputs.merge(own.inputs);
  io.outputs.merge(own.outputs);
  require_outputs_apart(*model_, io);
  // The graph may run beside the plan, or beside another graph that holds it.
  Region scratch{workspace_->device, Memory::device};
  Slots path{.on_device = Region::Cursor{scratch}, .pinned = Region::Cursor{workspace_->pinned}};
  Graph graph = new_chain(workspace_->device);
  record(graph, plan_.first(), first_->resources, path, io, run_status);
  return graph;
}

}  // namespace reprise::runtime
