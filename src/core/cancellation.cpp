#include "core/cancellation.hpp"

#include <utility>

namespace reprise {
namespace {

thread_local const std::function<bool()>* current = nullptr;

}  // namespace

CancellationScope::CancellationScope(std::function<bool()> is_cancelled)
    : is_cancelled_{std::move(is_cancelled)}, outer_{std::exchange(current, &is_cancelled_)} {}

CancellationScope::~CancellationScope() { current = outer_; }

bool is_cancellable() { return current != nullptr; }

void throw_if_cancelled() {
  if (current != nullptr && (*current)()) throw Cancelled{};
}

}  // namespace reprise
