// Conformance: the device's matrix instruction has the lane layout that its maker documents. On a GPU this checks the
// tables below against the silicon, and on a posed device it checks the emulation against the tables.

#include <bit>
#include <cstdint>
#include <functional>

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"(
#if defined(MMA)
#define TEXT(x) #x
#define PTX(type) "mma.sync.aligned.m16n8k16.row.col.f32." TEXT(type) "." TEXT(type) ".f32"
extern "C" __global__ void product(const unsigned* a, const unsigned* b, float* c) {
  a += 4 * threadIdx.x, b += 2 * threadIdx.x, c += 4 * threadIdx.x;
#if defined(__REPRISE_CPU__)
  EMULATED(c, a, b);
#else
  asm(PTX(MMA) " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
#endif
}
#else
using Operand = ELEMENT __attribute__((vector_size(2 * OPERANDS)));
using Sums = float __attribute__((vector_size(4 * SUMS)));
extern "C" __global__ void product(const Operand* all_a, const Operand* all_b, Sums* all_c) {
  const Operand a = all_a[threadIdx.x], b = all_b[threadIdx.x];
  const Sums c = all_c[threadIdx.x];
  all_c[threadIdx.x] = CALL;
}
#endif
)";

struct Slot {
  int lane, element;
};

struct Unit {
  bool is_bf16 = false;
  int columns = 16;
  int copies = 1;  ///< Of each operand, 16 lanes apart.
  std::vector<std::string> defines;
  std::function<Slot(int row, int k)> a;
  std::function<Slot(int column, int k)> b;
  std::function<Slot(int row, int column)> c;
};

void PrintTo(const Unit& unit, std::ostream* out) { *out << (unit.is_bf16 ? "bf16" : "f16"); }

std::optional<Unit> unit_of(const std::string& chip, bool is_bf16) {
  const std::string type = is_bf16 ? "bf16" : "f16";
  Unit unit{.is_bf16 = is_bf16, .defines = {is_bf16 ? "ELEMENT=short" : "ELEMENT=_Float16"}};
  const auto define = [&](std::initializer_list<std::string> more) { unit.defines.insert(unit.defines.end(), more); };
  const std::string wmma = "CALL=__builtin_amdgcn_wmma_f32_16x16x16_" + type + "_w32";
  if (chip == "gfx90a" || chip == "gfx942" || chip == "gfx950") {
    define({"OPERANDS=4", "SUMS=4",
            "CALL=__builtin_amdgcn_mfma_f32_16x16x16" + (is_bf16 ? type + "_1k" : type) + "(a, b, c, 0, 0, 0)"});
    unit.a = unit.b = [](int i, int k) { return Slot{i + 16 * (k / 4), k % 4}; };
    unit.c = [](int i, int j) { return Slot{j + 16 * (i / 4), i % 4}; };
  } else if (chip.starts_with("gfx11")) {
    define({"OPERANDS=16", "SUMS=8", wmma + "(a, b, c)"});
    unit.copies = 2;
    unit.a = unit.b = [](int i, int k) { return Slot{i, k}; };
    unit.c = [](int i, int j) { return Slot{j + 16 * (i % 2), i / 2}; };
  } else if (chip.starts_with("gfx120")) {
    define({"OPERANDS=8", "SUMS=8", wmma + "_gfx12(a, b, c)"});
    unit.a = unit.b = [](int i, int k) { return Slot{i + 16 * (k / 4 % 2), 4 * (k / 8) + k % 4}; };
    unit.c = [](int i, int j) { return Slot{j + 16 * (i / 8), i % 8}; };
  } else if (chip.starts_with("sm_") && std::stoi(chip.substr(3)) >= 80) {
    define({"MMA=" + type, "EMULATED=__reprise_mma_m16n8k16_" + type});
    unit.columns = 8;
    unit.a = [](int i, int k) { return Slot{i % 8 * 4 + k % 8 / 2, k / 8 * 4 + i / 8 * 2 + k % 2}; };
    unit.b = [](int j, int k) { return Slot{j * 4 + k % 8 / 2, k / 8 * 2 + k % 2}; };
    unit.c = [](int i, int j) { return Slot{i % 8 * 4 + j / 2, i / 8 * 2 + j % 2}; };
  } else {
    return {};
  }
  return unit;
}

std::vector<Unit> units_of_device() {
  std::vector<Unit> units;
  for (const bool is_bf16 : {false, true}) {
    if (auto unit = unit_of(test::device().info().architecture, is_bf16)) units.push_back(*unit);
  }
  return units;
}

/// For a small integer other than zero.
std::uint16_t bits_of(int value, bool is_bf16) {
  const auto word = std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return is_bf16 ? word >> 16 : (word >> 16 & 0x8000) | ((word & 0x7fff'ffff) - (112 << 23)) >> 13;
}

int a_at(int row, int k) { return (row * 7 + k * k * 3 + row * k) % 23 + 1; }
int b_at(int column, int k) { return -((column * 5 + k * 11 + column * column * k) % 19) - 1; }

using MatrixInstruction = ::testing::TestWithParam<Unit>;

TEST_P(MatrixInstruction, MultipliesInTheDocumentedLayout) {
  const Unit& unit = GetParam();
  const int wave = test::device().info().wave_size;
  const Pinned<std::uint16_t> a(test::device(), 256 * unit.copies);
  const Pinned<std::uint16_t> b(test::device(), 16 * unit.columns * unit.copies);
  const Pinned<float> c(test::device(), 16 * unit.columns);
  const auto at = [&](const auto& array, Slot slot, int copy = 0) -> auto& {
    return array[(slot.lane + 16 * copy) * (array.size() / wave) + slot.element];
  };
  for (int i = 0; i < 16; ++i) {
    for (int k = 0; k < 16; ++k) {
      for (int copy = 0; copy < unit.copies; ++copy) {
        at(a, unit.a(i, k), copy) = bits_of(a_at(i, k), unit.is_bf16);
        if (i < unit.columns) at(b, unit.b(i, k), copy) = bits_of(b_at(i, k), unit.is_bf16);
      }
      if (k < unit.columns) at(c, unit.c(i, k)) = static_cast<float>(16 * i + k);
    }
  }

  const Module module = Module::compile(test::device(), kSource, {.defines = unit.defines});
  Graph graph{test::device()};
  graph.launch(module.kernel<const void*, const void*, void*>("product"), {1, static_cast<unsigned>(wave)}, a, b, c);
  graph.instantiate().replay(Stream{test::device()}).wait();

  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < unit.columns; ++j) {
      int expected = 16 * i + j;
      for (int k = 0; k < 16; ++k) expected += a_at(i, k) * b_at(j, k);
      ASSERT_EQ(at(c, unit.c(i, j)), expected) << "row " << i << ", column " << j;
    }
  }
}

constexpr const char* kFloatSource = R"(
using Sums = float __attribute__((vector_size(16)));
using Pair = float __attribute__((vector_size(8)));
extern "C" __global__ void product(const OPERAND* a, const OPERAND* b, Sums* c) {
  c[threadIdx.x] = BUILTIN(a[threadIdx.x], b[threadIdx.x], c[threadIdx.x], 0, 0, 0);
}
)";

/// The parameter is how many consecutive k a lane holds: 1 for exact float32, and 2 for XF32.
using FloatMfma = ::testing::TestWithParam<int>;

std::vector<int> float_mfmas_of_device() {
  const std::string& chip = test::device().info().architecture;
  if (chip == "gfx942") return {1, 2};
  return chip == "gfx90a" || chip == "gfx950" ? std::vector{1} : std::vector<int>{};
}

TEST_P(FloatMfma, MultipliesInTheDocumentedLayout) {
  const int length = GetParam();
  const Pinned<float> a(test::device(), std::size_t{64} * length);
  const Pinned<float> b(test::device(), std::size_t{64} * length);
  const Pinned<float> c(test::device(), 256);
  const auto sum_at = [&](int i, int j) -> float& { return c[(j + 16 * (i / 4)) * 4 + i % 4]; };
  for (int i = 0; i < 16; ++i) {
    for (int k = 0; k < 4 * length; ++k) {
      const int place = (i + 16 * (k / length)) * length + k % length;
      a[place] = static_cast<float>(a_at(i, k));
      b[place] = static_cast<float>(b_at(i, k));
    }
    for (int j = 0; j < 16; ++j) sum_at(i, j) = static_cast<float>(16 * i + j);
  }

  const std::string builtin = "BUILTIN=__builtin_amdgcn_mfma_f32_16x16x";
  const Module module = Module::compile(
      test::device(), kFloatSource,
      {.defines = {length == 1 ? "OPERAND=float" : "OPERAND=Pair", builtin + (length == 1 ? "4f32" : "8_xf32")}});
  Graph graph{test::device()};
  graph.launch(module.kernel<const void*, const void*, void*>("product"), {1, 64}, a, b, c);
  graph.instantiate().replay(Stream{test::device()}).wait();

  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 16; ++j) {
      int expected = 16 * i + j;
      for (int k = 0; k < 4 * length; ++k) expected += a_at(i, k) * b_at(j, k);
      ASSERT_EQ(sum_at(i, j), expected) << "row " << i << ", column " << j;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(OfTheDevice, FloatMfma, ::testing::ValuesIn(float_mfmas_of_device()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(FloatMfma);
INSTANTIATE_TEST_SUITE_P(OfTheDevice, MatrixInstruction, ::testing::ValuesIn(units_of_device()));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(MatrixInstruction);

}  // namespace
}  // namespace reprise
