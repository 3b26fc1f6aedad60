#include <algorithm>
#include <thread>

#include "driver/cpu/fiber_loan.hpp"
#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr int kThreads = 1024;
/// With stacks of their own, these would need more mappings than Linux allows a process.
constexpr int kStreams = 40;

constexpr const char* kSource = R"(
extern "C" __global__ void mirror(int* out, int* arrived, int* is_open, int base) {
  __shared__ int cells[1024];
  cells[threadIdx.x] = base + threadIdx.x;
  if (threadIdx.x == 0) for (atomicAdd(arrived, 1); atomicAdd(is_open, 0) == 0;) {}
  __syncthreads();
  out[threadIdx.x] = cells[1023 - threadIdx.x];
})";

class CpuFibers : public ::testing::Test {
 protected:
  CpuFibers() {
    arrived[0] = is_open[0] = 0;
    const auto kernel = Module::compile(device, kSource).kernel<int*, int*, int*, int>("mirror");
    for (int index = 0; index < kStreams; ++index) {
      Graph graph{device};
      graph.launch(kernel, {1, kThreads}, out.subarray(index * kThreads, kThreads), arrived, is_open, index * kThreads);
      blocks.push_back(graph.instantiate());
      streams.emplace_back(device);
    }
  }

  void expect_mirrored() const {
    for (const Stream& stream : streams) stream.wait();
    for (int cell = 0; cell < kStreams * kThreads; ++cell) ASSERT_EQ(out[cell], cell ^ (kThreads - 1));
  }

  const Device device = Device::open("cpu");
  const Pinned<int> out{device, std::size_t{kStreams} * kThreads};
  const Pinned<int> arrived{device, 1};
  const Pinned<int> is_open{device, 1};
  std::vector<Stream> streams;
  std::vector<Executable> blocks;
};

TEST_F(CpuFibers, IdleStreamsGiveUpTheirsAndGetNewOnes) {
  is_open[0] = 1;
  for (int round = 0; round < 2; ++round) {
    std::ranges::fill(out, -1);
    for (int index = 0; index < kStreams; ++index) blocks[index].replay(streams[index]).wait();
    expect_mirrored();
  }
}

TEST_F(CpuFibers, BlocksWaitWhileAllAreInUse) {
  constexpr int kAtOnce = driver::cpu::kMaxFibers / kThreads;
  for (int index = 0; index < kStreams; ++index) blocks[index].replay(streams[index]);
  while (std::atomic_ref{arrived[0]} < kAtOnce) std::this_thread::yield();
  std::this_thread::sleep_for(std::chrono::milliseconds{200});
  EXPECT_EQ(std::atomic_ref{arrived[0]}.load(), kAtOnce);
  std::atomic_ref{is_open[0]} = 1;
  expect_mirrored();
}

}  // namespace
}  // namespace reprise
