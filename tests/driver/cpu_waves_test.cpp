// The cpu provider's waves diverge and reconverge as an AMD GPU's do, and source can tell which chip it poses as.

#include <functional>
#include <tuple>

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

constexpr const char* kSource = R"(
#include <hip/hip_fp16.h>
#define KERNEL(name, ...) extern "C" __global__ void name(int* out) { \
  const int t = threadIdx.x % warpSize; int& n = out[threadIdx.x]; n = 0; __VA_ARGS__ }
__device__ int active() { return __popcll(__ballot(1)); }
__device__ int early(bool leaves) { if (leaves) return active(); return 100 + active(); }
template <class F> __device__ int either(bool first, F call) { return first ? call() : 100 + call(); }
namespace lanes {
template <int N> struct Counter {
  template <int M> __device__ auto count() const noexcept -> int { return N * M * active(); }
  static __device__ int all() { return active(); }
  __device__ int operator()() const { return active(); }
};
}
// Names that wave functions have too, in places where no call may be rewritten.
struct Plain { constexpr int count(int x) const { return x; } static constexpr int all() { return 2; } };
template <class T> struct Box { __device__ Box(T x) : value(x) {} T value; };

KERNEL(arms, if (t < 4) n = __popcll(__ballot(1)); else n = __popcll(__ballot(1));)
KERNEL(helper, if (t < 4) { n = active(); } else { n = active(); })
KERNEL(ternary, n = t < 4 ? active() : active();)
KERNEL(cases, switch (t / 4) { case 0: n = active(); break; default: n = active(); })
KERNEL(members, lanes::Counter<1> c[1], *p = c; n = t < 4 ? c[0].count<1>() : (p + 0)->template count<1>();)
KERNEL(statics, if (t < 4) n = ::lanes::Counter<1>::all(); else n = lanes::Counter<2>::all();)
KERNEL(objects, const lanes::Counter<1> counter{}; if (t < 4) n = counter(); else n = counter();)
KERNEL(lambdas, n = either(t < 4, [] { return active(); }) % 100;)
KERNEL(returns, n = early(t < 4) % 100;)
KERNEL(votes, if (t < 4) n = 4 * __all(t < 4); else n = __any(t < 4) ? 0 : warpSize - 4;)

KERNEL(rejoin, if (t < 4) active(); n = active();)
KERNEL(rejoin_returns, early(t < 4); n = active();)
KERNEL(rejoin_loop, for (int i = 0; i < t % 3; ++i) active(); n = active();)
KERNEL(rejoin_iteration, for (int i = 0; i < 3; ++i) { n = active(); if (t % 2) continue; __any(1); })
KERNEL(rejoin_condition, int i = 0; while (__any(i < 2)) { if (t < 4) active(); ++i; } n = active();)
KERNEL(rejoin_argument, n = __popcll(__ballot(t < 4 ? active() : 1));)
KERNEL(rejoin_barrier, for (int i = 0; i < 2; ++i) { if (t < 4) active(); __syncthreads(); n = active(); })
KERNEL(rejoin_shuffle, if (t < 4) __shfl_xor(__half(1.0f), 1); n = (__shfl_xor(t, 5) ^ t) == 5 ? warpSize : 0;)
KERNEL(rejoin_names,
  constexpr int kTwo = Plain::all(); int cells[Plain::all()]{}; Box<int> early(Plain{}.count(kTwo));
  if (t < 4) _Pragma("GCC unroll 2") for (int i = 0; i < 2; ++i) cells[i] = active(); else cells[0] = early.value;
  n = cells[0] == (t < 4 ? 4 : 2) ? active() : 0;)

KERNEL(turns, for (int i = 0; i < 4; ++i) if (t % 4 == i) n = active();)
KERNEL(turns_do, int i = 0; do { if (t % 4 == i) { n = active(); break; } } while (++i < 4);)

KERNEL(sum,
  n = 1;
#if defined(__HIP_PLATFORM_AMD__) && defined(__AMDGCN_WAVEFRONT_SIZE) && defined(__AMDGCN_WAVEFRONT_SIZE__)
  for (int step = __AMDGCN_WAVEFRONT_SIZE / 2; step > 0; step /= 2) n += __shfl_xor(n, step);
#endif
)
extern "C" __global__ void chip(int* out) {
#if defined(__gfx942__) && defined(__GFX9__)
  out[threadIdx.x] = 942;
#elif defined(__gfx1201__) && defined(__GFX12__)
  out[threadIdx.x] = 1201;
#else
  out[threadIdx.x] = 0;
#endif
}
)";

class CpuWaves : public ::testing::TestWithParam<std::tuple<const char*, int>> {
 protected:
  void expect(const char* kernel, const std::function<int(int lane)>& value) const {
    const Pinned<int> out{device, 128};
    Graph graph{device};
    graph.launch(module.kernel<int*>(kernel), {1, 128}, out);
    graph.instantiate().replay(Stream{device}).wait();
    std::vector<int> expected(out.size());
    for (int thread = 0; thread < std::ssize(expected); ++thread) expected[thread] = value(thread % wave);
    EXPECT_EQ(std::vector(out.begin(), out.end()), expected) << kernel;
  }

  const Device device = Device::open(std::get<0>(GetParam()));
  const int wave = device.info().wave_size;
  const Module module = Module::compile(device, kSource);
};

INSTANTIATE_TEST_SUITE_P(, CpuWaves,
                         ::testing::Values(std::tuple{"cpu", 0}, std::tuple{"cpu:gfx942", 942},
                                           std::tuple{"cpu:gfx1201", 1201}));

TEST_P(CpuWaves, EachArmOfABranchHasItsOwnLanes) {
  for (const char* kernel :
       {"arms", "helper", "ternary", "cases", "members", "statics", "objects", "lambdas", "returns", "votes"}) {
    expect(kernel, [&](int lane) { return lane < 4 ? 4 : wave - 4; });
  }
}

TEST_P(CpuWaves, EachIterationHasItsOwnLanes) {
  for (const char* kernel : {"turns", "turns_do"}) expect(kernel, [&](int) { return wave / 4; });
}

TEST_P(CpuWaves, LanesReconverge) {
  for (const char* kernel : {"rejoin", "rejoin_returns", "rejoin_loop", "rejoin_iteration", "rejoin_condition",
                             "rejoin_argument", "rejoin_barrier", "rejoin_shuffle", "rejoin_names"}) {
    expect(kernel, [&](int) { return wave; });
  }
}

TEST_P(CpuWaves, MacrosNameThePosedChip) {
  const int chip = std::get<1>(GetParam());
  expect("chip", [&](int) { return chip; });
  expect("sum", [&](int) { return chip != 0 ? wave : 1; });
}

}  // namespace
}  // namespace reprise
