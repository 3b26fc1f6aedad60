#include "driver/cpu/escape.hpp"

#include <ucontext.h>

#include <utility>

#include "core/signal_handler.hpp"

namespace reprise::driver::cpu {
namespace {

bool leave_at_trap(const siginfo_t& info, void* context) {
  // A code that is not positive means that some process sent the signal.
  if (info.si_code <= 0 || !Escape::is_guarded()) return false;
  ::pthread_sigmask(SIG_SETMASK, &static_cast<ucontext_t*>(context)->uc_sigmask, nullptr);
  Escape::leave(info.si_signo == SIGFPE ? "an integer division by zero, or one that overflows"
                                        : "a trap, a division by a constant zero, or another processor's instruction");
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
