#pragma once

#include <cstddef>

namespace reprise::runtime {

/// The bytes of device memory that a plan has allocated.
struct Footprint {
  std::size_t weights = 0;
  std::size_t arena = 0;
  std::size_t other = 0;  ///< Staged inputs and outputs, what loops and cuts store, state, and spare room.
  std::size_t live = 0;   ///< The most bytes live at once: a lower bound for `arena`.

  std::size_t total() const { return weights + arena + other; }
};

}  // namespace reprise::runtime
