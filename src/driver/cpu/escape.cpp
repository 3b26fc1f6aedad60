#include "driver/cpu/escape.hpp"

#include <ucontext.h>

#include <utility>

#include "core/signal_handler.hpp"

namespace reprise::driver::cpu {
namespace {

/// Makes the thread go on in Escape::leave once the handler has returned, so that the signal ends in the usual way.
bool leave_at_trap([[maybe_unused]] const siginfo_t& info, [[maybe_unused]] void* context) {
#if defined(__x86_64__)
  // A code that is not positive means that some process sent the signal.
  if (info.si_code <= 0 || !Escape::is_guarded()) return false;
  const char* reason = info.si_signo == SIGFPE
                           ? "an integer division by zero, or one that overflows"
                           : "a trap, a division by a constant zero, or another processor's instruction";
  auto& registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  registers[REG_RIP] = reinterpret_cast<greg_t>(&Escape::leave);
  registers[REG_RDI] = reinterpret_cast<greg_t>(reason);
  registers[REG_RSP] = (registers[REG_RSP] & ~greg_t{15}) - 8;  // As after a call.
  return true;
#else
  return false;
#endif
}

}  // namespace

[[gnu::noinline]] const char* Escape::guard(void (*run)(void* const*), void* const* arguments) {
  if (__builtin_setjmp(place_) != 0) return reason_;
  current_ = this;
  run(arguments);
  current_ = nullptr;
  return nullptr;
}

Escape& Escape::suspend() noexcept { return *std::exchange(current_, nullptr); }

[[gnu::noinline]] void Escape::leave(const char* reason) noexcept {
  Escape& escape = suspend();
  escape.reason_ = reason;
  __builtin_longjmp(escape.place_, 1);
}

void Escape::catch_traps() {
  handle_signal<SIGFPE, leave_at_trap>();
  handle_signal<SIGILL, leave_at_trap>();
}

}  // namespace reprise::driver::cpu
