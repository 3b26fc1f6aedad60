#include "runtime/plan_shelf.hpp"

namespace reprise::runtime {

void PlanShelf::put(std::shared_ptr<Entry>& entry, LoadedPlan loaded) {
  const std::scoped_lock lock{mutex_};
  if (!entry) {
    std::erase_if(entries_, [](const std::weak_ptr<Entry>& each) { return each.expired(); });
    entries_.push_back(entry = std::make_shared<Entry>());
  }
  entry->loaded_ = std::move(loaded);
}

std::optional<PlanShelf::Found> PlanShelf::find(const std::function<bool(plan::Plan&)>& serves) {
  const std::scoped_lock lock{mutex_};
  for (const std::weak_ptr<Entry>& each : entries_) {
    const std::shared_ptr<Entry> entry = each.lock();
    if (entry && serves(entry->loaded_.plan)) return Found{entry, entry->loaded_};
  }
  return std::nullopt;
}

void PlanShelf::clear() {
  const std::scoped_lock lock{mutex_};
  entries_.clear();
}

}  // namespace reprise::runtime
