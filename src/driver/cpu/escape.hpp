#pragma once

// Leaves a kernel's thread that cannot go on: after a failed assert, a division by zero or a trap.
namespace reprise::driver::cpu {

class Escape {
 public:
  /// Calls `run`, and returns null. If the thread leaves early, it returns the reason, and nothing is destroyed.
  const char* guard(void (*run)(void* const*), void* const* arguments);
  /// Call this when the thread comes back from a wait.
  void resume() noexcept { current_ = this; }
  /// And this before it waits.
  static Escape& suspend() noexcept;

  /// From within guard().
  [[noreturn]] static void leave(const char* reason) noexcept;
  static bool is_guarded() noexcept { return current_ != nullptr; }
  /// From now on, the processor's traps within guard() leave too.
  static void catch_traps();

 private:
  static inline thread_local Escape* current_ = nullptr;

  // The compiler's own jump buffer: the C library's is slower, and ThreadSanitizer loses track of it across fibers.
  void* place_[5];
  const char* reason_ = nullptr;
};

}  // namespace reprise::driver::cpu
