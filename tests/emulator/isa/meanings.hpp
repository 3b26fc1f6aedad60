// The tables of what instructions mean. Most rows are a function of one lane's sources, whose C++ types say how the
// operands are read and written.
#pragma once

#include <unordered_map>
#include <utility>

#include "tests/emulator/isa/wave.hpp"

namespace emulator {

/// Keyed by the name that parser.cpp gives an instruction, which is mostly CDNA's.
using Table = std::unordered_map<std::string, Meaning>;
using Handler = void (*)(Wave&, const Instruction&);

struct Row {
  const char* names;  ///< Separated by commas. A * stands for the suffix.
  Handler handler;
};

void add(Table& table, std::string_view names, const Meaning& meaning, std::string_view suffix = "");
void add(Table& table, std::initializer_list<Row> rows, std::string_view suffix = "");

void add_control(Table& table);
void add_scalar(Table& table);
void add_integer(Table& table);
void add_floating(Table& table);
void add_comparisons(Table& table);
void add_cross_lane(Table& table);
void add_memory(Table& table);
void add_matrix(Table& table);

/// Waits, hints and cache control. Every instruction here finishes before the next begins, and there are no caches.
bool has_no_effect(std::string_view name);

namespace detail {

template <class F, class R, class A, class... Rest>
void run_lanewise(Wave& wave, const Instruction& instruction, R (F::*)(A, Rest...) const) {
  const Source<A> a{wave, instruction, 1};
  if constexpr (sizeof...(Rest) == 0) {
    write_each(wave, instruction, [&](int lane) { return F{}(a[lane]); });
  } else {
    const Source<std::tuple_element_t<0, std::tuple<Rest...>>> b{wave, instruction, 2};
    if constexpr (sizeof...(Rest) == 1) {
      write_each(wave, instruction, [&](int lane) { return F{}(a[lane], b[lane]); });
    } else {
      const Source<std::tuple_element_t<1, std::tuple<Rest...>>> c{wave, instruction, 3};
      write_each(wave, instruction, [&](int lane) { return F{}(a[lane], b[lane], c[lane]); });
    }
  }
}

}  // namespace detail

/// A vector instruction that applies F to the sources of each lane.
template <class F>
Handler lanewise(F /*function*/) {
  return [](Wave& wave, const Instruction& instruction) { detail::run_lanewise(wave, instruction, &F::operator()); };
}

// Bit operations that both the scalar and the vector unit have.

template <class T>
T reverse_bits(T value) {
  T reversed = 0;
  for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit, value >>= 1) reversed = reversed << 1 | (value & 1);
  return reversed;
}

/// Sign-extends the field if T is signed.
template <class T>
T bit_field(T value, u32 offset, u32 width) {
  constexpr u32 kBits = 8 * sizeof(T);
  value >>= offset % kBits;
  if (width == 0 || width >= kBits) return width == 0 ? 0 : value;
  return static_cast<T>(static_cast<Bits<T>>(value) << (kBits - width)) >> (kBits - width);
}

/// Counts the bits that equal the sign, or the zeros if T is unsigned. All of them count as -1.
template <class T>
i32 leading_bits(T value) {
  const Bits<T> bits = std::cmp_less(value, 0) ? ~value : value;
  return bits == 0 ? -1 : std::countl_zero(bits);
}

template <class T>
i32 trailing_zeros(T value) {
  return value == 0 ? -1 : std::countr_zero(value);
}

}  // namespace emulator
