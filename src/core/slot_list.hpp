#pragma once

#include <atomic>
#include <utility>

namespace reprise {

/// Slots that threads take and give back without a lock, and that a signal handler may read. It never shrinks, and a
/// slot's value stays as its last holder left it.
template <class T>
class SlotList {
 public:
  struct Slot : T {
    std::atomic<bool> is_taken = true;
    Slot* next = nullptr;
  };

  SlotList() = default;
  SlotList(const SlotList&) = delete;
  SlotList& operator=(const SlotList&) = delete;
  ~SlotList() {
    for (Slot* slot = first_; slot != nullptr;) delete std::exchange(slot, slot->next);
  }

  Slot& take() {
    if (Slot* free = find([](Slot& slot) { return !slot.is_taken && !slot.is_taken.exchange(true); })) return *free;
    auto* slot = new Slot{};
    slot->next = first_;
    while (!first_.compare_exchange_weak(slot->next, slot)) {
    }
    return *slot;
  }

  /// Among all slots, free ones too. Null if there is none.
  template <class Predicate>
  Slot* find(const Predicate& is_wanted) const {
    Slot* slot = first_;
    while (slot != nullptr && !is_wanted(*slot)) slot = slot->next;
    return slot;
  }

 private:
  std::atomic<Slot*> first_ = nullptr;
};

}  // namespace reprise
