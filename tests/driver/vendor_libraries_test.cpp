// The hip and cuda providers against the vendors' real libraries, which need no GPU to load and to compile.

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "driver/cpu/process.hpp"
#include "driver/elf.hpp"
#include "driver/hip/libraries.hpp"
#include "driver/hip/metadata.hpp"
#include "module/code_object.hpp"
#include "module/compile.hpp"
#include "reprise/native.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::embedded {
extern const std::string_view service_kernels;
}

namespace reprise::driver {
namespace {

/// A process can load a provider only once. This runs the current test again in a child, with `settings` in its
/// environment, and returns true only in that child.
bool is_child_with(const std::vector<std::string>& settings) {
  if (std::getenv("REPRISE_TEST_CHILD") != nullptr) return true;
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const test::TemporaryFolder cache;
  std::vector<std::string> command{
      "env",          "GTEST_OUTPUT=",        "REPRISE_DEVICE=",
      "REPRISE_LOG=", "REPRISE_TEST_CHILD=1", "REPRISE_CACHE_DIR=" + cache.path().string()};
  command.insert(command.end(), settings.begin(), settings.end());
  command.push_back(std::filesystem::read_symlink("/proc/self/exe"));
  command.push_back(std::string{"--gtest_filter="} + test.test_suite_name() + "." + test.name());
  const cpu::Finished child = cpu::run_process(command);
  EXPECT_TRUE(child.succeeded && child.output.find("[  PASSED  ] 1 test") != std::string::npos) << child.output;
  return false;
}

void expect_real_compiler(const std::string& architecture, unsigned machine) {
  SCOPED_TRACE(architecture);
  const auto code = compile_code_object(architecture, embedded::service_kernels);
  EXPECT_EQ(reinterpret_cast<const Elf64_Ehdr*>(code.data())->e_machine, machine);
  EXPECT_FALSE(has_mutable_globals(code));
}

void expect_globals_seen(const std::string& architecture) {
  const auto has_globals = [&](const std::string& before, const std::string& body) {
    return has_mutable_globals(
        compile_code_object(architecture, before + R"(extern "C" __global__ void k(float* x) {)" + body + "}"));
  };
  EXPECT_TRUE(has_globals("__device__ float g;", "g += *x;"));
  EXPECT_TRUE(has_globals("__constant__ float g[4];", "*x = g[threadIdx.x];"));
  EXPECT_TRUE(has_globals("", "static float g = 1; *x = g++;"));
  EXPECT_FALSE(has_globals("#include <hip/hip_runtime.h>\n", "*x = 1;"));
  if (architecture.starts_with("sm_")) {
    EXPECT_FALSE(has_globals("", R"(printf("%f", *x);)"));
  }
  EXPECT_FALSE(
      has_globals("", "__shared__ float s[64]; s[threadIdx.x] = sinf(*x); __syncthreads(); *x = __shfl_xor(s[1], 1);"));
}

void expect_mistakes_reported(const std::string& architecture, const std::string& unknown) {
  EXPECT_ERROR(compilation, "mine.hip", compile_code_object(architecture, "\nint x = oops;", {.name = "mine.hip"}));
  EXPECT_ERROR(invalid_argument, "does not know '" + unknown, compile_code_object(unknown, ""));
}

struct Rocm {
  std::string release;
  std::string folder;
  std::string soname;
  int version;
  std::vector<std::string> architectures;
};

void PrintTo(const Rocm& rocm, std::ostream* out) { *out << rocm.release; }

std::string conda_folder() {
  const char* prefix = std::getenv("REPRISE_TEST_ROCM");
  return prefix != nullptr ? std::string{prefix} + "/lib" : "$REPRISE_TEST_ROCM";
}

class RealRocm : public ::testing::TestWithParam<Rocm> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(GetParam().folder + "/" + GetParam().soname)) {
      GTEST_SKIP() << "ROCm " << GetParam().release << " is not in " << GetParam().folder;
    }
  }
  /// Any GPU is hidden. conda's runtime needs the C++ library that lies beside it.
  static bool is_child() {
    return is_child_with({"REPRISE_HIP_PATH=" + GetParam().folder, "LD_LIBRARY_PATH=" + GetParam().folder,
                          "HIP_VISIBLE_DEVICES=-1", "CUDA_VISIBLE_DEVICES=-1"});
  }
};

TEST_P(RealRocm, EveryRequiredSymbolResolves) {
  if (!is_child()) return;
  const Library library = hip::runtime_library();
  EXPECT_EQ(library.path(), GetParam().folder + "/" + GetParam().soname);
  const Table table = hip::resolve_table(library);
  int version = 0;
  table.hipRuntimeGetVersion(&version);
  EXPECT_EQ(version / 100'000, GetParam().version);
  EXPECT_STREQ(table.hipGetErrorName(hipErrorNotReady), "hipErrorNotReady");
  const bool is_rocm6 = GetParam().version >= 600;
  EXPECT_EQ(table.hipGraphUpload != nullptr, is_rocm6);
  EXPECT_EQ(table.hipLaunchHostFunc != nullptr, is_rocm6);
  EXPECT_EQ(table.hipGraphNodeSetEnabled != nullptr, is_rocm6);
  hip::AddCallback add_callback = nullptr;
  library.resolve(add_callback, "hipStreamAddCallback", Need::required);
  void (*properties)() = nullptr;
  library.resolve(properties, hip::kProperties5.symbol, Need::required);
  library.resolve(properties, hip::kProperties6.symbol, Need::optional);
  EXPECT_EQ(properties != nullptr, is_rocm6);
  EXPECT_NE(hip::compiler().rtc.hiprtcGetCode, nullptr);
}

TEST_P(RealRocm, FindingNoGpuFallsBackWithOneLine) {
  if (!is_child()) return;
  ::testing::internal::CaptureStderr();
  EXPECT_EQ(Device::best().info().spec, "cpu");
  EXPECT_EQ(Device::best().info().spec, "cpu");
  const std::string said = ::testing::internal::GetCapturedStderr();
  EXPECT_EQ(std::ranges::count(said, '\n'), 1) << said;
  EXPECT_NE(said.find(GetParam().soname + " finds no AMD GPU"), std::string::npos) << said;
  EXPECT_ERROR(no_device, "finds no AMD GPU", Device::open("hip"));
}

TEST_P(RealRocm, CompilesForEachArchitecture) {
  if (!is_child()) return;
  for (const std::string& architecture : GetParam().architectures) expect_real_compiler(architecture, EM_AMDGPU);
  expect_mistakes_reported("gfx90a", "gfx950");
}

TEST_P(RealRocm, CopiesFillsAndParamsHaveSystemScopeOnGfx12) {
  if (std::ranges::count(GetParam().architectures, "gfx1201") == 0) GTEST_SKIP() << "this release predates gfx12";
  if (!is_child()) return;
  // RDNA 4's flat and global memory instructions have the opcode in their first word, and the scope in their second.
  constexpr std::uint32_t kFlat = 0xec, kGlobal = 0xee, kStoreB8 = 24, kStoreB128 = 29, kSystem = 3;
  const auto code = compile_code_object("gfx1201", embedded::service_kernels);
  const std::span text = Elf{code}.sections(".text").at("");
  std::vector<std::uint32_t> words(text.size() / 4);
  std::memcpy(words.data(), text.data(), text.size());
  int coherent = 0;
  std::vector<std::uint32_t> others;
  for (std::size_t at = 0; at + 2 < words.size(); ++at) {
    const std::uint32_t opcode = words[at] >> 14 & 0xff;
    if ((words[at] >> 24 != kFlat && words[at] >> 24 != kGlobal) || opcode > kStoreB128) continue;
    if ((words[at + 1] >> 18 & 3) == kSystem) {
      ++coherent;
    } else {
      others.push_back(opcode);
    }
    at += 2;
  }
  EXPECT_GE(coherent, 10);
  // What is known to be device memory: the Params' block and count of runs are stored, and a copy's length is loaded.
  const auto stores = std::ranges::count_if(others, [](std::uint32_t opcode) { return opcode >= kStoreB8; });
  EXPECT_LE(stores, 2);
  EXPECT_LE(std::ssize(others) - stores, 1);
}

TEST_P(RealRocm, CompilesFromSeveralThreads) {
  if (!is_child()) return;
  std::vector<std::future<ParameterSizes>> results;
  for (const char* type : {"char", "short", "int", "double"}) {
    results.push_back(std::async(std::launch::async, [type] {
      const CompileOptions options{.defines = {std::string{"T="} + type}};
      return hip::parameter_sizes(compile_code_object("gfx90a", R"(extern "C" __global__ void k(T) {})", options), "k");
    }));
  }
  for (std::size_t index = 0; index < results.size(); ++index) {
    EXPECT_EQ(results[index].get(), std::vector{std::size_t{1} << index});
  }
}

TEST_P(RealRocm, CompilingLeavesTheSignalStackAlone) {
  if (!is_child()) return;
  stack_t before{};
  stack_t after{};
  sigaltstack(nullptr, &before);
  compile_code_object("gfx90a", R"(extern "C" __global__ void untouched() {})");
  sigaltstack(nullptr, &after);
  EXPECT_EQ(after.ss_sp, before.ss_sp);
}

TEST_P(RealRocm, ItsCodeObjectsAreRead) {
  if (!is_child()) return;
  const auto code = compile_code_object("gfx90a:xnack-", R"(
struct Mixed { char c; double d; };
extern "C" __global__ void none() {}
extern "C" __global__ void some(int i, float* p, Mixed m) { p[gridDim.x] = i + m.d + blockDim.x; })");
  EXPECT_EQ(hip::parameter_sizes(code, "none"), std::vector<std::size_t>{});
  EXPECT_EQ(hip::parameter_sizes(code, "some"), (std::vector<std::size_t>{4, 8, 16}));
  EXPECT_EQ(hip::parameter_sizes(code, "absent"), std::nullopt);
  EXPECT_ERROR(invalid_argument, "not a code object for cpu", Module::load(Device::open("cpu"), code));
  expect_globals_seen("gfx90a");
}

INSTANTIATE_TEST_SUITE_P(
    , RealRocm,
    ::testing::Values(Rocm{"5.2.3", SYSTEM_LIBRARIES, "libamdhip64.so.5", 502, {"gfx90a", "gfx1030"}},
                      Rocm{"6.3.3",
                           conda_folder(),
                           "libamdhip64.so.6",
                           603,
                           {"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201"}}));

TEST(NoRocm, TheErrorListsWhatWasTried) {
  if (!is_child_with({"REPRISE_HIP_PATH=/no/such/folder"})) return;
  EXPECT_ERROR(no_device, "libamdhip64.so.5 or libamdhip64.so from /no/such/folder", Device::open("hip"));
  EXPECT_ERROR(no_device, "libhiprtc.so.6", compile_code_object("gfx942", ""));
}

TEST(NoHostCompiler, TheErrorSaysWhatToInstall) {
  if (!is_child_with({"REPRISE_CXX=/no/such/compiler"})) return;
  EXPECT_ERROR(no_device, "install g++", compile_code_object("cpu", ""));
}

TEST(StandIn, IsTheBestDevice) {
  if (!is_child_with({"REPRISE_HIP_PATH=" STAND_IN_6})) return;
  const DeviceInfo info = Device::best().info();
  EXPECT_EQ(info.spec, "hip:0");
  EXPECT_EQ(info.architecture, "gfx942");
  EXPECT_EQ(info.wave_size, 64);
  EXPECT_EQ(info.driver_version, "HIP 6.3.42134");
  const auto code = compile_code_object("cpu", R"(extern "C" __global__ void __launch_bounds__(64) k() {})");
  EXPECT_EQ(Module::load(Device::best(), code).function("k").max_threads_per_block(), 64);
}

TEST(StandIn, AHandledFailureDoesNotReachTheProgramsLastError) {
  if (!is_child_with({"REPRISE_HIP_PATH=" STAND_IN_6})) return;
  const Library runtime = hip::runtime_library();
  hipError_t (*last_error)() = nullptr;
  runtime.resolve(last_error, "hipGetLastError", Need::required);
  const Device device = Device::open("hip");
  const Module module = Module::compile(device, R"(extern "C" __global__ void k() {})");
  EXPECT_THROW(module.function("absent"), Error);
  EXPECT_EQ(last_error(), hipSuccess);
  EXPECT_THROW(module.global("absent"), Error);
  EXPECT_EQ(last_error(), hipSuccess);
  int pageable = 0;
  EXPECT_THROW(native::adopt_memory(device, &pageable, sizeof pageable), Error);
  EXPECT_EQ(last_error(), hipSuccess);

  // The program's own failure outlasts our calls.
  hip::resolve_table(runtime).hipSetDevice(99);
  module.function("k");
  EXPECT_EQ(last_error(), hipErrorInvalidDevice);
}

TEST(StandIn, TheRuntimeThatTheProgramHasLoadedIsPreferred) {
  if (!std::filesystem::exists(SYSTEM_LIBRARIES "/libamdhip64.so.5")) GTEST_SKIP() << "HIP 5.2.3 is not installed";
  if (!is_child_with({"REPRISE_HIP_PATH=", "LD_LIBRARY_PATH=" STAND_IN_6})) return;
  const Library own{{"libamdhip64.so.5"}, {""}};
  EXPECT_EQ(hip::runtime_library().path(), own.path());
  EXPECT_EQ(hip::compiler_library().path().back(), '5');
}

TEST(RealNvrtc, CompilesHipSourceToACubin) {
  try {
    cuda::compiler();
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  if (!is_child_with({})) return;
  expect_real_compiler("sm_80", EM_CUDA);
  expect_real_compiler("sm_90", EM_CUDA);
  expect_globals_seen("sm_90");
  expect_mistakes_reported("sm_90", "sm_19");
}

}  // namespace
}  // namespace reprise::driver
