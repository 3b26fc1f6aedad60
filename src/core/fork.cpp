#include "core/fork.hpp"

#include <pthread.h>

#include <atomic>

#include "core/error.hpp"

namespace reprise::forking {
namespace {

std::atomic<int> bars = 0;

}  // namespace

Bar::Bar() noexcept {
  [[maybe_unused]] static const int status = ::pthread_atfork(nullptr, nullptr, [] { is_barred_child = bars > 0; });
  ++bars;
}

Bar::~Bar() { --bars; }

void bar_children() noexcept {
  const Bar bar;
  static std::atomic_flag is_done;
  if (!is_done.test_and_set()) ++bars;
}

void refuse() {
  fail(ErrorCode::no_device,
       "this process was forked from one that had started using Reprise, and devices do not survive a fork; fork "
       "before the first use, or exec (in Python, use the start method 'spawn')");
}

}  // namespace reprise::forking
