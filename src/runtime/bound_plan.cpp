#include "runtime/bound_plan.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace reprise::runtime {

BoundPlan::BoundPlan(std::shared_ptr<LoadedModel> model, const std::vector<ops::InputSignature>& signature)
    : model_{std::move(model)} {
  ops::Lowered lowered = ops::lower(model_->model, signature);
  const LoadedSchedule loaded = model_->loader.load(std::move(lowered.program));
  bound_ = std::make_unique<BoundSchedule>(model_->loader.device(), loaded);
  kernel_count_ = loaded.schedule.launches.size();
  for (const std::vector<int>& origins : loaded.schedule.faults) {
    faulting_nodes_.push_back(origins.empty() ? "a gather" : lowered.node_names[origins[0]]);
  }
  for (std::size_t place = 0; place < signature.size(); ++place) {
    if (const std::optional<Tensor>& value = signature[place].value) set_input(place, *value);
  }
  for (const std::size_t place : lowered.read_inputs) {
    fixed_inputs_.push_back({place, {inputs()[place].bytes().begin(), inputs()[place].bytes().end()}});
  }
}

bool BoundPlan::accepts(const std::vector<const Tensor*>& inputs) const {
  const auto is_alike = [](const Tensor* given, const Tensor& own) {
    return given->type() == own.type() && given->shape() == own.shape();
  };
  return std::ranges::equal(inputs, bound_->inputs(), is_alike) &&
         std::ranges::all_of(fixed_inputs_, [&](const FixedInput& fixed) {
           return std::ranges::equal(inputs[fixed.place]->bytes(), fixed.bytes);
         });
}

void BoundPlan::start(const Stream& stream, bool as_graph) {
  for (const FixedInput& fixed : fixed_inputs_) {
    if (!std::ranges::equal(inputs()[fixed.place].bytes(), fixed.bytes)) {
      fail(ErrorCode::invalid_argument, "the input '{}' decides a shape, so another value needs another plan",
           model_->inputs[fixed.place].name);
    }
  }
  bound_->start(stream, as_graph);
}

void BoundPlan::wait() {
  if (const std::optional<std::size_t> fault = bound_->wait()) {
    const std::string& node = faulting_nodes_.at(*fault);
    throw Error{ErrorCode::invalid_argument, fmt::format("{}: an index is out of range", node), {}, node};
  }
}

}  // namespace reprise::runtime
