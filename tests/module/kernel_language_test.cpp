// What kernels may use beyond the basics. The checks are in the files of language/.

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"
#include "tests/module/language_files.hpp"

namespace reprise {
namespace {

struct Report {
  int checks, failed_line;
};

const Module& module_of(const std::string& file) {
  static std::map<std::string, Module> modules;
  if (!modules.contains(file)) modules.emplace(file, Module::compile(test::device(), test::language_file(file)));
  return modules.at(file);
}

template <class... T>
void expect_passes(const char* file, const char* kernel, const Geometry& geometry, const LaunchOptions& options = {},
                   const Buffer<T>&... arrays) {
  const Buffer<Report> report{test::device(), 1};
  const Stream stream{test::device()};
  Graph graph{test::device()};
  graph.fill(report, std::byte{0});
  graph.launch(options, module_of(file).kernel<Report*, T*...>(kernel), geometry, report, arrays...);
  graph.instantiate().replay(stream);
  const Report result = test::download(stream, report)[0];
  EXPECT_GT(result.checks, 0) << kernel;
  EXPECT_EQ(result.failed_line, 0) << "a check of " << kernel << " fails at that line of " << file << ".hip";
}

TEST(KernelLanguage, MaskedWaveFunctions) {
  for (const char* kernel : {"shuffles", "votes", "wave_barrier"}) expect_passes("waves", kernel, {2, 128});
}

TEST(KernelLanguage, AMaskMustCoverTheWave) {
  const char* source = "extern \"C\" __global__ void k(int* x) { *x = __shfl_sync(0xffffffff, *x, 0); }";
  if (test::device().info().wave_size == 64) {
    EXPECT_ERROR(compilation, "the mask must be a 64-bit integer", Module::compile(test::device(), source));
  } else {
    EXPECT_EQ(Module::compile(test::device(), source).functions().size(), 1);
  }
}

TEST(KernelLanguage, GroupsWithinABlock) {
  for (const char* kernel : {"blocks", "tiles", "coalesced"}) expect_passes("groups", kernel, {2, {32, 4}});
  expect_passes("groups", "short_tile", {1, 40});
}

TEST(KernelLanguage, AGridSynchronisesInACooperativeLaunch) {
  const std::uint32_t most = module_of("groups").function("whole_grid").max_cooperative_blocks(128);
  if (most == 0) GTEST_SKIP() << "the device has no cooperative launches";
  expect_passes("groups", "whole_grid", {std::min(most, 5U), {32, 4}}, {.cooperative = true},
                Buffer<unsigned>{test::device(), 1024});
}

TEST(KernelLanguage, IntrinsicsAndMaths) {
  for (const char* kernel : {"integers", "conversions", "special_functions", "clocks"})
    expect_passes("numbers", kernel, {});
}

TEST(KernelLanguage, SixteenBitFloats) {
  expect_passes("numbers", "halves", {});
  expect_passes("numbers", "bfloats", {1, 64});
}

TEST(KernelLanguage, AmdsPlainBuiltinsAndAssembly) {
  if (test::device().info().architecture.starts_with("sm_")) GTEST_SKIP() << "not for NVIDIA's chips";
  expect_passes("amd", "amd", {1, 64});
}

int result_of(const Module& module, const char* kernel, int n) {
  const Pinned<int> out{test::device(), 1};
  out[0] = 0;
  Graph graph{test::device()};
  graph.launch(module.kernel<int*, int>(kernel), {3, 64}, out, n);
  graph.instantiate().replay(Stream{test::device()}).wait();
  return out[0];
}

TEST(KernelLanguage, AnAssertionThatHoldsOrIsOffDoesNothing) {
  for (const char* kernel : {"asserts", "divides", "aborts", "leaves_itself_out"})
    EXPECT_EQ(result_of(module_of("failures"), kernel, 1), 1);
  EXPECT_EQ(result_of(module_of("failures"), "does_not_assert", 0), 1);
}

TEST(KernelLanguage, AFailedKernelIsAnErrorFromTheWait) {
  if (test::device().info().provider != Provider::cpu) GTEST_SKIP() << "a trap ends a GPU's context";
  const Module& module = module_of("failures");
  EXPECT_ERROR(driver, "failures.hip:6: the assertion `threadIdx.x != 5 || n > 0` failed",
               result_of(module, "asserts", 0));
  EXPECT_ERROR(driver, "thread (5, 0, 0)", result_of(module, "aborts", 0));
  EXPECT_ERROR(driver, "a lane is not in the mask", result_of(module, "leaves_itself_out", 0));
#if defined(__x86_64__)  // Arm's division does not trap.
  EXPECT_ERROR(driver, "division by zero", result_of(module, "divides", 0));
#endif
  // Here the executable is destroyed before the wait.
  EXPECT_ERROR(driver, "only in a cooperative launch",
               expect_passes("groups", "whole_grid", {2, {32, 4}}, {}, Buffer<unsigned>{test::device(), 1024}));
  EXPECT_EQ(result_of(module, "asserts", 1), 1);
}

TEST(KernelLanguage, AProgramsOwnNamesComeFirst) {
  const char* source = R"(
#include <hip/hip_runtime.h>
template <class U> __device__ U __shfl_sync(unsigned, U value, int) { return value + 1; }
extern "C" __global__ void k(int* out, int n) {
  const int blockDim = 4;
  *out = __shfl_sync(0u, T(n), 0) + __umul24(blockDim, 10);
})";
  EXPECT_EQ(result_of(Module::compile(test::device(), source, {.defines = {"T=short"}}), "k", 1), 42);
}

TEST(KernelLanguage, AnErrorIsTheProgramsOwn) {
  const auto message_for = [](const std::string& source) -> std::string {
    try {
      Module::compile(test::device(), source + "\n__global__ void k(int* x) { *x = oops; }");
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  };
  for (const char* source : {"__device__ int f() { return __umul24(1, 2); }", "struct hipComplex {};"}) {
    const std::string message = message_for(source);
    EXPECT_NE(message.find("oops"), std::string::npos) << message;
    // hipRTC has that type itself.
    if (test::device().info().provider == Provider::hip) continue;
    EXPECT_EQ(message.find("__umul24"), std::string::npos) << message;
    EXPECT_EQ(message.find("hipComplex"), std::string::npos) << message;
  }
}

TEST(KernelLanguage, ATemplateMayCallOneThatIsDeclaredLater) {
  if (test::device().info().provider == Provider::cuda) GTEST_SKIP() << "an extension of Clang's to C++17";
  const char* source = R"(
struct Number { int value; };
template <class T> __device__ int twice(T x) { return times<2>(x); }
template <class T> __device__ void unused(T x) { if (x) return; else never_declared<1>(x); }
template <int kFactor> __device__ int times(Number x) { return kFactor * x.value; }
__device__ bool is_no_call(int n) { return 17 < n && n > (3); }
extern "C" __global__ void k(int* out, int n) { *out = twice(Number{n}) * is_no_call(n); })";
  EXPECT_EQ(result_of(Module::compile(test::device(), source), "k", 21), 42);
}

TEST(KernelLanguage, TexturesAreRefusedByName) {
  // hipRTC has them, for the chips that do.
  if (test::device().info().provider == Provider::hip) GTEST_SKIP() << "the compiler decides";
  EXPECT_ERROR(compilation, "hipTextureObject_t, and textures and surfaces are not supported",
               Module::compile(test::device(),
                               "__global__ void k(hipTextureObject_t t, float* x) { *x = tex2D<float>(t, 0, 0); }"));
}

TEST(KernelLanguage, TooMuchStaticSharedMemoryIsRefused) {
  const char* source = R"(
extern "C" __global__ void k(int* out, int n) {
  __shared__ int values[32768];
  values[threadIdx.x * n] = n;
  __syncthreads();
  *out = values[n];
})";
  if (test::target() == "cpu") {
    EXPECT_EQ(result_of(Module::compile(test::device(), source), "k", 7), 7);
  } else {
    EXPECT_ERROR(compilation, test::device().info().provider == Provider::cpu ? "131072 bytes" : "",
                 Module::compile(test::device(), source));
  }
}

TEST(KernelLanguage, StaticAndDynamicSharedMemoryShareOneLimit) {
  if (!test::target().starts_with("cpu:gfx")) GTEST_SKIP() << "the limit of a posed AMD chip";
  const Module module = Module::compile(test::device(), R"(
__device__ __noinline__ int staged(int n) {
  __shared__ int values[8192];
  values[n] = n;
  return values[n / 2 * 2];
}
extern "C" __global__ void with(int* out) { *out = staged(*out + 2); }
extern "C" __global__ void without(int* out) {
  extern __shared__ int values[], same[];
  values[0] = 1;
  *out = same[0];
})");
  const auto launch = [&](const char* kernel, std::uint32_t bytes) {
    const Pinned<int> out{test::device(), 1};
    out[0] = 0;
    const Stream stream{test::device()};
    stream.launch(module.kernel<int*>(kernel), {1, 1, bytes}, out);
    stream.wait();
    return out[0];
  };
  EXPECT_EQ(launch("with", 32768), 2);
  EXPECT_EQ(launch("without", 65536), 1);
  EXPECT_THROW(launch("with", 32769), Error);
}

}  // namespace
}  // namespace reprise
