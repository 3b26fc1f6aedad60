// Giving a plan's segments memory and graphs. executor_run.cpp runs them.
#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/tensor.hpp"
#include "runtime/run_status.hpp"

namespace reprise::runtime {
namespace {

using Role = ops::SlotInfo::Role;

Tensor tensor_in(const Memory& memory, ElementType type, const Shape& shape) {
  const auto* first =
      static_cast<const std::byte*>(memory.host_address() != nullptr ? memory.host_address() : memory.device_address());
  return {type, shape, {first, memory.size_bytes()}, std::make_shared<Memory>(memory)};
}

/// The caller's tensors may be views, and later paths are lowered from the same values.
std::optional<Tensor> small_copy(const std::optional<Tensor>& value) {
  if (!value || value->size() > ops::kMaxShapeInput) return std::nullopt;
  return clone(*value);
}

// The launches form a chain anyway, and only a chain lets each kernel start early.
Graph new_chain(const Device& device) { return Graph{device, {.chain = true}}; }

}  // namespace

BoundPlan::BoundPlan(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
                     const std::vector<ops::InputSignature>& signature, Options options)
    : model_{std::move(model)},
      workspace_{std::move(workspace)},
      options_{std::move(options)},
      outputs_(model_->outputs.size()) {
  if (!options_.load) options_.load = [this](ir::Program program) { return model_->loader.load(std::move(program)); };
  for (const auto& [type, shape, value] : signature) {
    const bool is_state = state().link_of_input(signature_.size()).has_value();
    signature_.push_back({type, shape, is_state ? std::nullopt : small_copy(value)});
  }
  std::optional<ops::Segment> first;
  assumptions_ = ops::lower(model_->model, signature_, names_, [&](ops::Segment segment) {
    first = std::move(segment);
    return std::nullopt;
  });
  Slots path{.on_device = Region::Cursor{workspace_->on_device}, .pinned = Region::Cursor{workspace_->pinned}};
  place_inputs(path, signature);
  if (options_.owns_state && !state().links().empty()) {
    const Stream stream{workspace_->device};
    restore_state(stream);
    stream.wait();
  }
  bound_state_ = state().current();
  last_ = &add_stage(std::move(first).value(), path);
  kernel_count_ = last_->kernel_count;
  if (!has_cuts()) outputs_ = last_->outputs;
  if (options_.owns_state && can_fail()) cleared_status_ = Memory::device(workspace_->device, sizeof(std::int32_t));
}

bool BoundPlan::is_on_device(const Shape& shape) const {
  return options_.ends_on_device && element_count(shape) > ops::kMaxShapeInput;
}

void BoundPlan::place_inputs(Slots& path, const std::vector<ops::InputSignature>& signature) {
  inputs_.resize(signature.size());
  for (std::size_t place = 0; place < signature.size(); ++place) {
    if (!options_.owns_state && state().link_of_input(place)) continue;
    const auto& [type, shape, value] = signature[place];
    Region::Cursor& region = is_on_device(shape) ? path.on_device : path.pinned;
    const Memory& memory = ends_.inputs[place] = region.take(bytes_of(type, element_count(shape)));
    inputs_[place] = tensor_in(memory, type, shape);
    if (is_on_device(shape)) continue;
    if (value) {
      set_input(place, *value);
    } else {
      std::fill_n(memory.host_address(), memory.size_bytes(), std::byte{0});
    }
  }
}

std::map<std::size_t, Memory> BoundPlan::place_outputs(const ops::Segment& segment, Slots& path) {
  const bool follows_cut = !stages_.empty();
  if (follows_cut) workspace_->outputs.resize(outputs_.size(), Region{workspace_->device, Memory::pinned});
  std::map<std::size_t, Memory> outputs;
  for (const ops::SlotInfo& slot : segment.slots) {
    if (slot.role != Role::output || state().link_of_output(slot.place)) continue;
    outputs[slot.place] = is_on_device(slot.shape) ? path.on_device.take(slot.bytes())
                          : follows_cut            ? Region::Cursor{workspace_->outputs[slot.place]}.take(slot.bytes())
                                                   : path.pinned.take(slot.bytes());
  }
  return outputs;
}

Stage& BoundPlan::add_stage(ops::Segment segment, Slots& path) {
  if (options_.observe) options_.observe(segment);
  LoadedSegment loaded{options_.load, std::move(segment)};
  ends_.outputs = place_outputs(loaded.segment(), path);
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
  TensorBlock next_state;
  const std::size_t kernels =
      record(graph, loaded, path, ends_, next_state, {}, is_cancellable() ? end_long_piece : nullptr);
  if (graph.size() != 0) pieces.push_back({graph.instantiate(), seconds});
  Stage& stage = stages_.emplace_back(std::move(loaded), path, std::move(pieces));
  stage.kernel_count = kernels;
  stage.next_state = std::move(next_state);
  if (stage.segment().is_last()) stage.outputs.resize(outputs_.size());
  for (const ops::SlotInfo& slot : stage.segment().slots) {
    if (slot.role == Role::output && ends_.outputs.contains(slot.place))
      stage.outputs[slot.place] = tensor_in(ends_.outputs[slot.place], slot.type, slot.shape);
  }
  return stage;
}

TensorBlock BoundPlan::next_state_of(const ops::Segment& segment, Region::Cursor& on_device) const {
  TensorBlock block;
  for (const State::Link& link : state().links()) {
    const ops::SlotInfo& output = *std::ranges::find_if(segment.slots, [&](const ops::SlotInfo& slot) {
      return slot.role == Role::output && slot.place == link.output;
    });
    const ops::InputSignature& input = signature_[link.input];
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

std::size_t BoundPlan::record(Graph& graph, const LoadedSegment& loaded, Slots& path, const Replacements& ends,
                              TensorBlock& next_state, Memory run_status, const BeforeLaunch& before_launch) const {
  const bool follows_cut = !path.infos.empty();
  if (loaded.segment().is_last()) next_state = next_state_of(loaded.segment(), path.on_device);
  const auto memory_of = [&](const ops::SlotInfo& slot) {
    if (slot.role == Role::random) return workspace_->random();
    if (slot.role == Role::input) {
      const std::optional<std::size_t> link = state().link_of_input(slot.place);
      return link ? bound_state_.part(*link) : ends.inputs.at(slot.place);
    }
    const std::optional<std::size_t> link = state().link_of_output(slot.place);
    return link ? next_state.part(*link) : ends.outputs.at(slot.place);
  };
  const bool advances = options_.owns_state && loaded.segment().is_last() && next_state.bytes() > 0;
  // Behind a cut the host has checked the plan's status, so what that holds is this run's.
  const bool has_own_status = !follows_cut && loaded.can_fault() && (advances || run_status.size_bytes() > 0);
  if (has_own_status) {
    if (run_status.size_bytes() == 0) run_status = path.on_device.take(sizeof(std::int32_t));
    record_status_start(graph, run_status, model_->loader, path.on_device);
  }
  const Memory status = has_own_status ? run_status : Memory{workspace_->status};
  const std::size_t kernels = loaded.record(graph, path, memory_of, status, before_launch);
  if (advances) {
    state().record_advance(graph, next_state, follows_cut || has_own_status ? std::optional{status} : std::nullopt,
                           model_->loader, path.on_device);
  }
  if (has_own_status) record_status_end(graph, run_status, workspace_->status, model_->loader, path.on_device);
  return kernels;
}

std::vector<const compiler::Launch*> BoundPlan::launches() const {
  const LoadedSegment& loaded = stages_.front().loaded;
  std::vector<const compiler::Launch*> all;
  ops::for_each_run(loaded.segment().steps, loaded.segment().slots, [&](const ops::Compute& step, const ops::Locate&) {
    for (const compiler::Launch& launch : loaded.schedules()[step.program].schedule.launches) all.push_back(&launch);
  });
  return all;
}

Footprint BoundPlan::footprint() const {
  Footprint bytes{.weights = model_->loader.weight_bytes()};
  for (const Stage& stage : stages_) {
    for (const LoadedSchedule& loaded : stage.loaded.schedules()) {
      bytes.arena = std::max(bytes.arena, loaded.schedule.arena_bytes);
      bytes.live = std::max(bytes.live, loaded.schedule.live_bytes);
    }
  }
  bytes.other = workspace_->on_device.size_bytes() + state().current().memory.size_bytes() - bytes.arena;
  return bytes;
}

bool BoundPlan::fixes_input(std::size_t place) const { return std::ranges::count(assumptions_.inputs, place) != 0; }

Graph BoundPlan::record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status) const {
  if (run_status.size_bytes() != 0 && run_status.size_bytes() != sizeof(std::int32_t))
    fail(ErrorCode::invalid_argument, "`failed` is one int32, and not {} bytes", run_status.size_bytes());
  if (has_cuts()) {
    fail(ErrorCode::unsupported, "the plan cannot be part of a graph: the host must see what node {} depends on",
         names_.all().at(stages_.front().segment().origin));
  }
  Replacements ends = replacements_for(*model_, state(), inputs_, outputs_, inputs, outputs);
  for (const std::size_t place : assumptions_.inputs) {
    if (ends.inputs.contains(place)) {
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so it cannot come from a graph",
           model_->inputs[place].name);
    }
  }
  ends.inputs.insert(ends_.inputs.begin(), ends_.inputs.end());
  ends.outputs.insert(ends_.outputs.begin(), ends_.outputs.end());
  // The graph may run beside the plan, or beside another that holds it.
  Region on_device{workspace_->device, Memory::device};
  Slots path{.on_device = Region::Cursor{on_device}, .pinned = Region::Cursor{workspace_->pinned}};
  Graph graph = new_chain(workspace_->device);
  TensorBlock next_state;
  record(graph, stages_.front().loaded, path, ends, next_state, run_status);
  return graph;
}

}  // namespace reprise::runtime
