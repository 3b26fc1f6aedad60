#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/slot_list.hpp"

namespace reprise {

/// While this lives, a mapped file that is cut short, or cannot be read, gives zeros and not SIGBUS. The first guard
/// installs a handler, which passes every other SIGBUS on to the one before it.
class MappingGuard {
 public:
  struct Range {
    std::atomic<std::uintptr_t> begin = 0;
    std::atomic<std::uintptr_t> end = 0;
    std::atomic<bool> has_faulted = false;
  };

  explicit MappingGuard(std::span<const std::byte> mapping);
  MappingGuard(const MappingGuard&) = delete;
  MappingGuard& operator=(const MappingGuard&) = delete;
  ~MappingGuard();

  /// True after a SIGBUS: part of the mapping has been replaced by zeros.
  bool has_faulted() const { return range_.has_faulted; }

 private:
  SlotList<Range>::Slot& range_;
};

}  // namespace reprise
