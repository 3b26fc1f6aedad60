#pragma once

#include <bit>
#include <span>
#include <type_traits>

#include "tests/emulator/address_space.hpp"
#include "tests/emulator/isa/instruction.hpp"

namespace emulator {

template <class T>
using Lanes = std::array<T, 64>;

/// What holds a T in registers.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, u64, u32>;

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T> || std::is_same_v<T, f16>;

template <class T>
T from_bits(Bits<T> bits) {
  if constexpr (sizeof(T) == 2) {
    return std::bit_cast<T>(static_cast<u16>(bits));
  } else {
    return std::bit_cast<T>(bits);
  }
}

template <class T>
Bits<T> to_bits(T value) {
  return std::bit_cast<std::conditional_t<sizeof(T) == 2, u16, Bits<T>>>(value);
}

inline bool has(u64 mask, int lane) { return (mask >> lane & 1) != 0; }

template <class Visit>
void for_each_lane(u64 mask, const Visit& visit) {
  for (; mask != 0; mask &= mask - 1) visit(std::countr_zero(mask));
}

/// The third word of the buffer descriptor that a wave gets for its scratch memory.
constexpr u32 kScratchDescriptor = 0x5c7a7c40;

struct Wave {
  enum class State : u8 { running, at_barrier, asleep, ended };

  alignas(64) std::array<Lanes<u32>, kVectorRegisters> v;
  std::array<u32, kScalarRegisters> s;
  bool scc = false;
  u64 pc = 0;  ///< Of the next instruction
  State state = State::running;
  int halves = 1;      ///< Of 32 lanes
  u32 index_mode = 0;  ///< From s_set_gpr_idx_on

  std::span<std::byte> lds;
  std::vector<std::byte> scratch;          ///< Lane after lane
  std::vector<Region>* regions = nullptr;  ///< Those that this dispatch has used

  /// Written so that the compiler knows it for a multiple of 32, and vectorises loops with no remainder.
  int size() const { return halves * 32; }
  u64 all_lanes() const { return ~u64{0} >> (64 - size()); }
  u64 pair(int index) const { return s[index] | u64{s[index + 1]} << 32; }
  u64 exec() const { return pair(kExec) & all_lanes(); }

  /// A scalar register or a constant.
  u64 scalar(const Operand& operand, int bits) const;
  void set_scalar(const Operand& operand, u64 value, int bits);
  template <class T>
  T scalar(const Operand& operand) const {
    return from_bits<T>(scalar(operand, 8 * sizeof(T)));
  }

  /// A bit for each lane.
  u64 mask(const Operand& operand) const { return scalar(operand, size()); }
  void set_mask(const Operand& operand, u64 value) { set_scalar(operand, value, size()); }

  /// The lanes that the instruction writes.
  u64 written_lanes(const Instruction& instruction) const;

  /// Each lane's value of an operand, with its modifiers applied. The result may be in `buffer`.
  const u32* read(const Instruction& instruction, int index, int bits, bool is_float, Lanes<u32>& buffer) const;
  const u64* read(const Instruction& instruction, int index, int bits, bool is_float, Lanes<u64>& buffer) const;
  /// Writes the first operand, with the output modifiers applied. A scalar destination gets the first lane.
  void write(const Instruction& instruction, int bits, bool is_float, Lanes<u32>& values);
  void write(const Instruction& instruction, int bits, bool is_float, Lanes<u64>& values);
};

/// An operand as a T for each lane.
template <class T>
class Source {
 public:
  Source(const Wave& wave, const Instruction& instruction, int index)
      : values_{wave.read(instruction, index, 8 * sizeof(T), kIsFloat<T>, buffer_)} {}
  Source(const Source&) = delete;

  T operator[](int lane) const { return from_bits<T>(values_[lane]); }

 private:
  Lanes<Bits<T>> buffer_;
  const Bits<T>* values_;
};

/// Writes `value(lane)` to the instruction's destination. All lanes are computed before any is written.
template <class Value>
void write_each(Wave& wave, const Instruction& instruction, const Value& value) {
  using T = decltype(value(0));
  Lanes<Bits<T>> results;
  for (int lane = 0, size = wave.size(); lane < size; ++lane) results[lane] = to_bits(value(lane));
  wave.write(instruction, 8 * sizeof(T), kIsFloat<T>, results);
}

}  // namespace emulator
