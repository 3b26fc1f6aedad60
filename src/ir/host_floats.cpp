#include "ir/host_floats.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace reprise::ir::host {
namespace {

using Floats [[gnu::vector_size(16)]] = float;
using FloatPair [[gnu::vector_size(8)]] = float;
using DoublePair [[gnu::vector_size(16)]] = double;
constexpr std::size_t kLanes = sizeof(Floats) / sizeof(float);

template <class Vector>
Vector load(const float* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

DoublePair load_pair(const float* from) { return __builtin_convertvector(load<FloatPair>(from), DoublePair); }

template <class From, class To>
void convert_each(const From* from, To* to, std::size_t count) {
  std::transform(from, from + count, to, [](From value) { return static_cast<To>(value); });
}

#ifdef __x86_64__
constexpr std::size_t kHalfLanes = 8;

[[gnu::target("f16c")]] void convert_vectors(const Float16* from, float* to, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kHalfLanes)
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  _mm256_zeroupper();
}

[[gnu::target("f16c")]] void convert_vectors(const float* from, Float16* to, std::size_t count) {
  for (std::size_t i = 0; i < count; i += kHalfLanes) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
  _mm256_zeroupper();
}
#endif

/// To or from float16.
template <class From, class To>
void convert_halves(const From* from, To* to, std::size_t count) {
  std::size_t done = 0;
#ifdef __x86_64__
  // Every processor with AVX2 also has the F16C conversion instructions.
  if (__builtin_cpu_supports("avx2")) convert_vectors(from, to, done = count - count % kHalfLanes);
#endif
  convert_each(from + done, to + done, count - done);
}

template <class Operation>
void combine_by(std::span<float> a, const float* b, const Operation& operation) {
  std::size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
    const Floats result = operation(load<Floats>(&a[i]), load<Floats>(b + i));
    std::memcpy(&a[i], &result, sizeof result);
  }
  for (; i < a.size(); ++i) a[i] = operation(a[i], b[i]);
}

/// Uses several accumulators, to shorten the chain of dependent additions.
template <class Pair, class Single>
double add_up(std::size_t count, const Pair& pair_at, const Single& single_at) {
  DoublePair first{};
  DoublePair second{};
  std::size_t i = 0;
  for (; i + 8 <= count; i += 8) {
    first += pair_at(i) + pair_at(i + 2);
    second += pair_at(i + 4) + pair_at(i + 6);
  }
  double sum = (first[0] + first[1]) + (second[0] + second[1]);
  for (; i < count; ++i) sum += single_at(i);
  return sum;
}

}  // namespace

void read_floats(ElementType type, const std::byte* from, std::span<float> to) {
  if (type == ElementType::float32) {
    std::memcpy(to.data(), from, to.size_bytes());
  } else if (type == ElementType::bfloat16) {
    convert_each(reinterpret_cast<const BFloat16*>(from), to.data(), to.size());
  } else {
    convert_halves(reinterpret_cast<const Float16*>(from), to.data(), to.size());
  }
}

void write_floats(ElementType type, std::span<const float> from, std::byte* to) {
  if (type == ElementType::float32) {
    std::memcpy(to, from.data(), from.size_bytes());
  } else if (type == ElementType::bfloat16) {
    convert_each(from.data(), reinterpret_cast<BFloat16*>(to), from.size());
  } else {
    convert_halves(from.data(), reinterpret_cast<Float16*>(to), from.size());
  }
}

bool is_arithmetic(Function function) { return function >= Function::add && function <= Function::div; }

void combine(Function function, std::span<float> a, const float* b) {
  switch (function) {
    case Function::add: return combine_by(a, b, [](auto x, auto y) { return x + y; });
    case Function::sub: return combine_by(a, b, [](auto x, auto y) { return x - y; });
    case Function::mul:
    case Function::fused_mul: return combine_by(a, b, [](auto x, auto y) { return x * y; });
    case Function::div: return combine_by(a, b, [](auto x, auto y) { return x / y; });
    default: fail(ErrorCode::internal, "{} is not arithmetic", name_of(function));
  }
}

double sum_of(std::span<const float> values) {
  return add_up(
      values.size(), [&](std::size_t i) { return load_pair(&values[i]); },
      [&](std::size_t i) { return double{values[i]}; });
}

double sum_of_products(std::span<const float> a, const float* b) {
  return add_up(
      a.size(), [&](std::size_t i) { return load_pair(&a[i]) * load_pair(b + i); },
      [&](std::size_t i) { return double{a[i]} * b[i]; });
}

}  // namespace reprise::ir::host
