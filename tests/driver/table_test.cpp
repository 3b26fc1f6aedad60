// Conformance: what the layers above rely on from the HIP table, whichever provider fills it.

#include <array>
#include <numeric>
#include <utility>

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
  std::size_t bytes = 0;
  hipModule_t junk = nullptr;
  EXPECT_EQ(hip.hipModuleGetFunction(&kernel, module, "absent"), hipErrorNotFound);
  EXPECT_EQ(hip.hipModuleGetGlobal(&address, &bytes, module, "absent"), hipErrorNotFound);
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

TEST_F(TableTest, ReportsItsDeviceMemoryAndLimits) {
  int value = -1;
  ASSERT_HIP(hipGetDevice(&value));
  EXPECT_EQ(value, state.ordinal);
  std::size_t available = 0;
  std::size_t total = 0;
  ASSERT_HIP(hipMemGetInfo(&available, &total));
  EXPECT_TRUE(available > 0 && available <= total);
  for (const auto& [attribute, least] : {std::pair{hipDeviceAttributeMaxBlockDimX, 1024},
                                         {hipDeviceAttributeMaxBlockDimY, 1024},
                                         {hipDeviceAttributeMaxBlockDimZ, 64},
                                         {hipDeviceAttributeMaxGridDimX, 0x7fff'ffff},
                                         {hipDeviceAttributeMaxGridDimY, 0xffff},
                                         {hipDeviceAttributeMaxGridDimZ, 0xffff}}) {
    ASSERT_HIP(hipDeviceGetAttribute(&value, attribute, state.ordinal));
    EXPECT_GE(value, least) << attribute;
  }
}

TEST_F(TableTest, TellsKindsOfMemoryApart) {
  const auto type_of = [&](const void* pointer) {
    hipPointerAttribute_t attributes{hipMemoryTypeManaged};
    EXPECT_EQ(hip.hipPointerGetAttributes(&attributes, pointer), hipSuccess);
    EXPECT_TRUE(attributes.type != hipMemoryTypeDevice || attributes.device == state.ordinal);
    return attributes.type;
  };
  void* block = nullptr;
  ASSERT_HIP(hipMalloc(&block, 4096));
  EXPECT_EQ(type_of(static_cast<char*>(block) + 4095), hipMemoryTypeDevice);
  void* first = nullptr;
  std::size_t bytes = 0;
  ASSERT_HIP(hipMemGetAddressRange(&first, &bytes, static_cast<char*>(block) + 100));
  EXPECT_EQ(first, block);
  EXPECT_EQ(bytes, 4096);
  ASSERT_HIP(hipFree(block));
  EXPECT_EQ(type_of(&cells[1]), hipMemoryTypeHost);

  std::vector<int> pageable(1 << 18);
  EXPECT_EQ(type_of(pageable.data()), hipMemoryTypeUnregistered);
  ASSERT_HIP(hipHostRegister(pageable.data(), pageable.size() * sizeof(int), kHostRegisterMapped));
  EXPECT_EQ(type_of(pageable.data()), hipMemoryTypeHost);
  void* mapped = nullptr;
  int value = 5;
  ASSERT_HIP(hipHostGetDevicePointer(&mapped, pageable.data(), 0));
  ASSERT_EQ(launch(function("put"), {&mapped, &value}, stream), hipSuccess);
  queue.wait();
  ASSERT_HIP(hipHostUnregister(pageable.data()));
  EXPECT_EQ(pageable[0], 5);
  EXPECT_EQ(type_of(pageable.data()), hipMemoryTypeUnregistered);
}

void double_it(void* cell) { *static_cast<int*>(cell) *= 2; }

TEST_F(TableTest, HostFunctionsAndTimedEventsKeepStreamOrder) {
  std::array<hipEvent_t, 2> events{};
  for (hipEvent_t& event : events) ASSERT_HIP(hipEventCreateWithFlags(&event, kEventBlockingSync));
  hipFunction_t put = function("put");
  int* to = cell(0);
  int value = 21;
  ASSERT_EQ(launch(put, {&to, &value}, stream), hipSuccess);
  ASSERT_HIP(hipEventRecord(events[0], stream));
  ASSERT_HIP(hipLaunchHostFunc(stream, double_it, cells.data()));
  test::Gate gate{queue};
  ASSERT_HIP(hipEventRecord(events[1], stream));
  float milliseconds = -1;
  EXPECT_EQ(hip.hipStreamQuery(stream), hipErrorNotReady);
  EXPECT_EQ(hip.hipEventElapsedTime(&milliseconds, events[0], events[1]), hipErrorNotReady);
  gate.open();
  ASSERT_HIP(hipStreamSynchronize(stream));
  ASSERT_HIP(hipStreamQuery(stream));
  ASSERT_HIP(hipEventElapsedTime(&milliseconds, events[0], events[1]));
  EXPECT_GT(milliseconds, 0);
  EXPECT_EQ(cells[0], 42);
  for (hipEvent_t event : events) ASSERT_HIP(hipEventDestroy(event));
}

TEST_F(TableTest, EveryKindOfNodeRunsInOrderAlsoInAClone) {
  std::array<hipEvent_t, 2> events{};
  for (hipEvent_t& event : events) ASSERT_HIP(hipEventCreateWithFlags(&event, kEventDisableTiming));
  const Buffer<int> buffer{test::device(), 2};
  int* scratch = static_cast<int*>(buffer.device_address());
  int* second = scratch + 1;
  int* first = cell(0);
  int* total = cell(2);
  hipGraph_t child = std::exchange(graph, nullptr);
  ASSERT_HIP(hipGraphCreate(&graph, 0));
  const hipMemsetParams fill{.dst = scratch, .elementSize = 4, .height = 1, .pitch = 8, .value = 5, .width = 2};
  const hipHostNodeParams call{double_it, cells.data()};

  std::array<hipGraphNode_t, 8> nodes{};
  ASSERT_HIP(hipGraphAddMemcpyNode1D(&nodes[0], child, nullptr, 0, &cells[1], second, 4, hipMemcpyDefault));
  ASSERT_HIP(hipGraphAddEventWaitNode(&nodes[0], graph, nullptr, 0, events[0]));
  ASSERT_HIP(hipGraphAddMemsetNode(&nodes[1], graph, &nodes[0], 1, &fill));
  ASSERT_HIP(hipGraphAddMemcpyNode1D(&nodes[2], graph, &nodes[1], 1, cells.data(), scratch, 4, hipMemcpyDefault));
  ASSERT_HIP(hipGraphAddHostNode(&nodes[3], graph, &nodes[2], 1, &call));
  ASSERT_HIP(hipGraphAddChildGraphNode(&nodes[4], graph, &nodes[3], 1, child));
  ASSERT_HIP(hipGraphDestroy(child));
  ASSERT_HIP(hipGraphAddEmptyNode(&nodes[5], graph, &nodes[4], 1));
  nodes[6] = add("sum", {&first, &second, &total}, {nodes[5]});
  ASSERT_HIP(hipGraphAddEventRecordNode(&nodes[7], graph, &nodes[6], 1, events[1]));
  const std::array types{hipGraphNodeTypeWaitEvent, hipGraphNodeTypeMemset,     hipGraphNodeTypeMemcpy,
                         hipGraphNodeTypeHost,      hipGraphNodeTypeGraph,      hipGraphNodeTypeEmpty,
                         hipGraphNodeTypeKernel,    hipGraphNodeTypeEventRecord};
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    hipGraphNodeType type{};
    ASSERT_HIP(hipGraphNodeGetType(nodes[index], &type));
    EXPECT_EQ(type, types[index]);
  }

  hipGraph_t original = graph;
  ASSERT_HIP(hipGraphClone(&graph, original));
  ASSERT_HIP(hipGraphDestroy(original));
  ASSERT_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  // A driver may load a kernel at its first launch, which would wait for the gate.
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  queue.wait();
  std::ranges::fill(cells, 0);

  const Stream other{test::device()};
  test::Gate gate{other};
  ASSERT_HIP(hipEventRecord(events[0], detail::handle_of(other)));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  EXPECT_EQ(hip.hipEventQuery(events[1]), hipErrorNotReady);
  gate.open();
  ASSERT_HIP(hipEventSynchronize(events[1]));
  EXPECT_EQ((std::array{cells[0], cells[1], cells[2]}), (std::array{10, 5, 15}));
  queue.wait();
  ASSERT_HIP(hipGraphExecDestroy(std::exchange(exec, nullptr)));
  for (hipEvent_t event : events) ASSERT_HIP(hipEventDestroy(event));
}

TEST_F(TableTest, CaptureTurnsForksIntoEdgesAndRunsNothing) {
  const Stream other{test::device()};
  hipStream_t side = detail::handle_of(other);
  hipEvent_t event = nullptr;
  ASSERT_HIP(hipEventCreateWithFlags(&event, kEventDisableTiming));
  hipFunction_t put = function("put");
  hipFunction_t sum = function("sum");
  std::array to{cell(0), cell(1), cell(2)};
  std::array values{3, 4};

  ASSERT_HIP(hipGraphDestroy(graph));
  ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
  ASSERT_HIP(hipEventRecord(event, stream));
  ASSERT_HIP(hipStreamWaitEvent(side, event, 0));
  hipStreamCaptureStatus status{};
  ASSERT_HIP(hipStreamIsCapturing(side, &status));
  EXPECT_EQ(status, hipStreamCaptureStatusActive);
  ASSERT_EQ(launch(put, {&to[0], &values[0]}, stream), hipSuccess);
  ASSERT_EQ(launch(put, {&to[1], &values[1]}, side), hipSuccess);
  ASSERT_HIP(hipEventRecord(event, side));
  ASSERT_HIP(hipStreamWaitEvent(stream, event, 0));
  ASSERT_EQ(launch(sum, {&to[0], &to[1], &to[2]}, stream), hipSuccess);
  ASSERT_HIP(hipStreamEndCapture(stream, &graph));
  ASSERT_HIP(hipDeviceSynchronize());
  EXPECT_EQ(cells[0], 0);

  std::size_t count = 0;
  ASSERT_HIP(hipGraphGetNodes(graph, nullptr, &count));
  EXPECT_EQ(count, 3);
  ASSERT_HIP(hipGraphGetEdges(graph, nullptr, nullptr, &count));
  ASSERT_EQ(count, 2);
  std::array<hipGraphNode_t, 2> heads{};
  std::array<hipGraphNode_t, 2> tails{};
  ASSERT_HIP(hipGraphGetEdges(graph, heads.data(), tails.data(), &count));
  EXPECT_EQ(tails[0], tails[1]);
  hipKernelNodeParams last{};
  ASSERT_HIP(hipGraphKernelNodeGetParams(tails[0], &last));
  EXPECT_EQ(last.func, sum);

  ASSERT_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  queue.wait();
  EXPECT_EQ(cells[2], 7);
  ASSERT_HIP(hipEventDestroy(event));
}

TEST_F(TableTest, ACaptureSurvivesAnotherThreadsFreeButNotAWait) {
  void* block = nullptr;
  ASSERT_HIP(hipMalloc(&block, 64));
  ASSERT_HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeThreadLocal));
  const auto release = [&] {
    return hip.hipSetDevice(state.ordinal) == hipSuccess && hip.hipFree(block) == hipSuccess;
  };
  EXPECT_TRUE(std::async(std::launch::async, release).get());
  hipStreamCaptureStatus status{};
  ASSERT_HIP(hipStreamIsCapturing(stream, &status));
  EXPECT_EQ(status, hipStreamCaptureStatusActive);

  EXPECT_EQ(hip.hipStreamSynchronize(stream), hipErrorStreamCaptureUnsupported);
  hipGraph_t spoilt = nullptr;
  EXPECT_EQ(hip.hipStreamEndCapture(stream, &spoilt), hipErrorStreamCaptureInvalidated);
  EXPECT_EQ(spoilt, nullptr);
}

TEST_F(TableTest, AnExecTakesAGraphOfTheSameShapeOnly) {
  int* to = cell(0);
  int value = 1;
  std::vector<void*> arguments{&to, &value};
  hipGraphNode_t node = add("put", arguments);
  ASSERT_HIP(hipGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
  value = 2;
  const hipKernelNodeParams changed = parameters("put", arguments);
  ASSERT_HIP(hipGraphKernelNodeSetParams(node, &changed));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  queue.wait();
  EXPECT_EQ(cells[0], 1);

  hipGraphNode_t culprit = nullptr;
  hipGraphExecUpdateResult result{};
  ASSERT_HIP(hipGraphExecUpdate(exec, graph, &culprit, &result));
  ASSERT_HIP(hipGraphLaunch(exec, stream));
  queue.wait();
  EXPECT_EQ(cells[0], 2);

  add("put", arguments, {node});
  EXPECT_EQ(hip.hipGraphExecUpdate(exec, graph, &culprit, &result), hipErrorGraphExecUpdateFailure);
  EXPECT_EQ(result, hipGraphExecUpdateErrorTopologyChanged);
}

}  // namespace
}  // namespace reprise::driver
