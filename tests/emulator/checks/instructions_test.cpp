// The instructions' meanings. Arithmetic is compared with the host's, and moves between lanes with their definitions.

#include <fmt/format.h>

#include "tests/emulator/checks/fixture.hpp"

namespace reprise::test {
namespace {

/// Each thread's result of each expression must have the same bits on the emulator as on the host.
void expect_as_on_host(const std::vector<std::string>& expressions) {
  std::string source = R"(
using u32 = unsigned; using u64 = unsigned long long; using i64 = long long; using f16 = _Float16;
template <class T> __device__ u64 bits(T value) {
  u64 all = 0;
  __builtin_memcpy(&all, &value, sizeof value);
  return value == value ? all : 1234;
}
extern "C" __global__ void evaluate(u64* out) {
  const u32 t = threadIdx.x;
  const u64 x = (t + 1) * 0x9e3779b97f4a7c15 >> t % 61, y = (t + 77) * 0xc2b2ae3d27d4eb4f >> t % 53 | 1;
  const u32 a = x, b = y;
  const int i = a, j = b;
  const float f = i * 0x1p-20f, g = j * 0x1p-24f;
  const double d = i64(x) * 0x1p-40, e = i64(y) * 0x1p-45;
  const f16 h = f16(f), k = f16(g);
)";
  constexpr unsigned kThreads = 256;
  for (std::size_t at = 0; at < expressions.size(); ++at) {
    source += fmt::format("out[{} + t] = bits({});\n", at * kThreads, expressions[at]);
  }
  const auto results_on = [&](const Device& on) {
    const Buffer<std::uint64_t> out{on, kThreads * expressions.size()};
    Graph graph{on};
    graph.launch(Module::compile(on, source + '}').kernel<void*>("evaluate"), {1, kThreads}, out);
    const Stream stream{on};
    graph.instantiate().replay(stream).wait();
    return download(stream, out);
  };
  const auto emulated = results_on(device());
  const auto host = results_on(Device::open("cpu"));
  for (std::size_t at = 0; at < host.size(); ++at) {
    ASSERT_EQ(emulated[at], host[at]) << expressions[at / kThreads] << " in thread " << at % kThreads;
  }
}

TEST(Instructions, IntegersAgreeWithTheHost) {
  expect_as_on_host({"x + y",
                     "x - y",
                     "x * y",
                     "x / y",
                     "x % y",
                     "i64(x) / i64(y)",
                     "i64(x) >> b % 64",
                     "x << b % 64",
                     "a / b",
                     "i / j",
                     "i % j",
                     "i64(i) * j",
                     "a << b % 32 | a >> -b % 32",
                     "i < j ? i : j",
                     "a > b ? a - b : 0",
                     "__builtin_popcountll(x)",
                     "__builtin_clzll(y)",
                     "__builtin_ctzll(x | 1ull << 63)",
                     "__builtin_bswap32(a)",
                     "short(short(a) * short(b))",
                     "short(a) >> b % 16",
                     "(signed char)(a >> 8) * j % 1000",
                     "(unsigned short)(a) / (unsigned short)(b)",
                     "i64(x) < i64(y)",
                     "(a & b) | (~a & t)"});
}

TEST(Instructions, FloatsAgreeWithTheHost) {
  expect_as_on_host({"f * g",         "f / g",         "fmaf(f, g, f)",  "sqrtf(f)",   "floorf(f)", "rintf(f)",
                     "fminf(f, -g)",  "f * 0x1p-140f", "int(f)",         "i64(f)",     "float(x)",  "float(i64(y))",
                     "d * e",         "d / e",         "fma(d, e, d)",   "sqrt(d)",    "trunc(d)",  "float(d)",
                     "i64(d)",        "double(x)",     "f16(h * k)",     "f16(h - k)", "float(h)",  "h < k",
                     "fabsf(f) >= g", "fmodf(f, g)",   "copysignf(f, g)"});
}

/// Lanes start as 100 + their number. `expected(lane)` is the lane that each reads, or -1 if it keeps the value 7.
template <class Expected>
void expect_lanes(const std::string& expression, const Expected& expected) {
  const int wave = device().info().wave_size;
  const auto lanes = run(wave, "const int x = 100 + t; out[t] = " + expression + ';', {1, static_cast<unsigned>(wave)});
  for (int lane = 0; lane < wave; ++lane) {
    ASSERT_EQ(lanes[lane], expected(lane) < 0 ? 7 : 100 + expected(lane)) << expression << " in lane " << lane;
  }
}

std::string dpp(int control, int rows = 15, int banks = 15) {
  return fmt::format("__builtin_amdgcn_update_dpp(7, x, {}, {}, {}, false)", control, rows, banks);
}

TEST(Instructions, DppAndSwizzlesReadTheLanesThatTheyName) {
  expect_lanes(dpp(0b00'01'10'11), [](int lane) { return lane ^ 3; });
  expect_lanes(dpp(0x103), [](int lane) { return lane % 16 < 13 ? lane + 3 : -1; });
  expect_lanes(dpp(0x112), [](int lane) { return lane % 16 >= 2 ? lane - 2 : -1; });
  expect_lanes(dpp(0x121), [](int lane) { return lane % 16 == 0 ? lane + 15 : lane - 1; });
  expect_lanes(dpp(0x140, 0b1110, 0b0111),
               [](int lane) { return lane < 16 || lane % 16 >= 12 ? -1 : lane / 16 * 16 + 15 - lane % 16; });
  expect_lanes("__builtin_amdgcn_ds_swizzle(x, 0x401f)", [](int lane) { return lane ^ 16; });
  if (is_cdna()) {
    expect_lanes(dpp(0x142, 0b1010), [](int lane) { return lane / 16 % 2 == 1 ? lane / 16 * 16 - 1 : -1; });
    expect_lanes(dpp(0x143, 0b1100), [](int lane) { return lane >= 32 ? 31 : -1; });
  } else {
    expect_lanes("__builtin_amdgcn_permlanex16(7, x, 0x76543210, 0xfedcba98, false, false)",
                 [](int lane) { return lane ^ 16; });
  }
}

TEST(Instructions, Float32MfmaMultipliesInTheDocumentedLayout) {
  if (!is_cdna()) GTEST_SKIP() << "only CDNA has MFMA";
  // A[i][k] = i + 100 k is in lane i + 16 k, and B[k][j] = j + 1 + k in lane j + 16 k.
  const auto sums = run(256, R"(
using Floats = float __attribute__((vector_size(16)));
const Floats d = __builtin_amdgcn_mfma_f32_16x16x4f32(t % 16 + t / 16 * 100, t % 16 + 1 + t / 16, Floats{}, 0, 0, 0);
for (int r = 0; r < 4; ++r) out[(t / 16 * 4 + r) * 16 + t % 16] = d[r];)",
                        {1, 64});
  for (unsigned at = 0; at < 256; ++at) {
    unsigned expected = 0;
    for (unsigned k = 0; k < 4; ++k) expected += (at / 16 + 100 * k) * (at % 16 + 1 + k);
    ASSERT_EQ(sums[at], expected) << at;
  }
}

TEST(Instructions, CallsAndIndexedArraysKeepEachLanesOwnValues) {
  const auto results = run(100, R"(
struct Sum { __device__ __attribute__((noinline)) static unsigned of(const unsigned* values, unsigned count) {
  unsigned sum = 0;
  for (unsigned i = 0; i < count; ++i) sum += values[i];
  return sum;
} };
unsigned own[40];
for (unsigned i = 0; i < 40; ++i) own[i] = t + i;
using Sixteen = unsigned __attribute__((vector_size(64)));
Sixteen registers = Sixteen{} + t;
registers[n] = 1000;
out[t] = Sum::of(own, t % 40) + registers[t % 16];)",
                           {1, 100}, 5);
  for (unsigned t = 0; t < 100; ++t) {
    const unsigned count = t % 40;
    ASSERT_EQ(results[t], count * t + count * (count - 1) / 2 + (t % 16 == 5 ? 1000 : t)) << t;
  }
}

}  // namespace
}  // namespace reprise::test
