#include "runtime/session.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "device/reclaim.hpp"
#include "device/stream_state.hpp"
#include "runtime/signature.hpp"
#include "runtime/tuning/tuner.hpp"

namespace reprise::runtime {
namespace {

/// An optional input that is state is there in every run.
std::shared_ptr<LoadedModel> with_state_inputs(const std::shared_ptr<LoadedModel>& model,
                                               const std::vector<Feedback>& state) {
  std::vector<std::string> names;
  for (const Feedback& each : state) {
    if (std::ranges::count(model->optional_inputs, each.input, &TensorInfo::name) != 0) names.push_back(each.input);
  }
  return LoadedModel::with_inputs(model, names);
}

}  // namespace

/// A run's inputs, with host copies of those that had to be read back from the device.
class Session::RunInputs {
 public:
  RunInputs(const Stream& stream, std::span<const TensorRef> given) : stream_{stream}, all_{given} {}

  std::span<const TensorRef> all() const { return all_; }

  /// Makes sure that the host has the input's value, if it is given.
  void read_back(std::size_t place, std::string_view name) {
    if (all_[place].host != nullptr || all_[place].device == nullptr) return;
    log::debug("read-back of the input '{}'", name);
    give(place, download(stream_, *all_[place].device));
  }

  void give(std::size_t place, Tensor value) {
    if (changed_.empty()) changed_.assign(all_.begin(), all_.end());
    all_ = changed_;
    changed_[place].host = &copies_.emplace_back(std::move(value));
  }

 private:
  const Stream& stream_;
  std::span<const TensorRef> all_;
  std::vector<TensorRef> changed_;
  std::list<Tensor> copies_;
};

Session::Session(const std::shared_ptr<LoadedModel>& model, SessionOptions options, Inputs inputs,
                 std::shared_ptr<PlanShelf> shelf)
    : model_{with_state_inputs(model, options.state)},
      options_{std::move(options)},
      inputs_{inputs},
      stream_{model_->device()},
      workspace_{
          std::make_shared<Workspace>(model_->device(), links_of(model_->inputs, model_->outputs, options_.state))},
      shelf_{std::move(shelf)},
      log_wait_{[](const std::string& message) { log::info("{}", message); }},
      is_guarded_(model_->inputs.size()) {}

void Session::use_optional_inputs(const std::vector<std::string>& names) {
  std::shared_ptr<LoadedModel> variant = LoadedModel::with_inputs(first_model_, names);
  if (variant == model_) return;
  Idle& next = idle_[variant.get()];
  if (!next.shelf) next = {std::make_shared<PlanShelf>(), {}, std::vector<bool>(variant->inputs.size())};
  idle_[model_.get()] = {std::exchange(shelf_, std::move(next.shelf)),
                         std::exchange(executors_, std::move(next.executors)),
                         std::exchange(is_guarded_, std::move(next.is_guarded))};
  model_ = std::move(variant);
}

/// Frees the cached executors and the memory that they share. False if there were none.
bool Session::clear_executors() {
  bool had_some = !executors_.empty();
  executors_.clear();
  for (Idle& each : std::views::values(idle_)) had_some = !std::exchange(each.executors, {}).empty() || had_some;
  workspace_->shrink();
  return had_some;
}

/// If `work` runs out of memory, frees all that is cached, and tries it once more.
template <class Work>
std::invoke_result_t<Work> Session::retry_if_out_of_memory(const Work& work, const bool& can_repeat) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      return work();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory) throw;
      // Executors leave their graphs in the graph cache, so they go first.
      const bool had_executors = clear_executors();
      const bool had_graphs = detail::reclaim();
      if (is_last_try || !can_repeat || !(had_executors || had_graphs)) throw;
    }
  }
}

/// State that is not given has the shape that the last run left, or at first the shape that the model declares.
ops::InputSignature Session::signature_of(std::size_t place, TensorRef input) const {
  const TensorInfo& declared = model_->inputs[place];
  if (!input.is_given()) {
    const std::vector<TensorBlock::Entry>& current = state().current().tensors;
    const Shape shape = current.empty() ? fixed_shape(declared) : current[state().link_of_input(place).value()].shape;
    require_as_declared(declared, declared.type, shape);
    return {declared.type, shape};
  }
  if (inputs_ == Inputs::checked) require_as_declared(declared, input.type(), input.shape());
  return {input.type(), input.shape(), input.host != nullptr ? std::optional{*input.host} : std::nullopt};
}

std::vector<ops::InputSignature> Session::signature_of(std::span<const TensorRef> inputs, Extents extents) const {
  std::vector<ops::InputSignature> signature;
  signature.reserve(inputs.size());
  for (const TensorRef& input : inputs) {
    const std::size_t place = signature.size();
    signature.push_back(signature_of(place, input));
    if (extents == Extents::symbols) open_up(signature.back(), model_->inputs[place]);
  }
  return signature;
}

void Session::set_state(const Stream& stream, std::span<const TensorRef> inputs, const TensorBlock& layout) {
  const std::vector<State::Link>& links = state().links();
  const auto is_given = [&](const State::Link& link) { return inputs[link.input].is_given(); };
  if (links.empty() || (std::ranges::none_of(links, is_given) && state().current().lies_as(layout))) return;
  std::vector<TensorRef> values;
  values.reserve(links.size());
  for (const State::Link& link : links) values.push_back(inputs[link.input]);
  workspace_->state.set(stream, values, layout, Region::Cursor{workspace_->on_device});
}

Session::Cached& Session::cache(const std::vector<ops::InputSignature>& signature, IoPlacement placement,
                                std::optional<LoadedPlan> loaded, const SharedBuffers& shared) {
  Cached& added = executors_.emplace_front(
      model_, workspace_, signature,
      Executor::Options{.owns_state = false, .placement = placement, .log_wait = log_wait_}, std::move(loaded), shared);
  for (const std::size_t place : added.executor.plan().assumptions().inputs()) is_guarded_[place] = true;
  return added;
}

Executor& Session::add_executor(RunInputs& inputs, const SharedBuffers& shared, IoPlacement placement,
                                Extents extents) {
  std::vector<ops::InputSignature> signature = signature_of(inputs.all(), extents);
  std::vector<std::int64_t> values;
  const auto shape_of = [&](std::size_t place) -> const Shape& { return signature[place].shape; };
  const auto value_of = [&](std::size_t place) -> const Tensor& {
    inputs.read_back(place, model_->inputs[place].name);
    return *inputs.all()[place].host;
  };
  const auto serves = [&](plan::Plan& plan) {
    return std::ranges::equal(plan.signature, signature, {}, &ops::InputSignature::type, &ops::InputSignature::type) &&
           plan.serves(shape_of, value_of, values) && plan.shares_as(shared.finder());
  };
  std::optional<PlanShelf::Found> shelved = extents == Extents::symbols ? shelf_->find(serves) : std::nullopt;
  // The caller sets the inputs.
  for (ops::InputSignature& input : signature) {
    if (shelved || element_count(input.shape) > ops::kMaxShapeInput) input.value.reset();
  }
  Cached& added = cache(signature, placement, shelved ? std::optional{std::move(shelved->copy)} : std::nullopt, shared);
  if (shelved) {
    added.on_shelf = std::move(shelved->entry);
    added.executor.resize(shape_of, value_of);
  } else if (extents == Extents::symbols) {
    shelf_->put(added.on_shelf, added.executor.loaded_plan());
  }
  // The new executor is made before an old one goes, so that the weights never lose their last owner.
  const auto is_cold = [](const Cached& each) { return !each.is_warm; };
  if (std::cmp_greater(std::ranges::count_if(executors_, is_cold), options_.max_plans))
    executors_.erase(std::prev(std::ranges::find_if(std::views::reverse(executors_), is_cold).base()));
  return added.executor;
}

/// An executor that is right for these inputs, and that holds them or has their copies queued. An input in device
/// memory is read back only if a guard reads it, or if a new plan's guards might.
Executor& Session::executor_with(const Stream& stream, const SharedBuffers& call, IoPlacement placement,
                                 Extents extents) {
  const std::span<const TensorRef> given = call.inputs;
  RunInputs inputs{stream, given};
  for (const State::Link& link : state().links()) {
    if (!state().current().tensors.empty() || given[link.input].is_given()) continue;
    if (const auto own = model_->defaults.find(model_->inputs[link.input].name); own != model_->defaults.end()) {
      inputs.give(link.input, own->second);
      continue;
    }
    const ops::InputSignature first = signature_of(link.input, {});
    inputs.give(link.input, {first.type, first.shape});
  }
  for (std::size_t place = 0; place < given.size(); ++place) {
    if (is_guarded_[place]) inputs.read_back(place, model_->inputs[place].name);
  }
  const auto found = std::ranges::find_if(executors_, [&](Cached& each) {
    return each.executor.accept(inputs.all(), placement) && each.executor.shares(call);
  });
  const bool is_new = found == executors_.end();
  if (is_new) {
    for (std::size_t place = 0; place < given.size(); ++place) {
      if (!state().link_of_input(place) && element_count(given[place].shape()) <= ops::kMaxShapeInput)
        inputs.read_back(place, model_->inputs[place].name);
    }
  } else {
    executors_.splice(executors_.begin(), executors_, found);
  }
  Executor& executor = is_new ? add_executor(inputs, call, placement, extents) : found->executor;
  set_state(stream, inputs.all(), executor.state_layout());
  for (std::size_t place = 0; place < given.size(); ++place) {
    if (!state().link_of_input(place)) executor.set_input(stream, place, inputs.all()[place]);
  }
  return executor;
}

/// The state advances last, so a run that throws can be repeated.
const std::vector<IoTensor>& Session::run_once(const Stream& stream, std::span<const TensorRef> inputs,
                                               IoPlacement placement, const TakeOutput& take, const IsShared& is_shared,
                                               Extents extents) try {
  // Between runs, only the session's own stream may have work on the state.
  const bool shares_state = !state().links().empty() && stream != stream_;
  if (shares_state) stream_.wait();
  Executor& executor = executor_with(stream, {inputs, is_shared ? &is_shared : nullptr}, placement, extents);
  // A run in which the driver failed may have left it set.
  workspace_->status[0] = 0;
  executor.start(stream, options_.use_graphs);
  // Only a plan with cuts allocates here, which must not fail while its run is in flight.
  if (executor.has_cuts() && !state().links().empty()) executor.wait();
  State::Step step = workspace_->state.step_for(executor.changes());
  if (placement == IoPlacement::pinned) executor.wait();
  const auto output_of = [](const Change& change) { return change.update->link.output; };
  for (std::size_t place = 0; place < executor.outputs().size(); ++place) {
    if (std::ranges::count(executor.changes(), place, output_of) == 0) take(place, executor.outputs()[place]);
  }
  if (placement == IoPlacement::device || executor.changes().size() > state().links().size()) executor.finish(inputs);
  workspace_->state.advance(stream_, step);
  return executor.outputs();
} catch (...) {
  // Queued copies use the caller's memory, which it may now free.
  if (placement == IoPlacement::device) detail::Internal::state(stream)->drain();
  throw;
}

const std::vector<IoTensor>& Session::run(const Stream& stream, std::span<const TensorRef> inputs,
                                          IoPlacement placement, const TakeOutput& take, const IsShared& is_shared) {
  // An output in device memory may lie over an input, so once one is written, a second try could read it as the input.
  bool can_repeat = true;
  const auto take_and_note = [&](std::size_t place, const IoTensor& output) {
    take(place, output);
    can_repeat = placement != IoPlacement::device;
  };
  const auto run_with = [&](Extents extents) {
    return retry_if_out_of_memory(
        [&] { return &run_once(stream, inputs, placement, std::cref(take_and_note), is_shared, extents); }, can_repeat);
  };
  try {
    return *run_with(Extents::symbols);
  } catch (const Error& error) {
    // These very shapes may fit where the largest of their bucket do not.
    if (error.code() != ErrorCode::out_of_memory || !can_repeat ||
        std::ranges::none_of(signature_of(inputs, Extents::symbols), has_spare_room)) {
      throw;
    }
  }
  return *run_with(Extents::fixed);
}

void Session::rewind(std::int64_t length) {
  workspace_->state.rewind(stream_, length, model_->inputs, Region::Cursor{workspace_->on_device});
}

std::unique_ptr<PreparedPlan> Session::prepare(const std::vector<ops::InputSignature>& signature,
                                               const IoMemory& bound) {
  return retry_if_out_of_memory(
      [&] { return std::make_unique<PreparedPlan>(model_, state().links(), signature, bound); });
}

std::unique_ptr<PreparedPlan> Session::prepare(const ShapeSpace& space, const IoMemory& bound) {
  model_->require_source("a prepared plan for a range");
  return retry_if_out_of_memory([&] { return std::make_unique<PreparedPlan>(model_, state().links(), space, bound); });
}

TuneReport Session::tune(const Stream& stream, std::span<const TensorRef> inputs, const TuneOptions& options) {
  model_->require_source("tuning");
  RunInputs on_host{stream, inputs};
  for (std::size_t place = 0; place < inputs.size(); ++place) on_host.read_back(place, model_->inputs[place].name);
  // run() uses the bucket's plan, and prepare() the plan for these very shapes. At a bucket's top they ask the same.
  std::vector<std::vector<ops::InputSignature>> signatures{signature_of(on_host.all(), Extents::symbols)};
  if (inputs_ == Inputs::checked) {
    if (std::ranges::none_of(signatures[0], has_spare_room)) signatures.clear();
    signatures.push_back(signature_of(on_host.all(), Extents::fixed));
  }
  TuneReport report = retry_if_out_of_memory([&] { return runtime::tune(model_, signatures, options); });
  clear_executors();
  shelf_->clear();
  return report;
}

}  // namespace reprise::runtime
