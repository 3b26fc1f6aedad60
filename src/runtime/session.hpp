#pragma once

#include <list>

#include "reprise/session.hpp"
#include "runtime/cover.hpp"
#include "runtime/executor.hpp"
#include "runtime/plan_shelf.hpp"
#include "runtime/prepared_plan.hpp"

namespace reprise::runtime {

/// What stands behind a reprise::Session, which adds only the look-up of names. Inputs and outputs here are in the
/// model's order. The ONNX Runtime plugin, which has its tensors in that order, calls this directly.
class Session {
 public:
  enum class Inputs {
    checked,  ///< Against the types and shapes that the model declares.
    trusted,  ///< For ONNX Runtime, whose inferred shapes are only hints.
  };

  /// Takes the output at `place`, which stays valid until the session's next call. If memory runs out, a run is tried a
  /// second time, and this is called again.
  using TakeOutput = std::function<void(std::size_t place, const IoTensor& output)>;

  Session(const std::shared_ptr<LoadedModel>& model, SessionOptions options, Inputs inputs = Inputs::checked,
          std::shared_ptr<PlanShelf> shelf = std::make_shared<PlanShelf>());

  const LoadedModel& model() const { return *model_; }
  const State& state() const { return workspace_->state; }
  const Stream& stream() const { return stream_; }

  /// From now on the session has these of its model's optional inputs, after the others, and model() is that variant.
  /// All variants have one state, and each keeps its plans.
  void use_optional_inputs(const std::vector<std::string>& names);
  const std::vector<TensorInfo>& optional_inputs() const { return first_model_->optional_inputs; }

  /// Finds or builds a plan, runs it on `stream` and waits. Only state may be absent from `inputs`. State is not among
  /// the outputs.
  ///
  /// With pinned placement, `take` is called when the outputs are ready. With device placement it is called before the
  /// wait, and queues copies on `stream`. The result holds the same outputs.
  ///
  /// `is_shared` is asked about each output that is an input with some rows replaced. If it says so, the run writes
  /// those rows into the input, and does not call `take`.
  const std::vector<IoTensor>& run(const Stream& stream, std::span<const TensorRef> inputs, IoPlacement placement,
                                   const TakeOutput& take, const IsShared& is_shared = {});
  /// In place of the library's log. Call it before the first run.
  void log_waits_to(WaitLog log) { log_wait_ = std::move(log); }
  void reset() { workspace_->state.forget(); }
  void rewind(std::int64_t length);
  /// See reprise::Session::warm_up. The samples' names and types have been checked.
  WarmUpReport warm_up(const ShapeRanges& ranges, const WarmUpOptions& options);
  /// Whether a warm-up needs a real run's inputs, because an extent has no range, a value decides a shape, or the model
  /// has cuts. Also true if it takes no shape of the range.
  bool needs_samples(const ShapeRanges& ranges) const;
  /// These plans have a workspace and a state of their own.
  std::unique_ptr<PreparedPlan> prepare(const std::vector<ops::InputSignature>& signature, const IoMemory& bound);
  std::unique_ptr<PreparedPlan> prepare(const ShapeSpace& space, const IoMemory& bound);
  /// Inputs in device memory are read through `stream`.
  TuneReport tune(const Stream& stream, std::span<const TensorRef> inputs, const TuneOptions& options);

 private:
  /// What a new plan makes of the extents that the model leaves open.
  enum class Extents { symbols, fixed };

  struct Cached {
    template <class... Arguments>
    explicit Cached(Arguments&&... arguments) : executor{std::forward<Arguments>(arguments)...} {}

    Executor executor;
    std::shared_ptr<PlanShelf::Entry> on_shelf;  ///< Null for a plan of fixed extents.
    bool is_warm = false;                        ///< A warm-up has asked for it, so it is not evicted.
  };
  /// The plans of a variant of the model, while the session uses another.
  struct Idle {
    std::shared_ptr<PlanShelf> shelf;
    std::list<Cached> executors;
    std::vector<bool> is_guarded;
  };
  class RunInputs;

  // session.cpp
  const std::vector<IoTensor>& run_once(const Stream& stream, std::span<const TensorRef> inputs, IoPlacement placement,
                                        const TakeOutput& take, const IsShared& is_shared, Extents extents);
  Executor& executor_with(const Stream& stream, const SharedBuffers& call, IoPlacement placement, Extents extents);
  Executor& add_executor(RunInputs& inputs, const SharedBuffers& shared, IoPlacement placement, Extents extents);
  Cached& cache(const std::vector<ops::InputSignature>& signature, IoPlacement placement,
                std::optional<LoadedPlan> loaded, const SharedBuffers& shared = {});
  ops::InputSignature signature_of(std::size_t place, TensorRef input) const;
  std::vector<ops::InputSignature> signature_of(std::span<const TensorRef> inputs, Extents extents) const;
  void set_state(const Stream& stream, std::span<const TensorRef> inputs, const TensorBlock& layout);
  bool clear_executors();
  template <class Work>
  std::invoke_result_t<Work> retry_if_out_of_memory(const Work& work, const bool& can_repeat = true);

  // session_warm_up.cpp
  Cached& keep_warm(LoadedPlan loaded, IoPlacement placement);
  void rehearse(Executor& executor, const ShapeSpace& space, const ShapeSpace::Point& point, IoPlacement placement);
  void rehearse(std::span<Cached* const> plans, std::span<const CoveredPlan> covered, const ShapeSpace& space,
                IoPlacement placement, Progress& progress);

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<LoadedModel> first_model_ = model_;
  SessionOptions options_;
  Inputs inputs_;
  Stream stream_;
  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<PlanShelf> shelf_;
  WaitLog log_wait_;
  std::list<Cached> executors_;   ///< The most recently used first.
  std::vector<bool> is_guarded_;  ///< For each input: the guards of some plan read its value.
  std::map<const LoadedModel*, Idle> idle_;
};

}  // namespace reprise::runtime
