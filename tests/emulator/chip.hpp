#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace emulator {

using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

enum class Family : u8 { cdna, rdna3, rdna4 };

struct Chip {
  std::string_view name;
  Family family;
  u32 compute_units;
  bool is_integrated = false;

  int wave_size() const { return family == Family::cdna ? 64 : 32; }
};

/// The chip that REPRISE_EMULATOR_CHIP names.
const Chip& chip();

/// Something that a kernel did and must not do, or that the emulator cannot do.
struct Fault : std::runtime_error {
  template <class... Arguments>
  explicit Fault(fmt::format_string<Arguments...> format, Arguments&&... arguments)
      : std::runtime_error{fmt::format(format, std::forward<Arguments>(arguments)...)} {}
};

/// Prints the message and ends the process with status 70. The real library also ends it when a GPU faults.
[[noreturn]] void die(std::string_view message);

}  // namespace emulator
