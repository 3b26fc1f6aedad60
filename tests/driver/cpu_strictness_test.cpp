// The cpu provider turns mistakes that a GPU may forgive into failures.

#include <cmath>

#include "module/compile.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"(
extern "C" __global__ void put(int* to, int value) { *to = value; }
extern "C" __global__ void no_barrier(int* out) {
  extern __shared__ int cells[];
  cells[threadIdx.x] = 1;
  out[threadIdx.x] = cells[blockDim.x - 1 - threadIdx.x];
}
extern "C" __global__ void early_exit(int* out) {
  if (threadIdx.x % 2 == 1) return;
  __syncthreads();
  out[threadIdx.x] = __shfl_xor(threadIdx.x, 2);
  out[threadIdx.x + 1] = __shfl_xor(threadIdx.x, 1);
}
extern "C" __global__ void wmma(int* out, int skew) {
  using Operand = _Float16 __attribute__((vector_size(32)));
  using Sums = float __attribute__((vector_size(32)));
  const Operand a = Operand{} + static_cast<_Float16>(1 + skew * (threadIdx.x / 16));
  *out = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a, a, Sums{})[0];
}
)";

class CpuProvider : public ::testing::Test {
 protected:
  template <class... Values>
  void run(const char* name, const Geometry& geometry, const Values&... values) {
    Graph graph{device};
    graph.launch(module.kernel<int*, Values...>(name), geometry, out, values...);
    graph.instantiate().replay(stream).wait();
  }

  const Device device = Device::open("cpu:gfx1151");
  const Stream stream{device};
  const Module module = Module::compile(device, kSource);
  const Pinned<int> out{device, 64};
};

TEST_F(CpuProvider, PosesWithEachChipsLimits) {
  for (const auto& [chip, wave, shared] : {std::tuple{"gfx942", 64, 64},
                                           {"gfx1030", 32, 64},
                                           {"gfx1151", 32, 64},
                                           {"gfx1201", 32, 64},
                                           {"sm_90", 32, 48}}) {
    const DeviceInfo info = Device::open(std::string{"cpu:"} + chip).info();
    EXPECT_EQ(info.architecture, chip);
    EXPECT_EQ(info.wave_size, wave);
    EXPECT_EQ(info.shared_memory_per_block, shared * 1024);
  }
}

TEST_F(CpuProvider, FreshMemoryIsPoisoned) {
  for (const float value : test::download(stream, Buffer<float>{device, 100})) ASSERT_TRUE(std::isnan(value));
}

TEST_F(CpuProvider, RefusesAPageablePointer) {
  int pageable = 0;
  Graph graph{device};
  graph.launch(module.kernel<int*, int>("put"), {}, &pageable, 1);
  EXPECT_ERROR(invalid_argument, "device or pinned memory", graph.instantiate());
}

TEST_F(CpuProvider, RefusesAPointerThatWasFreedSinceInstantiation) {
  Buffer<int> buffer{device, 1};
  Graph graph{device};
  graph.launch(module.kernel<int*, int>("put"), {}, static_cast<int*>(buffer.device_address()), 1);
  Executable executable = graph.instantiate();
  executable.replay(stream).wait();
  buffer = {};
  EXPECT_ERROR(invalid_argument, "hipGraphLaunch", executable.replay(stream));
  EXPECT_ERROR(invalid_argument, "hipModuleLaunchKernel", executable.launch(stream));
}

TEST_F(CpuProvider, RefusesTheNullStreamAndACopyPastTheEnd) {
  const driver::Table& hip = detail::state_of(device).hip;
  EXPECT_EQ(hip.hipMemsetAsync(out.data(), 0, 4, nullptr), driver::hipErrorInvalidHandle);
  EXPECT_EQ(hip.hipMemcpyAsync(&out[60], out.data(), 20, driver::hipMemcpyDefault, detail::handle_of(stream)),
            driver::hipErrorInvalidValue);
}

TEST_F(CpuProvider, KeepsDevicesApartButCopiesBetweenThem) {
  const Device plain = Device::open("cpu");
  const Stream foreign_stream{plain};
  const Buffer<int> foreign{plain, 1};
  const driver::Table& hip = detail::state_of(device).hip;
  const Function put = module.function("put");
  const auto launch = [&](void* to, const Stream& on) {
    int value = 7;
    void* arguments[] = {&to, &value};
    return hip.hipModuleLaunchKernel(detail::state_of(put).handle, 1, 1, 1, 1, 1, 1, 0, detail::handle_of(on),
                                     arguments, nullptr);
  };
  EXPECT_EQ(launch(foreign.device_address(), stream), driver::hipErrorInvalidDevicePointer);
  EXPECT_EQ(launch(out.data(), foreign_stream), driver::hipErrorInvalidHandle);

  const Buffer<int> own{device, 1};
  ASSERT_EQ(launch(own.device_address(), stream), driver::hipSuccess);
  ASSERT_EQ(hip.hipMemcpyAsync(foreign.device_address(), own.device_address(), 4, driver::hipMemcpyDefault,
                               detail::handle_of(stream)),
            driver::hipSuccess);
  stream.wait();
  EXPECT_EQ(test::download(foreign_stream, foreign), std::vector{7});
}

TEST_F(CpuProvider, RefusesACallFromAHostFunction) {
  const auto allocate = [](void* status) {
    void* memory = nullptr;
    *static_cast<int*>(status) = driver::cpu::driver().hip.hipMalloc(&memory, 4);
  };
  ASSERT_EQ(detail::state_of(device).hip.hipLaunchHostFunc(detail::handle_of(stream), allocate, out.data()),
            driver::hipSuccess);
  stream.wait();
  EXPECT_EQ(out[0], driver::hipErrorNotSupported);
}

TEST_F(CpuProvider, HoldsACaptureToTheRules) {
  using namespace driver;
  const Table& hip = detail::state_of(device).hip;
  const Stream other{device};
  hipStream_t origin = detail::handle_of(stream);
  hipStream_t side = detail::handle_of(other);
  const auto event = detail::make_event(device);
  const auto ending_after = [&](const std::function<void()>& work) {
    EXPECT_EQ(hip.hipStreamBeginCapture(origin, hipStreamCaptureModeThreadLocal), hipSuccess);
    work();
    hipGraph_t graph = nullptr;
    const hipError_t status = hip.hipStreamEndCapture(origin, &graph);
    if (graph != nullptr) hip.hipGraphDestroy(graph);
    return status;
  };
  const auto fork = [&] {
    hip.hipEventRecord(event.get(), origin);
    hip.hipStreamWaitEvent(side, event.get(), 0);
    hip.hipMemsetAsync(out.data(), 0, 4, side);
  };
  EXPECT_EQ(ending_after(fork), hipErrorStreamCaptureUnjoined);

  const auto release = [&] { hip.hipFree(nullptr); };
  EXPECT_EQ(ending_after(release), hipErrorStreamCaptureInvalidated);
  hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
  hip.hipThreadExchangeStreamCaptureMode(&mode);
  EXPECT_EQ(ending_after(release), hipSuccess);
  hip.hipThreadExchangeStreamCaptureMode(&mode);

  hip.hipEventRecord(event.get(), side);
  EXPECT_EQ(ending_after([&] { hip.hipStreamWaitEvent(origin, event.get(), 0); }), hipErrorStreamCaptureInvalidated);
}

TEST_F(CpuProvider, AMissingBarrierReadsPoison) {
  run("no_barrier", {1, 64, 256});
  EXPECT_EQ(out[0], -1);
}

TEST_F(CpuProvider, ThreadsThatReturnedAreNotWaitedForAndReadAsPoison) {
  run("early_exit", {1, 64});
  for (int t = 0; t < 64; ++t) ASSERT_EQ(out[t], t % 2 == 0 ? t ^ 2 : -1);
}

TEST_F(CpuProvider, AMissingEdgeChangesTheResult) {
  const Device plain = Device::open("cpu");
  const auto put =
      Module::compile(plain, R"(extern "C" __global__ void put(int* to, int x) { *to = x; })").function("put");
  const Pinned<int> cell{plain, 1};
  Graph graph{plain};
  const LaunchOptions untrue{.other_uses = std::vector<Use>{}};
  for (const int value : {1, 2})
    graph.launch_untyped(put, {}, std::array<Argument, 2>{reads(cell), by_value(value)}, untrue);
  graph.instantiate().replay(Stream{plain}).wait();
  EXPECT_EQ(cell[0], 1);
}

TEST_F(CpuProvider, AMisusedMatrixInstructionFailsTheLaunch) {
  EXPECT_ERROR(driver, "hipErrorLaunchFailure", run("wmma", {1, 32}, 1));
  EXPECT_ERROR(driver, "hipErrorLaunchFailure", run("wmma", {1, 31}, 0));
  run("wmma", {1, 32}, 0);
  EXPECT_EQ(out[0], 16);
}

TEST_F(CpuProvider, KnowsOnlyThePosedChipsBuiltinsAndCode) {
  EXPECT_ERROR(compilation, "__builtin_amdgcn_wmma", compile_code_object("cpu:gfx1201", kSource));
  EXPECT_ERROR(invalid_argument, "only as gfx942", compile_code_object("cpu:gfx90a", ""));
  EXPECT_ERROR(invalid_argument, "hipErrorNoBinaryForGpu",
               Module::load(Device::open("cpu:gfx1030"), compile_code_object("cpu:gfx1151", kSource)));
}

TEST_F(CpuProvider, TheCLibrarysAbortEndsOnlyTheLaunch) {
  const Stream own{device};
  own.launch(Module::compile(device, "extern \"C\" __global__ void stop() { __builtin_abort(); }").kernel<>("stop"),
             {});
  EXPECT_ERROR(driver, "called abort", own.wait());
}

TEST_F(CpuProvider, UnloadingLeavesNoDescriptor) {
  const auto descriptors = [] { return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {}); };
  const auto code = compile_code_object("cpu:gfx1151", kSource);
  const auto before = descriptors();
  for (int round = 0; round < 20; ++round) Module::load(device, code);
  EXPECT_EQ(descriptors(), before);
}

}  // namespace
}  // namespace reprise
