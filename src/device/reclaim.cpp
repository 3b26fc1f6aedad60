#include "device/reclaim.hpp"

#include <atomic>

namespace reprise::detail {
namespace {

std::atomic<bool (*)()> current_reclaimer = nullptr;

}  // namespace

void set_reclaimer(bool (*reclaimer)()) noexcept { current_reclaimer = reclaimer; }

bool reclaim() {
  const auto reclaimer = current_reclaimer.load();
  return reclaimer != nullptr && reclaimer();
}

}  // namespace reprise::detail
