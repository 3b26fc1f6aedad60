// Conformance: one HIP source means the same on every provider.

#include <bit>
#include <cmath>

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"hip(
#define KERNEL(name) extern "C" __global__ void name(int* out)
constexpr int twice(int x) { return 2 * x; }
constexpr char kNotCode[] = "__global__ } { \" __shared__";

KERNEL(indices) {
  const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  const int at = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[at] = twice(at) + (sizeof kNotCode > 1'000) + ('}' - '}');
}

template <class T>
__device__ T reversed(T x) {
  __shared__ T cells[1024];
  cells[threadIdx.x] = x;
  __syncthreads();
  x = cells[blockDim.x - 1 - threadIdx.x];
  __syncthreads();
  return x;
}
KERNEL(reverse) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  out[at] = reversed(reversed(reversed(at)));
}

namespace nested {
extern "C" __global__ void dynamic_shared(int* out, int words) {
  extern __shared__ int cells[];
  for (int i = threadIdx.x; i < words; i += blockDim.x) cells[i] = i + blockIdx.x;
  __syncthreads();
  out[blockIdx.x * blockDim.x + threadIdx.x] = cells[words - 1 - threadIdx.x];
}
}

KERNEL(shuffles) {
  const int t = threadIdx.x;
  int* mine = out + 8 * t;
  mine[0] = warpSize;
  mine[1] = __shfl_xor(t, warpSize / 2 + 1);
  mine[2] = __shfl(t, 3, 8);
  mine[3] = __shfl_up(t, 2);
  mine[4] = __shfl_down(t, 1, 16);
  mine[5] = __popcll(__ballot(t % 4 == 0));
  mine[6] = 2 * __any(t == 0) + __all(t != 0);
  mine[7] = static_cast<int>(__shfl_xor(t * 1e10, 1) / 1e10);
}

KERNEL(atomics) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(out, 1);
  atomicMax(out + 1, at);
  atomicAdd(reinterpret_cast<float*>(out + 2), 0.5f);
  if (atomicCAS(out + 3, 0, 1) == 0) atomicAdd(out + 4, 1);
}

extern "C" __global__ void maths(float* x) { x[0] = erff(x[0]), x[1] = expf(x[1]), x[2] = rsqrtf(x[2]); }

__global__ void mangled(int* out) { *out = 5; }
template <int N>
__global__ void never_instantiated(int* out) { *out = N; }
)hip";

const Module& module() {
  static const Module compiled = Module::compile(test::device(), kSource);
  return compiled;
}

template <class... Values>
std::vector<int> run(const char* name, const Geometry& geometry, std::size_t count, const Values&... values) {
  const Stream stream{test::device()};
  const Buffer<int> out{test::device(), count};
  Graph graph{test::device()};
  graph.fill(out, std::byte{0});
  graph.launch(module().kernel<int*, Values...>(name), geometry, out, values...);
  graph.instantiate().replay(stream);
  return test::download(stream, out);
}

TEST(Language, EveryThreadOfAThreeDimensionalGridRunsOnce) {
  for (const Dim3 block : {Dim3{5, 7, 3}, Dim3{}}) {
    const auto out = run("indices", {{4, 3, 2}, block}, 24 * block.x * block.y * block.z);
    for (int at = 0; at < std::ssize(out); ++at) ASSERT_EQ(out[at], 2 * at);
  }
}

TEST(Language, BarriersAndSharedMemoryWorkAtEveryBlockSize) {
  for (const int threads : {1, 2, 33, 100, 1024}) {
    const auto out = run("reverse", {9, static_cast<unsigned>(threads)}, 9 * threads);
    for (int at = 0; at < std::ssize(out); ++at)
      ASSERT_EQ(out[at], at / threads * threads + threads - 1 - at % threads);
  }
}

TEST(Language, DynamicSharedMemoryReachesTheDevicesLimit) {
  for (const unsigned bytes : {256U, static_cast<unsigned>(test::device().info().max_shared_memory_per_block)}) {
    const int words = static_cast<int>(bytes / 4);
    const auto out = run("dynamic_shared", {3, 64, bytes}, 3 * 64, words);
    for (int at = 0; at < std::ssize(out); ++at) ASSERT_EQ(out[at], words - 1 - at % 64 + at / 64);
  }
}

TEST(Language, WaveOperationsSpanTheDevicesWave) {
  const int wave = test::device().info().wave_size;
  const auto out = run("shuffles", {1, 128}, 8 * 128);
  for (int t = 0; t < 128; ++t) {
    const std::vector expected{
        wave,     t ^ (wave / 2 + 1), t / 8 * 8 + 3, t % wave < 2 ? t : t - 2, t % 16 == 15 ? t : t + 1,
        wave / 4, t < wave ? 2 : 1,   t ^ 1};
    ASSERT_EQ(std::vector(out.begin() + 8 * t, out.begin() + 8 * t + 8), expected) << "thread " << t;
  }
}

TEST(Language, AtomicsHoldAcrossBlocks) {
  EXPECT_EQ(run("atomics", {1000, 64}, 5), (std::vector{64000, 63999, std::bit_cast<int>(32000.0F), 1, 1}));
}

TEST(Language, MathsNeedsNoHeader) {
  const Pinned<float> x{test::device(), 3};
  std::ranges::fill(x, 0.25F);
  Graph graph{test::device()};
  graph.launch(module().kernel<float*>("maths"), {}, x);
  graph.instantiate().replay(Stream{test::device()}).wait();
  EXPECT_FLOAT_EQ(x[0], std::erf(0.25F));
  EXPECT_FLOAT_EQ(x[1], std::exp(0.25F));
  EXPECT_FLOAT_EQ(x[2], 2);
}

TEST(Language, AKernelWithCppLinkageGoesByItsSymbol) { EXPECT_EQ(run("_Z7mangledPi", {}, 1), std::vector{5}); }

}  // namespace
}  // namespace reprise
