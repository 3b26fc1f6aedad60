#pragma once

#include <chrono>
#include <span>

#include "runtime/bindings.hpp"
#include "runtime/footprint.hpp"
#include "runtime/segment_graph.hpp"
#include "runtime/shared_buffers.hpp"
#include "runtime/workspace.hpp"

namespace reprise::runtime {

/// Where an executor puts the inputs and outputs that it allocates.
enum class IoPlacement {
  pinned,
  device,  ///< Except those small enough to decide a shape, which the host may need to read.
};

using WaitLog = std::function<void(const std::string& message)>;

/// Runs a plan on a device: it loads the plan's programs, gives them memory, records graphs and replays them. At a cut
/// it gets the answer and follows it, and has the model's builder extend the plan if the answer is new.
class Executor {
 public:
  struct Options {
    /// If set, runs advance the workspace's state, and the pinned state inputs hold what reset() restores. Otherwise
    /// the caller sets the state before a run, and advances it after.
    bool owns_state = true;
    IoPlacement placement = IoPlacement::pinned;
    /// If set, is told of each compilation that makes a run wait.
    WaitLog log_wait{};
    /// The caller's memory, which is used in place of the executor's own.
    IoMemory bound;
    /// These two replace the model's builder and loader for each program. The tuner sets them.
    plan::Builder::Compile compile;
    std::function<Resources(plan::Program&)> load;
  };

  /// Takes `loaded`, a plan for `signature`, or has the model's builder make one. It starts with the signature's
  /// shapes, and its pinned inputs with the signature's values, or with zeros. It serves only calls that share
  /// the same buffers as `shared`.
  Executor(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
           const std::vector<ops::InputSignature>& signature, Options options, std::optional<LoadedPlan> loaded = {},
           const SharedBuffers& shared = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  const LoadedModel& model() const { return *model_; }
  const plan::Plan& plan() const { return plan_; }
  const State& state() const { return workspace_->state; }
  IoPlacement placement() const { return options_.placement; }
  bool has_cuts() const { return plan_.has_cuts(); }
  bool can_fail() const { return has_cuts() || plan_.first().can_fault(); }
  /// In the model's order.
  const std::vector<IoTensor>& inputs() const { return inputs_; }
  /// If the plan has cuts, these three describe the last run. Outputs that share an input's memory are empty.
  const std::vector<IoTensor>& outputs() const { return outputs_; }
  const std::vector<Change>& changes() const { return last_->changes; }
  std::size_t kernel_count() const { return kernel_count_; }
  Footprint footprint() const;
  /// Waits for a run in flight, and returns the graphs of a run in their order. With cuts they are those that the last
  /// run went through, each once.
  std::vector<const Executable*> idle_graphs() const;
  /// A copy of the plan with its branches so far, for another executor.
  LoadedPlan loaded_plan() const;
  void log_waits_to(WaitLog log) { options_.log_wait = std::move(log); }

  /// If the plan is right for inputs of these shapes and values, makes it ready for them and returns true. That changes
  /// no graph: see plan::Plan::serves. The inputs' memory stays in place, and keeps its bytes.
  bool resize(const std::function<const Shape&(std::size_t)>& shape_of, const lowering::InputValues& value_of);
  /// The same, with a check of the types. State that is not given is as the last run left it. An input that the guards
  /// read must be on the host.
  bool accept(std::span<const TensorRef> inputs, IoPlacement placement);
  /// Whether it was made for these buffers. With buffers that are shared, ask only after accept().
  bool shares(const SharedBuffers& shared) const;
  /// Where the graphs read the state.
  const TensorBlock& state_layout() const { return bound_state_; }
  /// The words of the first segment, which record() puts into a graph too.
  const SizeBlock& sizes() const { return first_->sizes(); }
  /// From host to pinned memory, this copies at once. Otherwise it queues the copy.
  void set_input(const Stream& stream, std::size_t place, TensorRef value);
  void reset(const Stream& stream);

  /// Queues a run. At a cut that reads a value back, it waits.
  void start(const Stream& stream, bool as_graph, const SegmentGraph::Substitute& substitute = {});
  void wait();
  /// Waits, checks the run, and gives the caller's shared buffers their new rows if it has succeeded.
  void finish(std::span<const TensorRef> inputs);
  /// Throws if a finished run has met an index out of range, or a loop that did not end.
  void check();
  /// After a run: builds the branches for the two buckets next to that of the last size that it read back.
  void add_neighbours();
  /// This executor runs next in place of `other`, which has the same workspace and may have a run in flight.
  void take_over(Executor& other);
  /// The plan as a new graph with scratch memory of its own: see Plan::add_to.
  Graph record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status = {}) const;

 private:
  struct Run {
    const Stream& stream;
    bool as_graph;
    Pacer& pacer;
    const SegmentGraph::Substitute& substitute;
  };

  // executor.cpp
  plan::Plan new_plan(const std::vector<ops::InputSignature>& signature, const SharedBuffers& shared) const;
  Memory bound_memory(const Memory& memory, const lowering::SlotInfo& slot, IoName name) const;
  Slots empty_path() const;
  bool belongs_on_device(const lowering::SlotInfo& slot) const;
  void place_state();
  void resize_to(ir::SymbolValues values);
  void place_inputs(Slots& path, const std::vector<ops::InputSignature>& signature, const SharedBuffers& shared);
  std::map<std::size_t, Memory> place_outputs(const plan::Segment& segment, Slots& path);
  Slots path_after(plan::SegmentId id) const;
  SegmentGraph& load_segment(plan::SegmentId id, Slots& path);
  SegmentGraph& add_graph(plan::SegmentId id, Slots& path, std::vector<Resources> resources);
  std::size_t record(Graph& graph, const plan::Segment& segment, const std::vector<Resources>& resources,
                     const SizeBlock& sizes, Slots& path, const IoMemory& io, Memory run_status = {},
                     const BeforeLaunch& before_launch = {}) const;
  void require_feeds(std::size_t link, ElementType type, const Shape& shape) const;
  RowCopies commit_in_graph(const plan::Segment& segment, const Slots& path) const;

  // executor_run.cpp
  void restore_state(const Stream& stream);
  void follow_cuts(const Run& run);
  std::optional<Tensor> run_segment(SegmentGraph& graph, const Run& run);
  plan::SegmentId add_branch(plan::SegmentId from, const Tensor& answer, const Run* run);
  void forget_old_branches();
  void require_same_decisions();
  void require_room(const SegmentGraph& graph) const;
  void wait_unless_cancelled();
  void abandon(const Stream& stream);
  void log_new(const plan::Segment& segment);
  [[noreturn]] void fail_at(int origin, std::string_view what) const;

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Workspace> workspace_;
  Options options_;
  /// When the work on the segment that is being added began, and the model's kernels then.
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  std::size_t kernels_before_ = model_->loader.function_count();
  plan::Plan plan_;
  TensorBlock bound_state_;                      ///< The state's rooms and memory, as the graphs read them.
  std::map<std::size_t, Memory> input_memory_;   ///< By place, with room for every shape that the plan serves.
  std::map<std::size_t, Memory> shared_memory_;  ///< The same for the caller's shared buffers on the device.
  std::map<std::size_t, std::int64_t> crops_;    ///< The axis of each input of which only the first rows are set.
  std::vector<std::size_t> guarded_ = plan_.assumptions().inputs();
  std::vector<std::int64_t> first_values_;  ///< The symbols up to the first cut, for the present shapes.
  std::vector<std::int64_t> values_;        ///< Those of the run that is following cuts, or of shapes being tried.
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
  Memory cleared_status_;        ///< What a reset copies over the status.
  bool is_resetting_ = false;    ///< A queued reset may not have cleared the status yet.
  bool has_taken_over_ = false;  ///< The run in flight is another executor's.
};

}  // namespace reprise::runtime
