#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstddef>
#include <deque>
#include <memory>

#include "driver/cpu/failure.hpp"

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#elif defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#endif

namespace reprise::driver::cpu {

/// A stack with a guard page, on which one function runs again and again. Between runs it may change host thread.
///
/// It stands on Boost.Context's bare switch, because boost::context::fiber also switches where the sanitizers cannot
/// be told.
class Fiber {
 public:
  struct Work {
    void (*function)(void*) = nullptr;
    void* argument = nullptr;
  };

  /// `work` is read at the start of each run. `earlier` are the existing fibers that this one will alternate with.
  Fiber(const Work& work, const std::deque<Fiber>& earlier) : work_{work} {
    const std::size_t number = earlier.size();
    stack_ = ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    require(stack_ != MAP_FAILED, hipErrorOutOfMemory);
    ::mprotect(stack_, ::sysconf(_SC_PAGESIZE), PROT_NONE);
    // Offset each stack differently. Otherwise the tops of all stacks would map to the same few cache sets.
    const std::size_t size = kBytes - number % 64 * 832;
    other_ = boost::context::detail::make_fcontext(static_cast<char*>(stack_) + size, size, start);
#if defined(__SANITIZE_THREAD__)
    // ThreadSanitizer aborts past 8,128 fibers, so ours share its fiber contexts. That affects only stack traces,
    // because every switch synchronises.
    identity_ = number < 32 ? std::shared_ptr<void>{__tsan_create_fiber(0), __tsan_destroy_fiber}
                            : earlier[number % 32].identity_;
#endif
  }
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber() {
#if defined(__SANITIZE_ADDRESS__)
    // The sanitizer frees a fiber's frames only when it exits for good, so report one last entry and exit.
    void* own_frames = nullptr;
    __sanitizer_start_switch_fiber(&own_frames, stack_, kBytes);
    __sanitizer_finish_switch_fiber(frames_, &host_stack_, &host_bytes_);
    __sanitizer_start_switch_fiber(nullptr, host_stack_, host_bytes_);
    __sanitizer_finish_switch_fiber(own_frames, nullptr, nullptr);
    ASAN_UNPOISON_MEMORY_REGION(stack_, kBytes);
#endif
    ::munmap(stack_, kBytes);
  }

  /// Starts the function, or goes on from suspend(). Returns when it suspends or ends.
  void resume() {
    const boost::context::detail::fcontext_t fiber = other_;
#if defined(__SANITIZE_ADDRESS__)
    void* own_frames = nullptr;
    __sanitizer_start_switch_fiber(&own_frames, stack_, kBytes);
#elif defined(__SANITIZE_THREAD__)
    host_identity_ = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(identity_.get(), 0);
#endif
    other_ = boost::context::detail::jump_fcontext(fiber, this).fctx;
#if defined(__SANITIZE_ADDRESS__)
    __sanitizer_finish_switch_fiber(own_frames, nullptr, nullptr);
#endif
  }

  /// Called from inside the fiber's function.
  void suspend() {
    const boost::context::detail::fcontext_t host = other_;
#if defined(__SANITIZE_ADDRESS__)
    __sanitizer_start_switch_fiber(&frames_, host_stack_, host_bytes_);
#elif defined(__SANITIZE_THREAD__)
    __tsan_switch_to_fiber(host_identity_, 0);
#endif
    arrive(boost::context::detail::jump_fcontext(host, nullptr));
  }

 private:
  static constexpr std::size_t kBytes = 640 << 10;  // a thread on a GPU has at most 512 KiB

  [[noreturn]] static void start(boost::context::detail::transfer_t from) noexcept {
    auto& self = *static_cast<Fiber*>(from.data);
    for (self.arrive(from);; self.suspend()) self.work_.function(self.work_.argument);
  }

  void arrive(boost::context::detail::transfer_t from) {
#if defined(__SANITIZE_ADDRESS__)
    __sanitizer_finish_switch_fiber(frames_, &host_stack_, &host_bytes_);
#endif
    other_ = from.fctx;
  }

  const Work& work_;
  void* stack_;
  /// The saved context of whichever is not running: the fiber or its caller.
  boost::context::detail::fcontext_t other_;
#if defined(__SANITIZE_ADDRESS__)
  void* frames_ = nullptr;
  const void* host_stack_ = nullptr;
  std::size_t host_bytes_ = 0;
#elif defined(__SANITIZE_THREAD__)
  std::shared_ptr<void> identity_;
  void* host_identity_ = nullptr;
#endif
};

}  // namespace reprise::driver::cpu
