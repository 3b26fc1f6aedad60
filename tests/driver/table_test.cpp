// Conformance: what the layers above rely on from the HIP table, whichever provider fills it.

#include <array>
#include <numeric>

#include "core/file.hpp"
#include "module/compile.hpp"
#include "tests/driver/harness.hpp"

#define ASSERT_HIP(...) ASSERT_EQ(hip.__VA_ARGS__, hipSuccess)

namespace reprise::driver {
namespace {

constexpr const char* kSource = R"(
__device__ int ticks;
extern "C" __global__ void tick() { ++ticks; }
extern "C" __global__ void put(int* to, int value) { to[blockIdx.x] = value; }
extern "C" __global__ void sum(const int* a, const int* b, int* to) { *to = *a + *b; }
struct Mixed { char c; double d; };
extern "C" __global__ void __launch_bounds__(128) mixed(char c, Mixed m, short s, double* to, long long l) {
  *to = c + m.c + m.d + s + l;
}
)";

class TableTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_HIP(hipSetDevice(state.ordinal));
    ASSERT_HIP(hipModuleLoadData(&module, image.data()));
    ASSERT_HIP(hipGraphCreate(&graph, 0));
    std::ranges::fill(cells, 0);
  }
  void TearDown() override {
    ASSERT_HIP(hipDeviceSynchronize());
    if (exec != nullptr) {
      ASSERT_HIP(hipGraphExecDestroy(exec));
    }
    ASSERT_HIP(hipGraphDestroy(graph));
    ASSERT_HIP(hipModuleUnload(module));
  }

  hipFunction_t function(const char* name, hipModule_t from = nullptr) {
    hipFunction_t found = nullptr;
    EXPECT_EQ(hip.hipModuleGetFunction(&found, from != nullptr ? from : module, name), hipSuccess);
    return found;
  }
  hipError_t launch(hipFunction_t kernel, std::vector<void*> arguments, hipStream_t on, unsigned threads = 1) {
    return hip.hipModuleLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, on, arguments.data(), nullptr);
  }
  hipKernelNodeParams parameters(const char* name, std::vector<void*>& arguments, unsigned blocks = 1) {
    return {.blockDim = {1, 1, 1}, .func = function(name), .gridDim = {blocks, 1, 1}, .kernelParams = arguments.data()};
  }
  hipGraphNode_t add(const char* name, std::vector<void*> arguments, const std::vector<hipGraphNode_t>& after = {}) {
    const hipKernelNodeParams node_parameters = parameters(name, arguments);
    hipGraphNode_t node = nullptr;
    EXPECT_EQ(hip.hipGraphAddKernelNode(&node, graph, after.data(), after.size(), &node_parameters), hipSuccess);
    return node;
  }
  int* cell(int index) const { return static_cast<int*>(cells.device_address()) + index; }
  int ticks_of(hipModule_t of) {
    void* address = nullptr;
    std::size_t bytes = 0;
    int ticks = -1;
    EXPECT_EQ(hip.hipModuleGetGlobal(&address, &bytes, of, "ticks"), hipSuccess);
    EXPECT_EQ(bytes, sizeof ticks);
    EXPECT_EQ(hip.hipMemcpyAsync(&ticks, address, sizeof ticks, hipMemcpyDefault, stream), hipSuccess);
    queue.wait();
    return ticks;
  }

  const detail::DeviceState& state = detail::state_of(test::device());
  const Table& hip = state.hip;
  const std::vector<std::byte> image = compile_code_object(test::target(), kSource);
  const Stream queue{test::device()};
  hipStream_t stream = detail::handle_of(queue);
  const Pinned<int> cells{test::device(), 8};
  hipModule_t module = nullptr;
  hipGraph_t graph = nullptr;
  hipGraphExec_t exec = nullptr;
};

TEST_F(TableTest, HasEveryRequiredEntry) {
#define EXPECT_PRESENT(need, result, name, ...) \
  EXPECT_TRUE(std::string_view{#need} == "optional" || hip.name != nullptr) << #name;
  REPRISE_HIP_ENTRIES(EXPECT_PRESENT)
}

TEST_F(TableTest, RefusesADeviceThatIsNotThere) {
  int count = 0;
  ASSERT_HIP(hipGetDeviceCount(&count));
  EXPECT_EQ(hip.hipSetDevice(count), hipErrorInvalidDevice);
  EXPECT_STRNE(hip.hipGetErrorName(hipErrorInvalidDevice), hip.hipGetErrorName(hipSuccess));
}

TEST_F(TableTest, CopiesAndFillsInStreamOrder) {
  const Buffer<int> first{test::device(), 4};
  const Buffer<int> second{test::device(), 4};
  std::iota(cells.begin(), cells.end(), 1);
  ASSERT_HIP(hipMemcpyAsync(first.device_address(), cells.data(), 16, hipMemcpyDefault, stream));
  ASSERT_HIP(hipMemsetAsync(first.subarray(1, 2).device_address(), 1, 7, stream));
  ASSERT_HIP(hipMemcpyAsync(second.device_address(), first.device_address(), 16, hipMemcpyDefault, stream));
  ASSERT_HIP(hipMemcpyAsync(&cells[4], second.device_address(), 16, hipMemcpyDefault, stream));
  ASSERT_HIP(hipStreamSynchronize(stream));
  EXPECT_EQ(std::vector(&cells[4], cells.end()), (std::vector{1, 0x01010101, 0x010101, 4}));
}

TEST_F(TableTest, LaunchesAsynchronouslyWithItsOwnCopyOfTheArguments) {
  hipFunction_t put = function("put");
  test::Gate gate{queue};
  int* to = cell(0);
  int value = 7;
  ASSERT_EQ(launch(put, {&to, &value}, stream), hipSuccess);
  value = 8;
  EXPECT_EQ(cells[0], 0);
  gate.open();
  queue.wait();
  EXPECT_EQ(cells[0], 7);
}

TEST_F(TableTest, PassesArgumentsOfEverySize) {
  struct {
    char c = 2;
    double d = 0.5;
  } mixed;
  char c = 1;
  short s = 300;
  long long l = 1LL << 40;
  const Pinned<double> result{test::device(), 1};
  void* to = result.device_address();
  ASSERT_EQ(launch(function("mixed"), {&c, &mixed, &s, &to, &l}, stream), hipSuccess);
  queue.wait();
  EXPECT_EQ(result[0], 0x1p40 + 303.5);
  EXPECT_EQ(state.extensions.parameter_sizes(function("mixed"), "mixed", image),
            (std::vector<std::size_t>{1, 16, 2, 8, 8}));
  EXPECT_EQ(state.extensions.parameter_sizes(function("tick"), "tick", image), std::vector<std::size_t>{});
}

TEST_F(TableTest, ReportsLaunchBoundsAndRefusesAnOversizedBlock) {
  int threads = 0;
  ASSERT_HIP(hipFuncGetAttribute(&threads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function("mixed")));
  EXPECT_EQ(threads, 128);
  EXPECT_NE(launch(function("tick"), {nullptr}, stream, 2048), hipSuccess);
  EXPECT_EQ(ticks_of(module), 0);
}

TEST_F(TableTest, EventsOrderOneStreamBehindAnother) {
  const Stream other{test::device()};
  const auto event = detail::make_event(test::device());
  hipFunction_t put = function("put");
  hipFunction_t sum = function("sum");
  EXPECT_EQ(hip.hipEventQuery(event.get()), hipSuccess);
  test::Gate gate{queue};
  int* first = cell(0);
  int* second = cell(1);
  int value = 21;
  ASSERT_EQ(launch(put, {&first, &value}, stream), hipSuccess);
  ASSERT_HIP(hipEventRecord(event.get(), stream));
  ASSERT_HIP(hipStreamWaitEvent(detail::handle_of(other), event.get(), 0));
  ASSERT_EQ(launch(sum, {&first, &first, &second}, detail::handle_of(other)), hipSuccess);
  EXPECT_EQ(hip.hipEventQuery(event.get()), hipErrorNotReady);
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  gate.open();
  ASSERT_HIP(hipEventSynchronize(event.get()));
  EXPECT_EQ(cells[0], 21);
  other.wait();
  EXPECT_EQ(cells[1], 42);
}

TEST_F(TableTest, LoadsFromAFileWithVariablesOfItsOwn) {
  const test::TemporaryFolder folder;
  const auto path = folder.path() / "code.co";
  hipModule_t second = nullptr;
  EXPECT_EQ(hip.hipModuleLoad(&second, path.c_str()), hipErrorFileNotFound);
  write_file(path, image);
  ASSERT_HIP(hipModuleLoad(&second, path.c_str()));
  ASSERT_EQ(launch(function("tick", second), {nullptr}, stream), hipSuccess);
  EXPECT_EQ(ticks_of(second), 1);
  EXPECT_EQ(ticks_of(module), 0);
  ASSERT_HIP(hipModuleUnload(second));
}

TEST_F(TableTest, RefusesUnknownSymbolsAndImages) {
  hipFunction_t kernel = nullptr;
  void* address = nullptr;
  hipModule_t junk = nullptr;
  EXPECT_EQ(hip.hipModuleGetFunction(&kernel, module, "absent"), hipErrorNotFound);
  EXPECT_EQ(hip.hipModuleGetGlobal(&address, nullptr, module, "absent"), hipErrorNotFound);
  EXPECT_NE(hip.hipModuleLoadData(&junk, std::string(256, 'x').c_str()), hipSuccess);
}

TEST_F(TableTest, GraphsFollowEdgesAndCopyArguments) {
  std::array to{cell(0), cell(1), cell(2)};
  int value = 40;
  hipGraphNode_t left = add("put", {&to[0], &value});
  value = 2;
  hipGraphNode_t right = add("put", {&to[1], &value});
  value = -1;
  add("tick", {nullptr}, {add("sum", {&to[0], &to[1], &to[2]}, {left, right})});
  ASSERT_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  queue.wait();
  EXPECT_EQ(cells[2], 42);
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  EXPECT_EQ(ticks_of(module), 2);
}

TEST_F(TableTest, AnUpdateReachesLaterLaunchesOnly) {
  int* to = cell(0);
  int value = 1;
  hipGraphNode_t node = add("put", {&to, &value});
  ASSERT_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  to = cell(1);
  value = 2;
  std::vector<void*> arguments{&to, &value};
  const hipKernelNodeParams changed = parameters("put", arguments, 2);
  ASSERT_HIP(hipGraphExecKernelNodeSetParams(exec, node, &changed));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  queue.wait();
  EXPECT_EQ(std::vector(&cells[0], &cells[4]), (std::vector{1, 2, 2, 0}));
}

}  // namespace
}  // namespace reprise::driver
