#pragma once

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::test {

constexpr const char* kKernels = R"(
extern "C" __global__ void nothing() {}
extern "C" __global__ void put(unsigned* to, unsigned value) { to[threadIdx.x] = value; }
// Does not commute with itself, so any change of order shows.
extern "C" __global__ void mix(const unsigned* from, unsigned* to, unsigned salt) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  to[threadIdx.x] = to[threadIdx.x] * 31 + from[threadIdx.x] + salt;
}
extern "C" __global__ void append(unsigned* log, const unsigned* value) { log[++log[0]] = *value; }
struct Three { double x, y, z; };
extern "C" __global__ void total(unsigned* to, const char* c, const Three* t) { *to = *c + t->x + t->y + t->z; }
)";

constexpr const char* kCounter = R"(
__device__ unsigned count;
extern "C" __global__ void tick() { ++count; }
extern "C" __global__ void take(unsigned* to) { *to = count++; }
)";

#define EXPECT_WAITS(node, ...) EXPECT_EQ(waits_of(node), std::vector<std::size_t>({__VA_ARGS__}))

class GraphFixture : public ::testing::Test {
 protected:
  explicit GraphFixture(const Device& on = test::device()) : device{on} { std::ranges::fill(cells, 0); }

  Array<unsigned> cell(std::size_t first, std::size_t count = 1) const { return cells.subarray(first, count); }

  std::vector<unsigned> first_cells(std::size_t count) const { return {cells.begin(), cells.begin() + count}; }

  std::vector<std::size_t> waits_of(Node node) const {
    std::vector<std::size_t> indices;
    for (const Node dependency : graph.dependencies(node)) indices.push_back(dependency.index);
    return indices;
  }

  /// What another library would do: `put` straight through the driver.
  void put_natively(const Stream& on, const Memory& to, unsigned value) const {
    void* address = to.device_address();
    void* arguments[] = {&address, &value};
    REPRISE_HIP(detail::state_of(device), hipModuleLaunchKernel, detail::state_of(put).handle, 1, 1, 1, 1, 1, 1, 0,
                detail::handle_of(on), arguments, nullptr);
  }

  const Device device;
  const Module module = Module::compile(device, kKernels);
  const Kernel<> nothing = module.kernel<>("nothing");
  const Kernel<unsigned*, unsigned> put{module.function("put")};
  const Kernel<const unsigned*, unsigned*, unsigned> mix{module.function("mix")};
  const Kernel<unsigned*, const unsigned*> append{module.function("append")};
  const Stream stream{device};
  const Pinned<unsigned> cells{device, 1024};
  Graph graph{device};
};

}  // namespace reprise::test
