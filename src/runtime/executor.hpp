#pragma once

#include <span>

#include "runtime/bindings.hpp"
#include "runtime/footprint.hpp"
#include "runtime/segment_graph.hpp"
#include "runtime/workspace.hpp"

namespace reprise::runtime {

/// Where an executor puts the inputs and outputs that it allocates.
enum class IoPlacement {
  pinned,
  device,  ///< Except those small enough to decide a shape, which the host may need to read.
};

/// Runs a plan on a device: it loads the plan's programs, gives them memory, records graphs and replays them. At a cut
/// it gets the answer and follows it, and has the model's builder extend the plan if the answer is new.
class Executor {
 public:
  struct Options {
    /// If set, runs advance the workspace's state, and the pinned state inputs hold what reset() restores. Otherwise
    /// the caller sets the state before a run, and advances it after.
    bool owns_state = true;
    IoPlacement placement = IoPlacement::pinned;
    /// The caller's memory, which is used in place of the executor's own.
    IoMemory bound;
    /// These two replace the model's builder and loader for each program. The tuner sets them.
    plan::Builder::Compile compile;
    std::function<Resources(plan::Program&)> load;
  };

  /// Has the model's builder make a plan for `signature`. Pinned inputs start with its values, or with zeros.
  Executor(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
           const std::vector<ops::InputSignature>& signature, Options options);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const LoadedModel& model() const { return *model_; }
  const plan::Plan& plan() const { return plan_; }
  const State& state() const { return workspace_->state; }
  bool has_cuts() const { return plan_.has_cuts(); }
  bool can_fail() const { return has_cuts() || plan_.first().can_fault(); }
  /// In the model's order.
  const std::vector<IoTensor>& inputs() const { return inputs_; }
  /// If the plan has cuts, these three describe the last run. Outputs that are state are empty.
  const std::vector<IoTensor>& outputs() const { return outputs_; }
  const TensorBlock& next_state() const { return last_->next_state; }
  std::size_t kernel_count() const { return kernel_count_; }
  Footprint footprint() const;

  /// Whether the plan is right for these inputs and for the current state. Entries for state are ignored. An input that
  /// the guards read must be on the host.
  bool accepts(std::span<const TensorRef> inputs, IoPlacement placement) const;
  /// From host to pinned memory, this copies at once. Otherwise it queues the copy.
  void set_input(const Stream& stream, std::size_t place, TensorRef value);
  void reset(const Stream& stream);

  /// Queues a run. At a cut that reads a value back, it waits.
  void start(const Stream& stream, bool as_graph);
  void wait();
  /// Throws if a finished run has met an index out of range.
  void check();
  /// The plan as a new graph with scratch memory of its own: see Plan::add_to.
  Graph record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status = {}) const;

 private:
  struct Run {
    const Stream& stream;
    bool as_graph;
    Pacer& pacer;
  };
  struct Recorded {
    std::size_t kernel_count = 0;
    TensorBlock next_state;  ///< Only for a last segment.
  };

  // executor.cpp
  Slots empty_path() const;
  bool belongs_on_device(const Shape& shape) const;
  void place_inputs(Slots& path, const std::vector<ops::InputSignature>& signature);
  std::vector<IoTensor> place_outputs(const plan::Segment& segment, Slots& path);
  SegmentGraph& add_graph(plan::SegmentId id, Slots& path);
  Recorded record(Graph& graph, const plan::Segment& segment, const std::vector<Resources>& resources, Slots& path,
                  const IoMemory& io, Memory run_status = {}, const BeforeLaunch& before_launch = {}) const;
  TensorBlock next_state_of(const lowering::Segment& segment, Region::Cursor& on_device) const;

  // executor_run.cpp
  void restore_state(const Stream& stream);
  void follow_cuts(const Run& run);
  std::optional<Tensor> run_segment(SegmentGraph& graph, const Run& run);
  plan::SegmentId add_branch(plan::SegmentId from, const Tensor& answer, const Run& run);
  void forget_old_branches();
  [[noreturn]] void fail_at(int origin, std::string_view what) const;

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Workspace> workspace_;
  Options options_;
  plan::Plan plan_;
  TensorBlock bound_state_;  ///< The state's shapes and memory, as the graphs read them.
  std::vector<IoTensor> inputs_;
  std::vector<IoTensor> outputs_;
  LoopAccumulators accumulators_;
  std::map<plan::SegmentId, SegmentGraph> graphs_;  ///< One for each of the plan's segments.
  SegmentGraph* first_ = nullptr;
  const SegmentGraph* last_ = nullptr;
  std::size_t kernel_count_ = 0;
  std::uint64_t runs_ = 0;
  std::map<int, std::size_t> iterations_;  ///< How many each loop has begun in this run, by its node.
  std::optional<Stream> in_flight_;
  Memory cleared_status_;      ///< What a reset copies over the status.
  bool is_resetting_ = false;  ///< A queued reset may not have cleared the status yet.
};

}  // namespace reprise::runtime
