#pragma once

#include <array>
#include <string_view>

#include "core/thread_pool.hpp"

namespace reprise::driver::cpu {

struct Chip {
  std::string_view architecture;
  int wave_size;
  int compute_units;  ///< 0 for as many as the host has.
  int shared_bytes;
  int max_shared_bytes;
};

constexpr int kMaxThreadsPerBlock = 1024;
constexpr int kMaxSharedBytes = 227 << 10;

/// The provider's devices, by ordinal: the plain one, then those that pose as a GPU.
inline constexpr std::array<Chip, 6> kChips{{
    {"cpu", 32, 0, kMaxSharedBytes, kMaxSharedBytes},
    {"gfx942", 64, 304, 64 << 10, 64 << 10},
    {"gfx1030", 32, 40, 64 << 10, 64 << 10},
    {"gfx1151", 32, 20, 64 << 10, 64 << 10},
    {"gfx1201", 32, 32, 64 << 10, 64 << 10},
    {"sm_90", 32, 132, 48 << 10, kMaxSharedBytes},
}};

constexpr bool is_posed(const Chip& chip) { return &chip != kChips.data(); }

inline int compute_units_of(const Chip& chip) {
  return chip.compute_units > 0 ? chip.compute_units : static_cast<int>(core_count());
}

/// The calling thread's device.
inline thread_local const Chip* current_chip = kChips.data();

/// Null if there is none of that name.
constexpr const Chip* find_chip(std::string_view architecture) {
  for (const Chip& chip : kChips) {
    if (chip.architecture == architecture) return &chip;
  }
  return nullptr;
}

}  // namespace reprise::driver::cpu
