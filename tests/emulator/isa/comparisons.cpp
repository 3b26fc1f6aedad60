// Comparisons. A predicate is the set of outcomes for which it holds.

#include <cmath>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

using In = const Instruction&;

enum Outcome : u8 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

/// The position of each name is its set of outcomes.
constexpr std::string_view kPredicates[] = {"f", "lt",  "eq",  "le",  "gt",  "lg",  "ge",  "o",
                                            "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};

template <class T>
u32 outcome(T a, T b) {
  return a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered;
}

/// The bit that v_cmp_class tests: two kinds of NaN, then from -infinity up to +infinity.
template <class T>
int class_of(T value) {
  constexpr int kBits = 8 * sizeof(T), kMantissa = kBits == 16 ? 10 : kBits == 32 ? 23 : 52;
  constexpr u64 kSign = u64{1} << (kBits - 1), kSmallestNormal = u64{1} << kMantissa,
                kInfinity = kSign - kSmallestNormal;
  const u64 magnitude = to_bits(value) & ~kSign;
  if (magnitude > kInfinity) return has(magnitude, kMantissa - 1);
  const int rank = (magnitude > 0) + (magnitude >= kSmallestNormal) + (magnitude == kInfinity);
  return (to_bits(value) & kSign) != 0 ? 5 - rank : 6 + rank;
}

/// Adds v_cmp_NAME, and v_cmpx_NAME, which also sets the execution mask.
template <class A, class B, class Test>
void add_vector(Table& table, const std::string& name, Test test) {
  for (const bool sets_exec : {false, true}) {
    add(
        table, sets_exec ? "v_cmpx_*" : "v_cmp_*",
        [=](Wave& wave, In in) {
          const Source<A> a{wave, in, 1};
          const Source<B> b{wave, in, 2};
          u64 mask = 0;
          for (int lane = 0, size = wave.size(); lane < size; ++lane)
            mask |= static_cast<u64>(test(a[lane], b[lane])) << lane;
          mask &= wave.written_lanes(in);
          wave.set_mask(in.operands[0], mask);
          if (sets_exec) wave.set_mask({.kind = Operand::scalar, .index = kExec}, mask);
        },
        name);
  }
}

template <class T>
void add_type(Table& table, std::string_view type) {
  for (u32 outcomes = 0; outcomes < (kIsFloat<T> ? 16 : 7); ++outcomes) {
    const auto test = [=](T a, T b) { return (outcome(a, b) & outcomes) != 0; };
    const std::string name = fmt::format("{}_{}", kPredicates[outcomes], type);
    const bool is_ne = !kIsFloat<T> && outcomes == (kLess | kGreater);
    add_vector<T, T>(table, is_ne ? fmt::format("ne_{}", type) : name, test);
    add(
        table, "s_cmp_*",
        [=](Wave& wave, In in) { wave.scc = test(wave.scalar<T>(in.operands[0]), wave.scalar<T>(in.operands[1])); },
        name);
    if constexpr (std::is_integral_v<T> && sizeof(T) == 4) {
      using Short = std::conditional_t<std::is_signed_v<T>, i16, u16>;
      add(
          table, "s_cmpk_*",
          [=](Wave& wave, In in) { wave.scc = test(wave.scalar<T>(in.operands[0]), static_cast<Short>(in.immediate)); },
          name);
    }
  }
  if constexpr (kIsFloat<T>) {
    add_vector<T, u32>(table, fmt::format("class_{}", type),
                       [](T a, u32 classes) { return has(classes, class_of(a)); });
  }
}

template <class T, bool kExpected>
void test_bit(Wave& wave, In in) {
  wave.scc = has(wave.scalar<T>(in.operands[0]), wave.scalar<u32>(in.operands[1]) % (8 * sizeof(T))) == kExpected;
}

}  // namespace

void add_comparisons(Table& table) {
  add_type<u16>(table, "u16");
  add_type<i16>(table, "i16");
  add_type<f16>(table, "f16");
  add_type<u32>(table, "u32");
  add_type<i32>(table, "i32");
  add_type<f32>(table, "f32");
  add_type<u64>(table, "u64");
  add_type<i64>(table, "i64");
  add_type<f64>(table, "f64");
  add(table, {
                 {"s_bitcmp0_b32", test_bit<u32, false>},
                 {"s_bitcmp1_b32", test_bit<u32, true>},
                 {"s_bitcmp0_b64", test_bit<u64, false>},
                 {"s_bitcmp1_b64", test_bit<u64, true>},
             });
}

}  // namespace emulator
