#pragma once

#include <optional>

#include "reprise/graph.hpp"
#include "runtime/loaded_model.hpp"

namespace reprise::runtime {

/// A loaded schedule with memory of its own, as one executable graph.
class BoundPlan {
 public:
  BoundPlan(std::shared_ptr<LoadedModel> model, const std::vector<ops::InputSignature>& signature);

  const LoadedModel& model() const { return *model_; }
  /// In pinned memory, in the model's order.
  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }
  std::size_t kernel_count() const { return kernel_count_; }

  /// Whether the plan was compiled for these inputs' types and shapes, and for the values that it depends on.
  bool accepts(const std::vector<const Tensor*>& inputs) const;
  void set_input(std::size_t place, const Tensor& value);

  void start(const Stream& stream, bool as_graph);
  void wait();

 private:
  struct FixedInput {
    std::size_t place;
    std::vector<std::byte> bytes;
  };

  Executable record(const LoadedSchedule& loaded);

  std::shared_ptr<LoadedModel> model_;
  std::vector<std::shared_ptr<Memory>> constants_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::vector<FixedInput> fixed_inputs_;
  Pinned<std::int32_t> status_;
  std::vector<std::string> faulting_nodes_;
  std::size_t kernel_count_ = 0;
  std::optional<Completion> in_flight_;
  std::optional<Executable> executable_;
};

}  // namespace reprise::runtime
