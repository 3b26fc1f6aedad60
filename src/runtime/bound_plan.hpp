#pragma once

#include "ops/lower.hpp"
#include "reprise/plan.hpp"
#include "runtime/bound_schedule.hpp"
#include "runtime/loaded_model.hpp"

namespace reprise::runtime {

/// A model, lowered and bound for one signature.
class BoundPlan {
 public:
  BoundPlan(std::shared_ptr<LoadedModel> model, const std::vector<ops::InputSignature>& signature);

  const LoadedModel& model() const { return *model_; }
  /// In pinned memory, in the model's order.
  const std::vector<Tensor>& inputs() const { return bound_->inputs(); }
  const std::vector<Tensor>& outputs() const { return bound_->outputs(); }
  std::size_t kernel_count() const { return kernel_count_; }

  /// Whether the plan was compiled for these inputs' types and shapes, and for the values that it depends on.
  bool accepts(const std::vector<const Tensor*>& inputs) const;
  void set_input(std::size_t place, const Tensor& value) { bound_->set_input(place, value); }

  void start(const Stream& stream, bool as_graph);
  void wait();
  /// Throws if a finished run has met an index out of range.
  void check();
  Graph record(const Bindings& inputs, const Bindings& outputs) const;

 private:
  struct FixedInput {
    std::size_t place;
    std::vector<std::byte> bytes;
  };

  std::shared_ptr<LoadedModel> model_;
  std::vector<FixedInput> fixed_inputs_;
  std::vector<std::string> faulting_nodes_;
  std::size_t kernel_count_ = 0;
  std::unique_ptr<BoundSchedule> bound_;
};

}  // namespace reprise::runtime
