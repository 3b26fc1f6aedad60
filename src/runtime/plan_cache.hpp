#pragma once

#include <algorithm>
#include <list>

#include "device/reclaim.hpp"
#include "reprise/error.hpp"
#include "runtime/executor.hpp"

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

  BoundPlan& add(const std::shared_ptr<LoadedModel>& model, const std::shared_ptr<Workspace>& workspace,
                 const std::vector<ops::InputSignature>& signature, const BoundPlan::Options& options) {
    // The new plan comes first, so that the weights never lose their last owner.
    with_room(*workspace, [&] { plans_.emplace_front(model, workspace, signature, options); });
    if (plans_.size() > capacity_) plans_.pop_back();
    return plans_.front();
  }

  /// Frees the plans and the memory that they share. False if there were none.
  bool clear(Workspace& workspace) {
    const bool had_plans = !plans_.empty();
    plans_.clear();
    workspace.shrink();
    return had_plans;
  }

  /// The result of `work`. If memory runs out, frees all that is cached, and gives `work` a second try.
  template <class Work>
  std::invoke_result_t<Work> with_room(Workspace& workspace, const Work& work) {
    for (bool is_last_try = false;; is_last_try = true) {
      try {
        return work();
      } catch (const Error& error) {
        if (error.code() != ErrorCode::out_of_memory) throw;
        // The plans leave their graphs in the graph cache, so they go first.
        const bool had_plans = clear(workspace);
        const bool had_graphs = detail::reclaim();
        if (is_last_try || !(had_plans || had_graphs)) throw;
      }
    }
  }

 private:
  std::size_t capacity_;
  std::list<BoundPlan> plans_;
};

}  // namespace reprise::runtime
