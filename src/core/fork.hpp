#pragma once

// A child made by fork has its parent's objects, but not the threads that serve them, nor a usable GPU driver, and
// its locks may be held for ever. So it may only destroy those objects, which then release nothing.
namespace reprise::forking {

/// A child that is forked while a Bar exists cannot use Reprise.
struct Bar {
  Bar() noexcept;
  Bar(const Bar&) = delete;
  Bar& operator=(const Bar&) = delete;
  ~Bar();
};

/// Bars all later children. Call it when a device's threads or a GPU driver have started.
void bar_children() noexcept;

/// Written only in a new child, which has one thread.
inline bool is_barred_child = false;

[[noreturn]] void refuse();

/// Throws in a barred child. Call it before a lock, a driver call, or an access of pinned memory (not inherited).
inline void require_parent() {
  if (is_barred_child) [[unlikely]]
    refuse();
}

}  // namespace reprise::forking
