#pragma once

#include <list>

#include "ops/lower.hpp"
#include "runtime/bindings.hpp"
#include "runtime/footprint.hpp"
#include "runtime/segment_graph.hpp"
#include "runtime/workspace.hpp"

namespace reprise::runtime {

/// A model, lowered and bound for one signature. Where it has cuts, it lowers each path when a run first takes it.
class BoundPlan {
 public:
  struct Options {
    /// Runs advance the workspace's state themselves, and its pinned inputs hold what reset() restores. Otherwise the
    /// caller sets the state first, and advances it.
    bool owns_state = true;
    /// Inputs and outputs that are too large to decide a shape lie in device memory. Their tensors' bytes are then
    /// device addresses, and the caller fills and empties them.
    bool ends_on_device = false;
    /// Sees each segment that is lowered, once.
    std::function<void(const ops::Segment&)> observe;
    /// Takes the place of the model's loader.
    LoadedSegment::Load load;
  };

  BoundPlan(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
            const std::vector<ops::InputSignature>& signature, Options options);
  BoundPlan(const BoundPlan&) = delete;
  BoundPlan& operator=(const BoundPlan&) = delete;

  const LoadedModel& model() const { return *model_; }
  const State& state() const { return workspace_->state; }
  const ops::NodeNames& node_names() const { return names_; }
  bool has_cuts() const { return !stages_.front().segment().is_last(); }
  bool can_fail() const { return has_cuts() || stages_.front().loaded.can_fault(); }
  /// In pinned memory, in the model's order.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  /// These three are of the last run, if the plan has cuts. Outputs that are state are empty.
  const std::vector<Tensor>& outputs() const { return outputs_; }
  const TensorBlock& next_state() const { return last_->next_state; }
  std::size_t kernel_count() const { return kernel_count_; }
  /// Of a plan without cuts, in the order in which they run.
  std::vector<const compiler::Launch*> launches() const;
  Footprint footprint() const;
  /// Whether the input's value decides a shape or a branch.
  bool fixes_input(std::size_t place) const;

  /// Whether the plan is right for these inputs, which are null for state, and for the state as it now is.
  bool accepts(const std::vector<const Tensor*>& inputs) const;
  void set_input(std::size_t place, const Tensor& value);
  void reset(const Stream& stream);

  /// Waits at each read-back.
  void start(const Stream& stream, bool as_graph);
  void wait();
  /// Throws if a finished run has met an index out of range.
  void check();
  Graph record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status = {}) const;

 private:
  struct Run {
    const Stream& stream;
    bool as_graph;
    Pacer& pacer;
  };

  bool is_on_device(const Shape& shape) const;
  void place_inputs(Slots& path, const std::vector<ops::InputSignature>& signature);
  bool assumptions_hold(const std::function<const Tensor&(std::size_t)>& input) const;
  Stage& add_stage(ops::Segment segment, Slots& path);
  std::map<std::size_t, Memory> place_outputs(const ops::Segment& segment, Slots& path);
  /// Gives the number of kernels, and for a last segment fills `next_state`. `run_status` may be empty.
  std::size_t record(Graph& graph, const LoadedSegment& loaded, Slots& path, const Replacements& ends,
                     TensorBlock& next_state, Memory run_status = {}, const BeforeLaunch& before_launch = {}) const;
  TensorBlock next_state_of(const ops::Segment& segment, Region::Cursor& on_device) const;

  void restore_state(const Stream& stream);
  void walk(const Run& run);
  std::optional<Tensor> run_stage(Stage& stage, const Run& run);
  Stage& branch(Stage& from, const Tensor& answer, const Run& run);
  void forget_old_paths();
  [[noreturn]] void fail_at(int origin, std::string_view what) const;

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Workspace> workspace_;
  Options options_;
  std::vector<ops::InputSignature> signature_;  ///< With copies of the values that may decide something.
  ops::NodeNames names_;
  ops::Assumptions assumptions_;
  TensorBlock bound_state_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  Replacements ends_;
  Tallies tallies_;
  std::list<Stage> stages_;  ///< The first is where every run starts.
  const Stage* last_ = nullptr;
  std::size_t kernel_count_ = 0;
  std::uint64_t runs_ = 0;
  std::map<int, std::size_t> turns_;  ///< The steps that each loop has begun in this run, by its node.
  std::optional<Stream> in_flight_;
  Memory cleared_status_;      ///< What a reset copies over the status.
  bool is_resetting_ = false;  ///< The status may be waiting for a reset to clear it.
};

}  // namespace reprise::runtime
