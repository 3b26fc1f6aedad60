#pragma once

#include <algorithm>
#include <list>

#include "runtime/bound_plan.hpp"

namespace reprise::runtime {

/// The plans that were used most recently.
class PlanCache {
 public:
  explicit PlanCache(std::size_t capacity) : capacity_{capacity} {}

  /// A plan that is right for these inputs, and now holds them; or null. Inputs that are state are null.
  BoundPlan* fill(const std::vector<const Tensor*>& inputs) {
    const auto found = std::ranges::find_if(plans_, [&](const BoundPlan& plan) { return plan.accepts(inputs); });
    if (found == plans_.end()) return nullptr;
    plans_.splice(plans_.begin(), plans_, found);
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      if (inputs[place] != nullptr) found->set_input(place, *inputs[place]);
    }
    return &*found;
  }

  BoundPlan& add(std::shared_ptr<LoadedModel> model, std::shared_ptr<Workspace> workspace,
                 const std::vector<ops::InputSignature>& signature, BoundPlan::Options options) {
    // The new plan comes first, so that the weights never lose their last owner.
    plans_.emplace_front(std::move(model), std::move(workspace), signature, std::move(options));
    if (plans_.size() > capacity_) plans_.pop_back();
    return plans_.front();
  }

  void clear() { plans_.clear(); }

 private:
  std::size_t capacity_;
  std::list<BoundPlan> plans_;
};

}  // namespace reprise::runtime
