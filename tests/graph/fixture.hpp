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

class GraphFixture : public ::testing::Test {
 protected:
  explicit GraphFixture(const Device& on = test::device()) : device{on} { std::ranges::fill(cells, 0); }

  Array<unsigned> cell(std::size_t first, std::size_t count = 1) const { return cells.subarray(first, count); }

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
