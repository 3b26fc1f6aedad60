#include "reprise/hip.hpp"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>

#include "tests/support/errors.hpp"

#define EXPECT_HIP(...) EXPECT_EQ(__VA_ARGS__, hipSuccess)
#define EXPECT_REFUSED(words, ...) \
  EXPECT_TRUE(testing::throws(ErrorCode::invalid_argument, words, [&] { __VA_ARGS__; }))

namespace reprise {
namespace {

constexpr const char* kSource = R"(
extern "C" __global__ void append(unsigned* number, unsigned digit) { *number = 10 * *number + digit; })";

Device stand_in() {
  ::setenv("REPRISE_HIP_PATH", STAND_IN, 1);
  return Device::open("hip");
}

class Hip : public ::testing::Test {
 protected:
  Hip() { number[0] = 0; }

  void append_natively(hipStream_t on, unsigned digit) const {
    void* address = number.device_address();
    std::array<void*, 2> arguments{&address, &digit};
    EXPECT_HIP(hipModuleLaunchKernel(hip::handle(append), 1, 1, 1, 1, 1, 1, 0, on, arguments.data(), nullptr));
  }

  Device device = stand_in();
  Stream stream{device};
  Kernel<unsigned*, unsigned> append{Module::compile(device, kSource).function("append")};
  Pinned<unsigned> number{device, 1};
  Graph graph{device};
};

TEST_F(Hip, NativeCallsTakeOurStreamsEventsFunctionsAndMemory) {
  graph.launch(append, {1, 1}, number, 2U);
  Executable executable = graph.instantiate();
  const Event event{device};
  append_natively(hip::handle(stream), 1);
  executable.replay(stream);
  append_natively(hip::handle(stream), 3);
  stream.record(event);
  EXPECT_HIP(hipEventSynchronize(hip::handle(event)));
  EXPECT_EQ(number[0], 123);
}

TEST_F(Hip, AnAdoptedStreamAndArrayAreUsedInOrderAndStayTheCallers) {
  hipStream_t theirs = nullptr;
  void* address = nullptr;
  EXPECT_HIP(hipSetDevice(native::ordinal(device)));
  EXPECT_HIP(hipStreamCreateWithFlags(&theirs, hipStreamNonBlocking));
  EXPECT_HIP(hipMalloc(&address, sizeof(unsigned)));
  EXPECT_HIP(hipMemsetAsync(address, 0, sizeof(unsigned), theirs));
  {
    Graph local{device};
    local.launch(append, {1, 1}, hip::adopt_array(device, static_cast<unsigned*>(address), 1), 7U);
    const Stream adopted = hip::adopt_stream(device, theirs);
    EXPECT_EQ(hip::handle(adopted), theirs);
    local.instantiate().replay(adopted);
  }
  EXPECT_HIP(hipMemcpyAsync(number.data(), address, sizeof(unsigned), hipMemcpyDefault, theirs));
  EXPECT_HIP(hipStreamSynchronize(theirs));
  EXPECT_EQ(number[0], 7);
  EXPECT_HIP(hipFree(address));
  EXPECT_HIP(hipStreamDestroy(theirs));
}

TEST_F(Hip, AnAdoptedFunctionBecomesANode) {
  const Kernel<unsigned*, unsigned> adopted{hip::adopt_function(device, hip::handle(append))};
  graph.launch(append, {1, 1}, number, 4U);
  graph.launch(adopted, {1, 1}, number, 5U);
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(number[0], 45);
  clear_graph_cache();
}

TEST_F(Hip, ANativeGraphRunsBetweenOurNodes) {
  hipGraph_t theirs = nullptr;
  EXPECT_HIP(hipStreamBeginCapture(hip::handle(stream), hipStreamCaptureModeThreadLocal));
  append_natively(hip::handle(stream), 2);
  EXPECT_REFUSED("being captured", stream.upload(std::array<std::byte, 4>{}, number));
  EXPECT_HIP(hipStreamEndCapture(hip::handle(stream), &theirs));
  graph.launch(append, {1, 1}, number, 1U);
  hip::add_graph(graph, theirs);
  EXPECT_HIP(hipGraphDestroy(theirs));
  graph.launch(append, {1, 1}, number, 3U);
  Executable executable = graph.instantiate();
  executable.replay(stream);
  executable.replay(stream).wait();
  EXPECT_EQ(number[0], 123123);
}

TEST_F(Hip, OurGraphRunsNatively) {
  graph.launch(append, {1, 1}, number, 8U);
  graph.launch(append, {1, 1}, number, 9U);
  const Executable executable = graph.instantiate();
  hipGraph_t exposed = hip::make_graph(executable);
  hipGraphExec_t exec = nullptr;
  EXPECT_HIP(hipGraphInstantiate(&exec, exposed, nullptr, nullptr, 0));
  EXPECT_HIP(hipGraphLaunch(exec, hip::handle(stream)));
  stream.wait();
  EXPECT_EQ(number[0], 89);
  EXPECT_HIP(hipGraphExecDestroy(exec));
  EXPECT_HIP(hipGraphDestroy(exposed));
}

TEST_F(Hip, AnotherProvidersObjectsAreRefused) {
  const Device cpu = Device::open("cpu");
  Graph on_cpu{cpu};
  constexpr const char* kWords = "cannot be mixed with those of cpu";
  EXPECT_REFUSED(kWords, hip::handle(Stream{cpu}));
  EXPECT_REFUSED(kWords, hip::handle(Event{cpu}));
  EXPECT_REFUSED(kWords, hip::adopt_stream(cpu, hip::handle(stream)));
  EXPECT_REFUSED(kWords, hip::adopt_array(cpu, number.data(), 1));
  EXPECT_REFUSED(kWords, hip::adopt_function(cpu, hip::handle(append)));
  EXPECT_REFUSED(kWords, hip::add_graph(on_cpu, nullptr));
  EXPECT_REFUSED(kWords, hip::make_graph(on_cpu.instantiate()));
  EXPECT_REFUSED("cannot follow an event of cpu", stream.follow(Event{cpu}));
}

}  // namespace
}  // namespace reprise
