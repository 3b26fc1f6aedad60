// Runs a plan: replays a segment's graph, gets the answer at its cut, and goes on to the segment for that answer.
#include <algorithm>
#include <atomic>
#include <limits>
#include <utility>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "core/tensor.hpp"
#include "device/stream_state.hpp"
#include "plan/guard_summary.hpp"
#include "runtime/branches.hpp"
#include "runtime/device_copy.hpp"
#include "runtime/executor.hpp"

namespace reprise::runtime {
namespace {

/// Beyond this many segments, an executor forgets the half that it has used least recently.
constexpr std::size_t kMaxSegments = 256;

template <class Work>
void at_node(const std::string& node, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    throw Error{error.code(), fmt::format("node {}: {}", node, error.what()), {}, node};
  }
}

}  // namespace

bool Executor::resize(const std::function<const Shape&(std::size_t)>& shape_of, const lowering::InputValues& value_of) {
  if (!plan_.serves(shape_of, value_of, values_)) return false;
  if (values_ != first_values_) resize_to(values_);
  return true;
}

void Executor::resize_to(ir::SymbolValues values) {
  first_->resize(values);
  for (const auto& [place, memory] : input_memory_)
    inputs_[place] = IoTensor{live_tensor(plan_.first().lowered.slots[place], memory, values)};
  if (!has_cuts()) outputs_ = first_->outputs;
  if (values.data() != first_values_.data()) std::ranges::copy(values, first_values_.begin());
}

bool Executor::accept(std::span<const TensorRef> inputs, IoPlacement placement) {
  if (placement != options_.placement) return false;
  const auto kept = [&](std::size_t place) -> const TensorBlock::Entry& {
    return state().current().tensors[state().link_of_input(place).value()];
  };
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if ((inputs[place].is_given() ? inputs[place].type() : kept(place).type) != plan_.signature[place].type)
      return false;
  }
  const auto shape_of = [&](std::size_t place) -> const Shape& {
    return inputs[place].is_given() ? inputs[place].shape() : kept(place).shape;
  };
  return resize(std::cref(shape_of), [&](std::size_t place) -> const Tensor& { return *inputs[place].host; });
}

bool Executor::shares(const SharedBuffers& shared) const {
  return plan_.shares_as(shared.finder()) && std::ranges::all_of(shared_memory_, [&](const auto& entry) {
           const Memory& given = shared.inputs[entry.first].device->memory;
           return given.device_address() == entry.second.device_address() &&
                  given.size_bytes() == entry.second.size_bytes();
         });
}

void Executor::set_input(const Stream& stream, std::size_t place, TensorRef value) {
  if (shared_memory_.contains(place)) return;
  const IoTensor& input = inputs_[place];
  if (const auto crop = crops_.find(place); crop != crops_.end()) {
    crop_on_host(*value.host, crop->second, {input.memory.host_address(), input.memory.size_bytes()});
  } else if (value.host != nullptr && input.is_on_host()) {
    std::ranges::copy(value.host->bytes(), input.memory.host_address());
  } else {
    queue_copy(stream, value, input.memory);
  }
}

void Executor::reset(const Stream& stream) {
  forking::require_parent();
  restore_state(stream);
  if (!can_fail()) return;
  // The status is cleared in stream order, because a run that is still queued may fail too. The zero goes through
  // device memory, because drivers block the host for a host-to-host copy.
  constexpr std::int32_t kNoFailure = 0;
  is_resetting_ = true;
  stream.upload(std::as_bytes(std::span{&kNoFailure, 1}), cleared_status_);
  queue_copy(stream, cleared_status_, workspace_->status);
}

void Executor::restore_state(const Stream& stream) {
  if (in_flight_ && *in_flight_ != stream) in_flight_->wait();
  std::vector<TensorRef> values;
  values.reserve(state().links().size());
  for (const State::Link& link : state().links()) values.push_back({.host = &inputs_[link.input].host});
  in_flight_ = stream;
  workspace_->state.set(stream, values, bound_state_, Region::Cursor{workspace_->on_device});
}

/// The owner of a prepared plan writes its inputs itself, and may have changed one that the guards read.
void Executor::require_same_decisions() {
  const auto changed = std::ranges::find_if(guarded_, [&](std::size_t place) {
    const std::optional<Tensor>& first = plan_.signature[place].value;
    return !first || !std::ranges::equal(inputs_[place].host.bytes(), first->bytes());
  });
  // In a compiled model's plan, another value could take the outputs past the caller's memory.
  const bool serves =
      model_->stored() != nullptr
          ? changed == guarded_.end()
          : guarded_.empty() || resize([this](std::size_t place) -> const Shape& { return inputs_[place].shape; },
                                       [this](std::size_t place) -> const Tensor& { return inputs_[place].host; });
  if (serves) return;
  fail(ErrorCode::invalid_argument,
       "the input '{}' decides a shape or a branch, so another value needs another plan, or one prepared without it",
       model_->inputs[changed == guarded_.end() ? guarded_.back() : *changed].name);
}

void Executor::start(const Stream& stream, bool as_graph, const SegmentGraph::Substitute& substitute) {
  forking::require_parent();
  if (options_.owns_state) require_same_decisions();
  if (!state().torn().empty()) {
    fail(ErrorCode::invalid_argument, "the state '{}' was being set when a call failed; set it again, or reset it",
         model_->inputs[state().links()[*state().torn().begin()].input].name);
  }
  // One executable keeps its own runs in order, but knows nothing of other segments or of a reset.
  if (in_flight_ && *in_flight_ != stream &&
      (has_cuts() || is_resetting_ || has_taken_over_ || !state().links().empty()))
    in_flight_->wait();
  in_flight_ = stream;
  has_taken_over_ = false;
  Pacer pacer;
  try {
    if (has_cuts()) return follow_cuts({stream, as_graph, pacer, substitute});
    first_->queue(stream, as_graph, accumulators_, pacer, substitute);
  } catch (const Cancelled&) {
    abandon(stream);
    throw;
  } catch (const Error& error) {
    // Work that is still queued must not overwrite the next run's inputs, or set the status during that run.
    if (has_cuts() || !error.call().empty()) detail::Internal::state(stream)->drain();
    if (has_cuts()) workspace_->status[0] = 0;
    throw;
  }
}

void Executor::follow_cuts(const Run& run) {
  last_ = first_;
  forget_old_branches();
  ++runs_;
  kernel_count_ = 0;
  for (auto& [node, iterations] : iterations_) iterations = 0;
  values_ = first_values_;
  SegmentGraph* graph = first_;
  while (const std::optional<Tensor> answer = run_segment(*graph, run)) {
    graph->segment().lowered.assign_symbols(values_);
    const plan::SegmentId from = graph->segment().continues_as;
    const std::optional<plan::SegmentId> known = plan_.follow(from, *answer, values_);
    graph = &graphs_.at(known ? *known : add_branch(from, *answer, &run));
  }
  last_ = graph;
  outputs_ = graph->outputs;
}

/// A size that comes from data must not take an output past the caller's memory, nor change a prepared plan's state.
void Executor::require_room(const SegmentGraph& graph) const {
  if (values_.empty() || !options_.owns_state) return;
  for (std::size_t link = 0; link < state().links().size(); ++link) {
    const plan::Update& update = graph.segment().updates.all[link];
    if (!ir::is_fixed(update.shape)) require_feeds(link, update.type, ir::at(update.shape, values_));
  }
  for (const lowering::SlotInfo& slot : graph.segment().lowered.slots) {
    if (slot.role != lowering::SlotInfo::Role::output || ir::is_fixed(slot.shape)) continue;
    const Shape shape = ir::at(slot.shape, values_);
    if (const auto bound = options_.bound.outputs.find(slot.place); bound != options_.bound.outputs.end())
      output_in(bound->second, slot.type, shape, model_->outputs[slot.place].name);
  }
}

/// Returns the answer at the segment's cut, or nothing for a last segment.
std::optional<Tensor> Executor::run_segment(SegmentGraph& graph, const Run& run) {
  throw_if_cancelled();
  const lowering::Segment& segment = graph.segment().lowered;
  graph.last_run = runs_;
  kernel_count_ += graph.kernel_count;
  if (segment.is_last()) require_room(graph);
  graph.resize(values_);
  if (!graph.queue(run.stream, run.as_graph, accumulators_, run.pacer, run.substitute))
    fail_at(segment.origin, "a scanned output changes its shape from one step to the next");
  if (segment.is_last()) return std::nullopt;
  if (segment.read_back()) {
    log::debug("read-back for node {}", plan_.node_name(segment.origin));
    wait();
  } else if (&graph == first_ && options_.owns_state && !state().links().empty()) {
    // An earlier run's failure must be reported now. Left in the status, it would keep this run's state from advancing.
    wait();
  }
  Tensor answer = graph.answer(accumulators_);
  at_node(plan_.node_name(segment.origin),
          [&] { graph.count_iteration(answer, accumulators_, model_->model.limits, iterations_[segment.origin]); });
  return answer;
}

/// Each new segment runs as soon as it is built, because its answer decides what to build next. Returns the segment at
/// which building stops, a last one or a loop's back edge, which has not run yet. Without a run, it stops at once.
plan::SegmentId Executor::add_branch(plan::SegmentId from, const Tensor& answer, const Run* run) {
  began_ = std::chrono::steady_clock::now();
  kernels_before_ = model_->loader.function_count();
  // The path is lowered again with this run's symbols, so it needs this run's values too.
  for (const std::size_t place : guarded_) plan_.signature[place].value = clone(inputs_[place].host);
  Slots path = path_after(from);
  const auto load_and_run = [&](plan::SegmentId id) -> std::optional<Tensor> {
    try {
      load_segment(id, path);
    } catch (...) {
      plan_.remove(id);
      throw;
    }
    SegmentGraph& graph = graphs_.at(id);
    values_ = graph.segment().lowered.assumptions.example;
    if (run == nullptr || graph.segment().is_last() || graph.segment().lowered.rejoins()) return std::nullopt;
    return run_segment(graph, *run);
  };
  if (const plan::StoredModel* stored = model_->stored())
    return stored->extend(plan_, from, answer, values_, load_and_run);
  return model_->builder.extend(model_->model, plan_, from, answer, values_, load_and_run, options_.compile);
}

void Executor::add_neighbours() {
  // Guards may split a bucket, and an operator without a symbolic rule takes a branch for each value.
  constexpr int kMostBranches = 4;
  constexpr std::int64_t kMostTried = 1 << 12;
  const auto reads_sizes = [&](plan::SegmentId id) {
    const lowering::Segment& segment = plan_.segments.at(id).lowered;
    return segment.answer_defines_symbols && std::holds_alternative<lowering::ReadBack>(segment.end);
  };
  const plan::Segment* next = &last_->segment();
  while (next->parent && !reads_sizes(*next->parent)) next = &plan_.segments.at(*next->parent);
  if (!next->parent) return;
  const plan::SegmentId from = *next->parent;
  const std::vector<std::int64_t> seen = values_;
  const auto sizes =
      std::span{seen}.subspan(plan_.segments.at(from).lowered.assumptions.example.size(), next->parent_answer.size());
  const std::int64_t largest = sizes.empty() ? -1 : std::ranges::max(sizes);
  if (largest < 0 || largest > std::numeric_limits<std::int32_t>::max() / 4) return;
  const ir::Range own = ir::bucket_of(largest);
  const ir::Range all{ir::bucket_of(std::max<std::int64_t>(own.least - 1, 0)).least, ir::bucket_of(own.most + 1).most};
  const Shape shape = next->parent_answer.shape();
  int branches = 0;
  for (std::int64_t size = all.most; size >= all.least && branches < kMostBranches; size -= all.most / kMostTried + 1) {
    const Tensor answer = scaled_sizes(sizes, shape, size);
    values_ = seen;
    if (plan_.follow(from, answer, values_)) continue;
    ++branches;
    try {
      add_branch(from, answer, nullptr);
    } catch (const Error& error) {
      // No run may ever have that size.
      if (error.node().empty()) throw;
    }
  }
}

void Executor::take_over(Executor& other) {
  in_flight_ = other.in_flight_;
  is_resetting_ = std::exchange(other.is_resetting_, false);
  has_taken_over_ = true;
}

void Executor::log_new(const plan::Segment& segment) {
  const lowering::Assumptions& assumed = segment.lowered.assumptions;
  const auto now = std::chrono::steady_clock::now();
  const std::chrono::duration<double> taken = now - std::exchange(began_, now);
  const std::size_t kernels = model_->loader.function_count();
  const bool has_compiled = kernels != std::exchange(kernels_before_, kernels);
  // If nothing can differ between runs, there is only the first, which a warm-up could not spare.
  const bool may_differ = segment.parent || !assumed.derivations.empty() ||
                          std::ranges::any_of(plan_.signature, &ops::InputSignature::has_open_extent);
  const bool is_wait =
      options_.log_wait && model_->stored() == nullptr && has_compiled && !assumed.names.empty() && may_differ;
  if (!is_wait && !log::enabled(log::Level::debug)) return;
  plan::GuardSummary cause{assumed};
  log::debug("new {}: {}", segment.parent ? "segment" : "plan", to_string(cause));
  if (!is_wait) return;
  // A convolutional net's conditions fill a screen.
  cause.conditions.clear();
  options_.log_wait(fmt::format("a run waited {:.2f} s to compile kernels for {}; a warm-up avoids this", taken.count(),
                                to_string(cause)));
}

/// A segment was last used no later than its parent, so what remains is still a tree.
void Executor::forget_old_branches() {
  if (graphs_.size() <= kMaxSegments) return;
  std::vector<std::uint64_t> runs;
  runs.reserve(graphs_.size());
  for (const auto& [id, graph] : graphs_) runs.push_back(graph.last_run);
  const auto middle = runs.begin() + std::ssize(runs) / 2;
  std::ranges::nth_element(runs, middle);
  for (auto each = std::next(graphs_.begin()); each != graphs_.end();) {
    const plan::SegmentId id = each->first;
    if (each->second.last_run > *middle || each->second.last_run == runs_) {
      ++each;
      continue;
    }
    each = graphs_.erase(each);
    plan_.remove(id);
  }
}

/// A loop on the device may take any time, and ends early only if it is told to.
void Executor::wait_unless_cancelled() {
  using namespace std::chrono_literals;
  try {
    for (Wait how = Wait::spin; !in_flight_.value().wait_for(how == Wait::spin ? 200us : 10ms, how); how = Wait::block)
      throw_if_cancelled();
  } catch (const Cancelled&) {
    abandon(in_flight_.value());
    throw;
  }
}

void Executor::abandon(const Stream& stream) {
  if (workspace_->has_stop()) std::atomic_ref{workspace_->stop()[0]} = 1;
  detail::Internal::state(stream)->drain();
  if (workspace_->has_stop()) workspace_->stop()[0] = 0;
  workspace_->status[0] = 0;
}

void Executor::wait() {
  try {
    if (in_flight_ && workspace_->has_stop() && is_cancellable()) wait_unless_cancelled();
    if (in_flight_) in_flight_->wait();
  } catch (const Error& error) {
    if (!error.call().empty()) detail::Internal::state(*in_flight_)->drain();
    throw;
  }
  check();
}

void Executor::finish(std::span<const TensorRef> inputs) {
  RowCopies copies;
  for (const Change& change : changes()) {
    if (change.update->sharing == plan::Sharing::device)
      copies.commit(change, shared_memory_.at(change.update->link.input));
  }
  // The kernel looks at the status itself, which saves a second wait.
  copies.queue(in_flight_.value(), workspace_->status);
  wait();
  for (const Change& change : changes()) {
    if (change.update->sharing == plan::Sharing::host)
      commit_on_host(change, const_cast<std::byte*>(inputs[change.update->link.input].host->bytes().data()));
  }
}

void Executor::check() {
  forking::require_parent();
  if (std::exchange(is_resetting_, false)) in_flight_->wait();
  // A user's graph may still be running.
  const std::atomic_ref status{workspace_->status[0]};
  if (status.load() == 0) return;
  const std::int32_t failure = status.exchange(0);
  if (failure > 0) fail_at(failure - 1, "an index is out of range");
  const Limits& limits = model_->model.limits;
  at_node(plan_.node_name(-failure - 1), [&] {
    const std::size_t steps = std::min<std::size_t>(limits.loop_iterations, UINT32_MAX) + 1;
    fail_limit(limits, &Limits::loop_iterations, fmt::format("the loop takes {} steps or more", steps));
  });
}

void Executor::fail_at(int origin, std::string_view what) const {
  const std::string& node = plan_.node_name(origin);
  throw Error{ErrorCode::invalid_argument, fmt::format("{}: {}", node, what), {}, node};
}

}  // namespace reprise::runtime
