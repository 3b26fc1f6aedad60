#pragma once

// A child made by fork has its parent's objects, but not the threads that serve them, nor a usable GPU driver, and
// its locks may be held for ever. So it may only destroy those objects, which then release nothing.
namespace reprise::forking {

/// While one lives, a child that is forked cannot use Reprise.
struct Bar {
  Bar() noexcept;
  Bar(const Bar&) = delete;
  Bar& operator=(const Bar&) = delete;
  ~Bar();
};

/// The same from now on: threads have started, or a GPU's driver.
void bar_children() noexcept;

/// Written only in a new child, which has one thread.
inline bool is_barred_child = false;

[[noreturn]] void refuse();

/// Comes before any lock, driver call or pinned memory, which a GPU's driver leaves out of a child.
inline void require_parent() {
  if (is_barred_child) [[unlikely]]
    refuse();
}

}  // namespace reprise::forking
