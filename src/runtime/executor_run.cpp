// Running a plan: from stage to stage, by the answers.
#include <algorithm>
#include <atomic>
#include <exception>
#include <utility>

#include "core/cancellation.hpp"
#include "core/error.hpp"
#include "core/fork.hpp"
#include "core/log.hpp"
#include "device/stream_state.hpp"
#include "runtime/executor.hpp"
#include "runtime/device_copy.hpp"

namespace reprise::runtime {
namespace {

/// Beyond this many, a plan forgets the half of its stages that it has not used for longest.
constexpr std::size_t kMaxStages = 256;

std::string key_of(const Tensor& answer) {
  return {reinterpret_cast<const char*>(answer.bytes().data()), answer.bytes().size()};
}

}  // namespace

bool BoundPlan::assumptions_hold(const std::function<const Tensor&(std::size_t)>& input) const {
  const auto is_unchanged = [&](std::size_t place) {
    return std::ranges::equal(input(place).bytes(), signature_[place].value->bytes());
  };
  return std::ranges::all_of(assumptions_.inputs, is_unchanged) || assumptions_.hold(input);
}

bool BoundPlan::accepts(const std::vector<const Tensor*>& inputs) const {
  const auto is_alike = [](const Tensor* given, const Tensor& own) {
    return given == nullptr || (given->type() == own.type() && given->shape() == own.shape());
  };
  const TensorBlock& now = state().current();
  return std::ranges::equal(inputs, inputs_, is_alike) && now.is_shaped_as(bound_state_) &&
         now.memory.device_address() == bound_state_.memory.device_address() &&
         assumptions_hold([&](std::size_t place) -> const Tensor& { return *inputs[place]; });
}

void BoundPlan::set_input(std::size_t place, const Tensor& value) {
  if (is_on_device(value.shape())) return;
  std::ranges::copy(value.bytes(), const_cast<std::byte*>(inputs_[place].bytes().data()));
}

void BoundPlan::reset(const Stream& stream) {
  forking::require_parent();
  restore_state(stream);
  if (!can_fail()) return;
  // In the stream's order, since a run that is still queued may fail too. It goes by way of the device, because a
  // driver blocks the host for a copy from host to host.
  constexpr std::int32_t kSound = 0;
  is_resetting_ = true;
  stream.upload(std::as_bytes(std::span{&kSound, 1}), cleared_status_);
  queue_copy(stream, cleared_status_, workspace_->status);
}

void BoundPlan::restore_state(const Stream& stream) {
  if (in_flight_ && *in_flight_ != stream) in_flight_->wait();
  std::vector<std::optional<Tensor>> values;
  for (const State::Link& link : state().links()) values.emplace_back(inputs_[link.input]);
  in_flight_ = stream;
  workspace_->state.set(stream, values);
}

void BoundPlan::start(const Stream& stream, bool as_graph) {
  forking::require_parent();
  if (!assumptions_hold([this](std::size_t place) -> const Tensor& { return inputs_[place]; })) {
    const std::size_t changed = *std::ranges::find_if(assumptions_.inputs, [&](std::size_t place) {
      return !std::ranges::equal(inputs_[place].bytes(), signature_[place].value->bytes());
    });
    fail(ErrorCode::invalid_argument,
         "the input '{}' decides a shape or a branch, so another value needs another plan, or one prepared without it",
         model_->inputs[changed].name);
  }
  if (!state().torn().empty()) {
    fail(ErrorCode::invalid_argument, "the state '{}' was being set when a call failed; set it again, or reset it",
         model_->inputs[state().links()[*state().torn().begin()].input].name);
  }
  // One executable keeps its own runs in order, but knows nothing of other stages or of a reset.
  if (in_flight_ && *in_flight_ != stream && (has_cuts() || is_resetting_ || !state().links().empty()))
    in_flight_->wait();
  in_flight_ = stream;
  Pacer pacer;
  try {
    if (has_cuts()) return walk({stream, as_graph, pacer});
    stages_.front().queue(stream, as_graph, tallies_, pacer);
  } catch (const Cancelled&) {
    detail::Internal::state(stream)->drain();
    workspace_->status[0] = 0;
    throw;
  } catch (const Error& error) {
    // Work that is still queued must not write over the next run's inputs, or blame that run.
    if (has_cuts() || !error.call().empty()) detail::Internal::state(stream)->drain();
    if (has_cuts()) workspace_->status[0] = 0;
    throw;
  }
}

void BoundPlan::walk(const Run& run) {
  last_ = &stages_.front();
  forget_old_paths();
  ++runs_;
  kernel_count_ = 0;
  for (auto& [node, turns] : turns_) turns = 0;
  Stage* stage = &stages_.front();
  while (const std::optional<Tensor> answer = run_stage(*stage, run)) {
    Stage& fork = *stage->fork;
    const auto known = fork.next.find(key_of(*answer));
    stage = known != fork.next.end() ? known->second : &branch(fork, *answer, run);
  }
  last_ = stage;
  outputs_ = stage->outputs;
}

std::optional<Tensor> BoundPlan::run_stage(Stage& stage, const Run& run) {
  throw_if_cancelled();
  stage.last_run = runs_;
  kernel_count_ += stage.kernel_count;
  if (!stage.queue(run.stream, run.as_graph, tallies_, run.pacer))
    fail_at(stage.segment().origin, "a scanned output changes its shape from one step to the next");
  if (stage.segment().is_last()) return std::nullopt;
  if (stage.segment().read_back()) {
    log::debug("read-back for node {}", names_.all().at(stage.segment().origin));
    wait();
  }
  Tensor answer = stage.answer(tallies_);
  try {
    stage.count_turn(answer, tallies_, model_->model.limits, turns_[stage.segment().origin]);
  } catch (const Error& error) {
    const std::string& node = names_.all().at(stage.segment().origin);
    throw Error{error.code(), fmt::format("node {}: {}", node, error.what()), {}, node};
  }
  return answer;
}

/// Lowers the path to `from` again, and goes on. New stages run as they are made, since their answers decide what comes
/// next. Gives the first whose successors need no lowering, which has not run yet.
Stage& BoundPlan::branch(Stage& from, const Tensor& answer, const Run& run) {
  std::vector<Stage*> stages;
  for (Stage* stage = &from; stage != nullptr; stage = stage->parent) stages.push_back(stage);
  std::ranges::reverse(stages);
  const std::size_t known = stages.size();
  Slots path{.on_device = Region::Cursor{workspace_->on_device}, .pinned = Region::Cursor{workspace_->pinned}};
  std::size_t index = 0;
  Tensor cause = answer;
  const auto follow = [&](ops::Segment segment) -> std::optional<Tensor> {
    if (index < known) {
      stages[index++]->extend(path);
      return index < known ? stages[index]->cause : answer;
    }
    Stage& stage = add_stage(std::move(segment), path);
    stage.parent = stages.back();
    stage.cause = cause;
    stage.parent->next[key_of(cause)] = &stage;
    stages.push_back(&stage);
    const std::optional<std::size_t> rejoins = stage.segment().rejoins();
    if (rejoins) stage.fork = stages[*rejoins];
    if (rejoins || stage.segment().is_last()) return std::nullopt;
    return cause = run_stage(stage, run).value();
  };
  // The lowering would blame the driver's failure on the node that it is at.
  std::exception_ptr driver_failure;
  ops::lower(model_->model, signature_, names_, [&](ops::Segment segment) -> std::optional<Tensor> {
    try {
      return follow(std::move(segment));
    } catch (const Error& error) {
      if (error.call().empty()) throw;
      driver_failure = std::current_exception();
      return std::nullopt;
    }
  });
  if (driver_failure) std::rethrow_exception(driver_failure);
  return *stages.back();
}

/// A stage was last used no later than its parent, so what stays is still a tree.
void BoundPlan::forget_old_paths() {
  if (stages_.size() <= kMaxStages) return;
  std::vector<std::uint64_t> runs(stages_.size());
  std::ranges::transform(stages_, runs.begin(), &Stage::last_run);
  const auto middle = runs.begin() + std::ssize(runs) / 2;
  std::ranges::nth_element(runs, middle);
  const auto is_old = [&](const Stage& stage) { return stage.last_run <= *middle && stage.last_run != runs_; };
  for (const Stage& stage : stages_) {
    if (is_old(stage)) stage.parent->next.erase(key_of(stage.cause));
  }
  stages_.remove_if(is_old);
}

void BoundPlan::wait() {
  try {
    if (in_flight_) in_flight_->wait();
  } catch (const Error& error) {
    if (!error.call().empty()) detail::Internal::state(*in_flight_)->drain();
    throw;
  }
  check();
}

void BoundPlan::check() {
  forking::require_parent();
  if (std::exchange(is_resetting_, false)) in_flight_->wait();
  // A user's graph may still be running.
  const std::atomic_ref status{workspace_->status[0]};
  if (status.load() != 0) fail_at(status.exchange(0) - 1, "an index is out of range");
}

void BoundPlan::fail_at(int origin, std::string_view what) const {
  const std::string& node = names_.all().at(origin);
  throw Error{ErrorCode::invalid_argument, fmt::format("{}: {}", node, what), {}, node};
}

}  // namespace reprise::runtime
