// Session::warm_up: makes the plans of a range ahead of its runs.
#include <algorithm>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/printable.hpp"
#include "core/stopwatch.hpp"
#include "runtime/session.hpp"

namespace reprise::runtime {
namespace {

/// What runs change in a workspace and later runs see: the state, and the random operators' counter.
class SavedState {
 public:
  SavedState(Workspace& workspace, const Stream& stream)
      : workspace_{workspace}, stream_{stream}, state_{workspace.state} {
    if (!workspace.state.torn().empty())
      fail(ErrorCode::invalid_argument, "the state was being set when a call failed; set it again, or reset it");
    const TensorBlock& block = state_.current();
    for (std::size_t i = 0; i < block.tensors.size(); ++i)
      tensors_.push_back(download(stream, {block.part(i), block.tensors[i].type, block.tensors[i].shape}));
    random_ = download(stream, {workspace.random(), ElementType::uint64, {2}});
  }

  void restore() {
    workspace_.state = state_;
    workspace_.status[0] = 0;
    for (std::size_t i = 0; i < tensors_.size(); ++i) stream_.upload(tensors_[i].bytes(), state_.current().part(i));
    stream_.upload(random_.bytes(), workspace_.random());
    stream_.wait();
  }

 private:
  Workspace& workspace_;
  const Stream& stream_;
  State state_;
  std::vector<Tensor> tensors_;
  Tensor random_;
};

}  // namespace

WarmUpReport Session::warm_up(const ShapeRanges& ranges, const WarmUpOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const std::size_t kernels_before = model_->loader.function_count();
  const IoPlacement placement = options.for_device_tensors ? IoPlacement::device : IoPlacement::pinned;
  const std::set<std::size_t> state_inputs = state().inputs();
  if (const plan::StoredModel* stored = model_->stored()) {
    require_declared(model_->model.graph, ranges);
    for (const plan::Plan& each : stored->plans) {
      Steps steps;
      keep_warm(std::move(model_->loader.load({stored->plan_for(each, state().links())}, steps).at(0)), placement);
    }
    return {stored->plans.size(), 0, std::chrono::steady_clock::now() - start};
  }
  ShapeSpace space{model_->model.graph, ranges, options.values};
  Progress progress{options.progress};
  progress.begin(0);
  const ValidShape valid = learn_ties(model_->model, space, state_inputs);

  std::vector<CoveredPlan> covered;
  progress.run(0.15, [&](Steps& steps) {
    covered = cover(model_->builder, {model_->model, space, Signatures::Kind::open, state_inputs}, valid, steps,
                    state().links());
  });
  // Most of a model with cuts is compiled only when it runs.
  const bool has_cuts = std::ranges::any_of(covered, [](const CoveredPlan& each) { return each.plan.has_cuts(); });
  std::vector<LoadedPlan> loaded;
  progress.run(has_cuts ? 0.5 : 0.9, [&](Steps& steps) { loaded = model_->loader.load(take_plans(covered), steps); });

  std::vector<Cached*> plans;
  plans.reserve(loaded.size());
  {
    const log::Stopwatch stopwatch{"recording the graphs of a range"};
    for (LoadedPlan& each : loaded) plans.push_back(&keep_warm(std::move(each), placement));
  }
  progress.begin(1);
  rehearse(plans, covered, space, placement, progress);
  progress.show(1);
  return {plans.size(), model_->loader.function_count() - kernels_before, std::chrono::steady_clock::now() - start};
}

bool Session::needs_samples(const ShapeRanges& ranges) const try {
  if (model_->stored() != nullptr) return false;
  ShapeSpace space{model_->model.graph, ranges, {}};
  return learn_ties(model_->model, space).has_cuts;
} catch (const Error& error) {
  if (error.code() != ErrorCode::invalid_argument) throw;
  return true;
}

Session::Cached& Session::keep_warm(LoadedPlan loaded, IoPlacement placement) {
  const std::vector<ops::InputSignature> signature = loaded.plan.signature;
  const auto is_same = [&](Cached& each) {
    return each.on_shelf && each.executor.placement() == placement && each.executor.shares({}) &&
           each.executor.resize([&](std::size_t place) -> const Shape& { return signature[place].shape; },
                                [&](std::size_t place) -> const Tensor& { return signature[place].value.value(); });
  };
  // Lowering reads no large input, but a plan for a smaller shape of the bucket may read this one.
  const auto can_check = [&](const Cached& each) {
    return std::ranges::all_of(each.executor.plan().assumptions().inputs(),
                               [&](std::size_t place) { return signature[place].value.has_value(); });
  };
  const auto known = std::ranges::find_if(executors_, [&](Cached& each) { return can_check(each) && is_same(each); });
  Cached& kept = known != executors_.end() ? *known : cache(signature, placement, std::move(loaded));
  if (!kept.on_shelf) shelf_->put(kept.on_shelf, kept.executor.loaded_plan());
  kept.is_warm = true;
  // State that grows passes through scratch memory on its way to the next plan.
  if (!kept.executor.plan().assumptions().names.empty())
    Region::Cursor{workspace_->on_device}.take(kept.executor.state_layout().bytes());
  return kept;
}

/// Runs a plan with cuts at both its ends, to build what follows them. On a GPU the others are run once too, because a
/// graph's first replay is slow.
void Session::rehearse(std::span<Cached* const> plans, std::span<const CoveredPlan> covered, const ShapeSpace& space,
                       IoPlacement placement, Progress& progress) {
  const log::Stopwatch stopwatch{"running the plans of a range"};
  std::optional<SavedState> saved;
  std::vector<std::string> failures;
  std::size_t runs_with_cuts = 0;
  const auto run = [&](Executor& executor, const ShapeSpace::Point& point) {
    if (!saved) saved.emplace(*workspace_, stream_);
    runs_with_cuts += executor.has_cuts() ? 1 : 0;
    try {
      rehearse(executor, space, point, placement);
    } catch (const Error& error) {
      // An error that names a node is due to the data, such as an index out of range.
      if (error.node().empty() || error.code() == ErrorCode::out_of_memory) throw;
      if (executor.has_cuts()) failures.push_back(fmt::format("With {}: {}", space.describe(point), error.what()));
    }
  };
  const auto finish = [&] {
    for (Cached* plan : plans) plan->executor.log_waits_to(log_wait_);
    if (saved) saved->restore();
  };
  try {
    for (std::size_t i = 0; i < plans.size(); ++i) {
      Executor& executor = plans[i]->executor;
      executor.log_waits_to({});
      if (executor.has_cuts()) {
        run(executor, covered[i].most);
        if (covered[i].least != covered[i].most) run(executor, covered[i].least);
        shelf_->put(plans[i]->on_shelf, executor.loaded_plan());
      } else if (model_->device().info().architecture != "cpu" && !executor.plan().first().has_loop()) {
        // On made-up data, a loop might never end.
        run(executor, covered[i].least);
      }
      progress.show(static_cast<double>(i) / static_cast<double>(plans.size()));
    }
  } catch (...) {
    finish();
    throw;
  }
  finish();
  if (failures.empty()) return;
  if (failures.size() == runs_with_cuts) {
    fail(ErrorCode::invalid_argument,
         "a model with cuts must be run to warm it up, so it needs samples that it takes. {}", failures[0]);
  }
  log::warning("the warm-up is incomplete, since {} of its {} runs failed. {}", failures.size(), runs_with_cuts,
               printable(failures[0]));
}

void Session::rehearse(Executor& executor, const ShapeSpace& space, const ShapeSpace::Point& point,
                       IoPlacement placement) {
  std::vector<Tensor> values(space.input_count());
  std::vector<TensorRef> inputs(values.size());
  for (std::size_t place = 0; place < values.size(); ++place) {
    values[place] = space.value_at(place, point);
    inputs[place].host = &values[place];
  }
  if (!executor.accept(inputs, placement)) fail(ErrorCode::internal, "a plan refuses {}", space.describe(point));
  workspace_->state.forget();
  set_state(stream_, inputs, executor.state_layout());
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    if (!state().link_of_input(place)) executor.set_input(stream_, place, inputs[place]);
  }
  workspace_->status[0] = 0;
  executor.start(stream_, options_.use_graphs);
  executor.wait();
  if (executor.has_cuts()) executor.add_neighbours();
}

}  // namespace reprise::runtime
