#pragma once

#include <mutex>

#include "runtime/loader.hpp"

namespace reprise::runtime {

/// The plans that some sessions of one model have, so that none of them lowers what another has. The sessions have the
/// same state. A plan stays for as long as one of them holds it. Safe from several threads.
class PlanShelf {
 public:
  class Entry {
    friend class PlanShelf;
    LoadedPlan loaded_;
  };
  struct Found {
    std::shared_ptr<Entry> entry;
    LoadedPlan copy;
  };

  /// Puts a plan on the shelf. If `entry` is set, it takes the place of that one.
  void put(std::shared_ptr<Entry>& entry, LoadedPlan loaded);
  /// The first plan that `serves` accepts, which may change its derivations.
  std::optional<Found> find(const std::function<bool(plan::Plan&)>& serves);
  /// Forgets them all, though sessions still hold theirs.
  void clear();

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Entry>> entries_;
};

}  // namespace reprise::runtime
