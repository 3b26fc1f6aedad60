#include "core/mapping_guard.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "core/signal_handler.hpp"

namespace reprise {
namespace {

using Ranges = SlotList<MappingGuard::Range>;

Ranges* ranges = nullptr;  // Never destroyed: static objects may hold guards at exit.

bool replace_with_zeros(const void* fault) {
  const auto address = reinterpret_cast<std::uintptr_t>(fault);
  auto* range = ranges->find([&](const auto& each) { return address < each.end && address >= each.begin; });
  if (range == nullptr) return false;
  range->has_faulted = true;
  const int number = errno;
  const void* zeros = ::mmap(reinterpret_cast<void*>(range->begin.load()), range->end - range->begin, PROT_READ,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
  errno = number;
  return zeros != MAP_FAILED;
}

bool on_bus_error(const siginfo_t& info, void* /*context*/) {
  return info.si_code == BUS_ADRERR && replace_with_zeros(info.si_addr);
}

Ranges& guarded_ranges() {
  static Ranges& all = []() -> Ranges& {
    ranges = new Ranges;
    handle_signal<SIGBUS, on_bus_error>();
    return *ranges;
  }();
  return all;
}

}  // namespace

MappingGuard::MappingGuard(std::span<const std::byte> mapping) : range_{guarded_ranges().take()} {
  range_.has_faulted = false;
  range_.begin = reinterpret_cast<std::uintptr_t>(mapping.data());
  range_.end = range_.begin + mapping.size();
}

MappingGuard::~MappingGuard() {
  range_.end = 0;
  range_.is_taken = false;
}

}  // namespace reprise
