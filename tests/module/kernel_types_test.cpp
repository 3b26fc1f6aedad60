// A Kernel's parameter types against those that the code or its source shows.

#include <complex>
#include <cstdint>

#include "module/code_object.hpp"
#include "module/compile.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"(
#include <cstdint>
#include <hip/hip_fp16.h>
#include "header.h"
typedef float real;
using Input = const real*;
#define INDEX unsigned long long
struct Field { double* at; int count; };
enum Mode { kFirst };
// extern "C" __global__ void scale(int* x, int by);
extern "C" __global__ void __launch_bounds__(64) scale(float* __restrict__ x, const float by /* , int */) { *x *= by; }
extern "C" __global__ void aliases(Input in, real out[], INDEX n, int64_t m) { out[n] = in[m]; }
extern "C" __global__ void classes(Field* f, const __half* h, float4* v, Mode mode, char c) {}
extern "C" __global__ void table(float* const* rows, const float** columns) {}
extern "C" __global__ void shadows(int real, int* const Input) {}
#if 0
extern "C" __global__ void either(int* x) {}
#else
extern "C" __global__ void either(float* x) {}
#endif
__global__ void mangled(float* x, unsigned n) {}
template <class T> struct Traits { using Source = const T; };
template <class T, int N> __global__ void generic(typename Traits<T>::Source* in, T* out) {}
)";

const CompileOptions kOptions{.headers = {{"header.h", R"(extern "C" __global__ void included(short* x) {})"}},
                              .instances = {"generic<float, 2>"}};

struct Field {
  double* at;
  int count;
};

class KernelTypes : public ::testing::Test {
 protected:
  const Module module = Module::compile(test::device(), kSource, kOptions);
};

TEST_F(KernelTypes, WrongOnesOfTheRightSizeAreRefused) {
  EXPECT_ERROR(invalid_argument, "argument 2 of kernel 'scale' is a floating-point number, not an integer",
               module.kernel<float*, int>("scale"));
  EXPECT_ERROR(invalid_argument, "points at a floating-point number of 32 bits, not a floating-point number of 64",
               module.kernel<double*, float>("scale"));
  EXPECT_ERROR(invalid_argument, "is a pointer, not an integer", module.kernel<std::int64_t, float>("scale"));
  EXPECT_ERROR(invalid_argument, "argument 1", module.kernel<const int*, float*, std::size_t, std::int64_t>("aliases"));
  EXPECT_ERROR(invalid_argument, "argument 3", module.kernel<const float*, float*, double, std::int64_t>("aliases"));
  EXPECT_ERROR(invalid_argument, "argument 2", module.kernel<Field*, const float*, float*, int, char>("classes"));
  EXPECT_ERROR(invalid_argument, "points at a pointer", module.kernel<float*, const float**>("table"));
  EXPECT_ERROR(invalid_argument, "argument 1", module.kernel<int*>("included"));
  EXPECT_ERROR(invalid_argument, "an unsigned integer, not a signed", module.kernel<float*, int>("mangled"));
  EXPECT_ERROR(invalid_argument, "argument 2", module.kernel<const float*, int*>("generic<float, 2>"));
}

TEST_F(KernelTypes, AFalseConstIsRefused) {
  EXPECT_ERROR(invalid_argument, "may write", module.kernel<const float*, float>("scale"));
  EXPECT_ERROR(invalid_argument, "may write", module.kernel<const void*, float>("scale"));
  EXPECT_ERROR(invalid_argument, "may write", module.kernel<const float*, unsigned>("mangled"));
  EXPECT_ERROR(invalid_argument, "may write", module.kernel<float* const*, const float* const*>("table"));
  EXPECT_ERROR(invalid_argument, "may write", module.kernel<const Field*, const void*, void*, int, char>("classes"));
  EXPECT_ERROR(invalid_argument, "may write",
               module.kernel<const float*, const float*, std::size_t, std::int64_t>("aliases"));
}

TEST_F(KernelTypes, OtherSpellingsOfTheSameAreAccepted) {
  enum class Mode { first };
  EXPECT_NO_THROW((module.kernel<void*, float>("scale")));
  EXPECT_NO_THROW((module.kernel<std::complex<float>*, float>("scale")));
  EXPECT_NO_THROW((module.kernel<const float*, float*, std::size_t, long>("aliases")));
  EXPECT_NO_THROW((module.kernel<float*, float*, unsigned long long, long long>("aliases")));
  EXPECT_NO_THROW((module.kernel<Field*, const std::uint16_t*, float*, Mode, std::uint8_t>("classes")));
  EXPECT_NO_THROW((module.kernel<float* const*, const float**>("table")));
  EXPECT_NO_THROW((module.kernel<int, int*>("shadows")));
  EXPECT_NO_THROW((module.kernel<float*>("either")));
  EXPECT_NO_THROW((module.kernel<const float*, float*>("generic<float, 2>")));
}

TEST_F(KernelTypes, LoadedCodeIsCheckedByItsSymbols) {
  const Module loaded = Module::load(test::device(), compile_code_object(test::target(), kSource, kOptions));
  EXPECT_ERROR(invalid_argument, "not a floating-point number", loaded.kernel<float*, float>("mangled"));
  EXPECT_ERROR(invalid_argument, "may write", loaded.kernel<const float*, unsigned>("mangled"));
  EXPECT_NO_THROW((loaded.kernel<const float*, float*>("generic<float, 2>")));
}

TEST(KernelTypesInPtx, TellFloatsFromIntegers) {
  using Kind = detail::ValueType::Kind;
  constexpr std::string_view kPtx =
      ".version 7.0 .target sm_80 .entry k(.param .u64 a, .param .f32 b, .param .u32 c, .param .align 4 .b8 d[8]) {}";
  const TypeTable table = types_in_code(std::as_bytes(std::span{kPtx}));
  EXPECT_EQ(table.at("k"), (ParameterTypes{{}, {{Kind::floating, 4}}, {{Kind::integer, 4}}, {}}));
}

}  // namespace
}  // namespace reprise
