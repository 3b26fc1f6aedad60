#include "core/mapping_guard.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <csignal>

namespace reprise {
namespace {

using Ranges = SlotList<MappingGuard::Range>;

Ranges* ranges = nullptr;  // Never destroyed: static objects may hold guards at exit.
struct sigaction previous {};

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

void on_bus_error(int signal, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR && replace_with_zeros(info->si_addr)) return;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    ::sigaction(signal, &previous, nullptr);
    ::raise(signal);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

Ranges& guarded_ranges() {
  static Ranges& all = []() -> Ranges& {
    ranges = new Ranges;
    struct sigaction action {};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    ::sigaction(SIGBUS, &action, &previous);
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
