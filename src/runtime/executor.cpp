// Gives a plan's segments their memory and graphs. executor_run.cpp runs them.
#include "runtime/executor.hpp"

#include <algorithm>
#include <utility>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "device/allocation.hpp"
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

const lowering::SlotInfo* output_slot(const lowering::Segment& segment, std::size_t place) {
  const auto is_it = [&](const lowering::SlotInfo& slot) { return slot.role == Role::output && slot.place == place; };
  const auto found = std::ranges::find_if(segment.slots, is_it);
  return found == segment.slots.end() ? nullptr : &*found;
}

}  // namespace

Executor::Executor(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
                   const std::vector<ops::InputSignature>& signature, Options options, std::optional<LoadedPlan> loaded,
                   const SharedBuffers& shared)
    : model_{std::move(model)},
      workspace_{std::move(workspace)},
      options_{std::move(options)},
      plan_{loaded ? std::move(loaded->plan) : new_plan(without_state_values(signature, state()), shared)},
      first_values_{plan_.assumptions().example},
      inputs_(signature.size()),
      outputs_(model_->outputs.size()) {
  Slots path = empty_path();
  place_inputs(path, signature, shared);
  place_state();
  if (options_.owns_state && !state().links().empty() && state().current().tensors.empty()) {
    const Stream stream{workspace_->device};
    restore_state(stream);
    stream.wait();
  }
  if (loaded) {
    for (auto& [id, resources] : loaded->resources) {
      if (const std::optional<plan::SegmentId> parent = plan_.segments.at(id).parent) path = path_after(*parent);
      add_graph(id, path, std::move(resources));
    }
  } else {
    load_segment(plan::kFirstSegment, path);
  }
  last_ = first_ = &graphs_.at(plan::kFirstSegment);
  kernel_count_ = first_->kernel_count;
  resize_to(first_values_);
  if (options_.owns_state && can_fail()) cleared_status_ = Memory::device(workspace_->device, sizeof(std::int32_t));
}

plan::Plan Executor::new_plan(const std::vector<ops::InputSignature>& signature, const SharedBuffers& shared) const {
  if (const plan::StoredModel* stored = model_->stored()) return stored->plan_for(signature, state().links());
  return model_->builder.build(model_->model, signature, options_.compile, state().links(), shared.finder());
}

/// The caller's memory for a slot. Unless the slot's size is fixed, it may be larger than this plan needs. A compiled
/// model's prepared plan is that of a bucket, but keeps its shapes, and needs room only for those.
Memory Executor::bound_memory(const Memory& memory, const lowering::SlotInfo& slot, IoName name) const {
  const bool keeps_shapes = model_->stored() != nullptr;
  const std::size_t bytes = keeps_shapes ? slot.live_bytes().at(first_values_) : slot.bytes();
  if (keeps_shapes || slot.live_bytes().is_fixed() || memory.size_bytes() < bytes) require_size(memory, bytes, name);
  return memory.slice(0, bytes);
}

Slots Executor::empty_path() const {
  return {.on_device = Region::Cursor{workspace_->on_device}, .pinned = Region::Cursor{workspace_->pinned}};
}

Slots Executor::path_after(plan::SegmentId id) const {
  Slots path = empty_path();
  for (const plan::SegmentId each : plan_.path_to(id)) graphs_.at(each).extend(path);
  return path;
}

LoadedPlan Executor::loaded_plan() const {
  LoadedPlan loaded{plan_};
  for (const auto& [id, graph] : graphs_) loaded.resources[id] = graph.resources;
  return loaded;
}

std::vector<const Executable*> Executor::idle_graphs() const {
  if (has_cuts() && runs_ == 0) fail(ErrorCode::invalid_argument, "a plan with cuts must run before it is exported");
  if (in_flight_) in_flight_->wait();
  // A loop's body branches off the path to the last segment, and runs before the path goes on.
  const std::vector<plan::SegmentId> path = plan_.path_to(last_->id);
  std::vector<std::vector<const Executable*>> by_depth(path.size());
  for (const auto& [id, graph] : graphs_) {
    if (graph.last_run != runs_) continue;
    const std::vector<plan::SegmentId> own = plan_.path_to(id);
    const auto depth = std::ranges::mismatch(path, own).in1 - path.begin() - 1;
    for (const Piece& piece : graph.pieces()) by_depth[depth].push_back(&piece.graph);
  }
  std::vector<const Executable*> all;
  for (const auto& some : by_depth) all.insert(all.end(), some.begin(), some.end());
  return all;
}

bool Executor::belongs_on_device(const lowering::SlotInfo& slot) const {
  return options_.placement == IoPlacement::device && ir::product(slot.shape).most() > ops::kMaxShapeInput &&
         !(slot.role == Role::input && (plan_.guards_input(slot.place) || crops_.contains(slot.place)));
}

void Executor::place_inputs(Slots& path, const std::vector<ops::InputSignature>& signature,
                            const SharedBuffers& shared) {
  for (const plan::Update& update : plan_.first().updates.all) {
    if (update.is_cropped) crops_[update.link.input] = update.axis;
    if (update.sharing != plan::Sharing::device) continue;
    Memory memory = shared.inputs[update.link.input].device->memory;
    // A session's graphs run only while the caller passes this very buffer, so they must not keep it alive.
    if (!options_.owns_state) {
      memory = detail::Internal::make<Memory>(std::shared_ptr<const detail::Allocation>{}, memory.device_address(),
                                              memory.host_address(), memory.size_bytes());
    }
    shared_memory_[update.link.input] = memory;
    inputs_[update.link.input] = IoTensor{{memory, update.type, signature[update.link.input].shape}};
  }
  for (std::size_t place = 0; place < signature.size(); ++place) {
    if ((!options_.owns_state && state().link_of_input(place)) || shared_memory_.contains(place)) continue;
    const lowering::SlotInfo& slot = plan_.first().lowered.slots[place];
    Memory& memory = input_memory_[place];
    if (const auto bound = options_.bound.inputs.find(place); bound != options_.bound.inputs.end()) {
      memory = bound_memory(bound->second, slot, {"input", model_->inputs[place].name});
      require_aligned(memory, slot.type, {"input", model_->inputs[place].name});
    } else {
      memory = (belongs_on_device(slot) ? path.on_device : path.pinned).take(slot.bytes());
      const std::optional<Tensor> value = crops_.contains(place) ? std::nullopt : signature[place].value;
      if (memory.host_address() != nullptr && value) std::ranges::copy(value->bytes(), memory.host_address());
      if (memory.host_address() != nullptr && !value) std::fill_n(memory.host_address(), slot.bytes(), std::byte{0});
    }
    inputs_[place] = IoTensor{live_tensor(slot, memory, first_values_)};
  }
}

/// A tensor has room for the run's input and for its output, so that the next run finds it in place.
void Executor::place_state() {
  // Steps of a few rows all get the same room, so that the state stays in place when their plans take turns.
  constexpr std::size_t kFewRows = 64;
  for (const State::Link& link : state().links()) {
    const lowering::SlotInfo& input = plan_.first().lowered.slots[link.input];
    std::size_t room = input.bytes();
    std::int64_t lead = 0;
    if (has_cuts()) {
      // The output's size is not known yet. A state that grows usually does so by little.
      if (!input.live_bytes().is_fixed()) room += room / 2;
    } else {
      const plan::Update& update = plan_.first().updates.all[bound_state_.tensors.size()];
      if (update.kind != plan::Update::Kind::replaces && update.shape != input.shape)
        room += std::min(room / 4, room / input.shape[update.lead].most() * kFewRows);
      room = std::max(room, bytes_of(update.type, ir::product(update.shape).most()));
      lead = update.lead;
    }
    bound_state_.add(input.type, ir::at(input.shape, first_values_), room, lead);
  }
  bound_state_.memory = workspace_->state.memory_for(bound_state_.bytes());
}

std::map<std::size_t, Memory> Executor::place_outputs(const plan::Segment& segment, Slots& path) {
  if (!segment.is_last()) return {};
  const bool follows_cut = segment.parent.has_value();
  if (follows_cut) workspace_->outputs.resize(outputs_.size(), Region{workspace_->device, Memory::pinned});
  std::map<std::size_t, Memory> outputs;
  for (const lowering::SlotInfo& slot : segment.lowered.slots) {
    if (slot.role != Role::output) continue;
    if (const auto bound = options_.bound.outputs.find(slot.place); bound != options_.bound.outputs.end()) {
      // The memory must hold each run's output, which may be smaller than the bucket's largest.
      output_in(bound->second, slot.type, ir::at(slot.shape, segment.lowered.assumptions.example),
                model_->outputs[slot.place].name);
      outputs[slot.place] = bound->second.slice(0, std::min(bound->second.size_bytes(), slot.bytes()));
      continue;
    }
    outputs[slot.place] = belongs_on_device(slot) ? path.on_device.take(slot.bytes())
                          : follows_cut           ? Region::Cursor{workspace_->outputs[slot.place]}.take(slot.bytes())
                                                  : path.pinned.take(slot.bytes());
  }
  return outputs;
}

/// Loads a segment that the builder has just added, and records it.
SegmentGraph& Executor::load_segment(plan::SegmentId id, Slots& path) {
  plan::Segment& segment = plan_.segments.at(id);
  std::vector<Resources> resources;
  resources.reserve(segment.programs.size());
  for (plan::Program& program : segment.programs)
    resources.push_back(options_.load ? options_.load(program) : model_->loader.load(program));
  SegmentGraph& added = add_graph(id, path, std::move(resources));
  log_new(segment);
  return added;
}

SegmentGraph& Executor::add_graph(plan::SegmentId id, Slots& path, std::vector<Resources> resources) {
  const plan::Segment& segment = plan_.segments.at(id);
  const IoMemory io{input_memory_, place_outputs(segment, path)};
  SizeBlock sizes{workspace_->device, segment, segment.lowered.assumptions.example};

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
  const std::size_t kernels =
      record(graph, segment, resources, sizes, path, io, {}, is_cancellable() ? end_long_piece : nullptr);
  if (graph.size() != 0) pieces.push_back({graph.instantiate(), seconds});

  SegmentGraph& added = graphs_.try_emplace(id, segment, path, std::move(pieces), std::move(sizes)).first->second;
  added.id = id;
  added.resources = std::move(resources);
  added.kernel_count = kernels;
  added.output_memory = io.outputs;
  added.outputs.resize(segment.is_last() ? outputs_.size() : 0);
  return added;
}

void Executor::require_feeds(std::size_t link, ElementType type, const Shape& shape) const {
  const auto [from, to] = std::pair{state().links()[link].output, state().links()[link].input};
  const ops::InputSignature& input = plan_.signature[to];
  if (type == input.type && (!options_.owns_state || shape == input.shape)) return;
  fail(ErrorCode::invalid_argument, "the output '{}' is {} {}, so it cannot feed the input '{}', which is {} {}{}",
       model_->outputs[from].name, name_of(type), to_string(shape), model_->inputs[to].name, name_of(input.type),
       to_string(input.shape), type == input.type ? "; for state that changes its shape, use Session::run" : "");
}

/// For a prepared plan, whose state and shared buffers have fixed shapes. `path` ends with the segment's slots.
RowCopies Executor::commit_in_graph(const plan::Segment& segment, const Slots& path) const {
  RowCopies copies;
  for (const plan::Update& update : segment.updates.all) {
    Change change = change_for(update, std::span{path.memory}.last(segment.lowered.slots.size()));
    change.shape = plan_.signature[update.link.input].shape;
    const std::optional<std::size_t> link = state().link_of_input(update.link.input);
    copies.commit(change, link ? bound_state_.room_of(*link) : shared_memory_.at(update.link.input));
  }
  return copies;
}

std::size_t Executor::record(Graph& graph, const plan::Segment& segment, const std::vector<Resources>& resources,
                             const SizeBlock& sizes, Slots& path, const IoMemory& io, Memory run_status,
                             const BeforeLaunch& before_launch) const {
  const bool follows_cut = !path.infos.empty();
  for (std::size_t link = 0; link < state().links().size() && segment.is_last(); ++link) {
    const plan::Update& update = segment.updates.all[link];
    require_feeds(link, update.type, ir::at(update.shape, segment.lowered.assumptions.example));
  }
  const auto external = [&](const lowering::SlotInfo& slot) {
    if (slot.role == Role::random) return workspace_->random();
    if (slot.role == Role::output) return io.outputs.at(slot.place);
    if (const std::optional<std::size_t> link = state().link_of_input(slot.place)) return bound_state_.room_of(*link);
    return (shared_memory_.contains(slot.place) ? shared_memory_ : io.inputs).at(slot.place);
  };
  const bool advances = options_.owns_state && !segment.updates.all.empty();
  // At a cut the host checks and clears the plan's status, so after one it describes this run alone.
  const bool has_loop = segment.has_loop();
  // An earlier run's failure must not end this run's loops either.
  const bool needs_own = advances || run_status.size_bytes() > 0 || (has_loop && options_.owns_state);
  const bool has_run_status = !follows_cut && segment.can_fault() && needs_own;
  if (has_run_status) {
    if (run_status.size_bytes() == 0) run_status = path.on_device.take(sizeof(std::int32_t));
    graph.fill(run_status, std::byte{0});
  }
  const Memory status = has_run_status ? run_status : Memory{workspace_->status};
  const bool may_break = has_loop && (is_cancellable() || segment.kernels_can_fault() || segment.has_inner_loop());
  const LoopBounds bounds{model_->model.limits.loop_iterations, may_break ? Memory{workspace_->stop()} : Memory{}};
  const std::size_t kernels =
      record_segment(graph, segment, resources, sizes, path, external, status, bounds, before_launch);
  if (advances) commit_in_graph(segment, path).record(graph, follows_cut || has_run_status ? status : Memory{});
  if (has_run_status) record_status_end(graph, run_status, workspace_->status);
  return kernels;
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
  for (const plan::Update& update : plan_.first().updates.all) {
    if (!io.inputs.contains(update.link.input) && !io.outputs.contains(update.link.output)) continue;
    fail(ErrorCode::invalid_argument, "'{}' and '{}' keep the memory that the plan was prepared with",
         model_->inputs[update.link.input].name, model_->outputs[update.link.output].name);
  }
  for (const auto& [place, memory] : io.inputs) {
    const std::string& name = model_->inputs[place].name;
    bound_memory(memory, plan_.first().lowered.slots[place], {"input", name});
    if (plan_.guards_input(place))
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so it cannot come from a graph", name);
  }
  for (const auto& [place, memory] : io.outputs)
    bound_memory(memory, *output_slot(plan_.first().lowered, place), {"output", model_->outputs[place].name});
  IoMemory own{input_memory_, first_->output_memory};
  io.inputs.merge(own.inputs);
  io.outputs.merge(own.outputs);
  io.inputs.insert(shared_memory_.begin(), shared_memory_.end());
  require_outputs_apart(*model_, io);
  // The graph may run beside the plan, or beside another graph that holds it.
  Region scratch{workspace_->device, Memory::device};
  Slots path{.on_device = Region::Cursor{scratch}, .pinned = Region::Cursor{workspace_->pinned}};
  Graph graph = new_chain(workspace_->device);
  record(graph, plan_.first(), first_->resources, sizes(), path, io, run_status);
  return graph;
}

}  // namespace reprise::runtime
