#include <iostream>
#include <numeric>
#include <reprise/graph.hpp>

constexpr const char* kSource = R"(
#include <hip/hip_runtime.h>
extern "C" __global__ void scale(const float* in, float* out, const float* gain, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = *gain * in[i];
})";

int main() try {
  const auto gpu = reprise::Device::best();
  const auto module = reprise::Module::compile(gpu, kSource);
  const auto scale = module.kernel<const float*, float*, const float*, unsigned>("scale");

  constexpr unsigned n = 1024;
  const reprise::Pinned<float> in{gpu, n}, out{gpu, n};
  const reprise::Buffer<float> scaled{gpu, n};
  const reprise::Param<float> gain;
  std::iota(in.begin(), in.end(), 0.0F);

  reprise::Graph graph{gpu};  // edges follow from what each node reads and writes
  graph.launch(scale, reprise::cover(n), in, scaled, gain, n);
  graph.copy(scaled, out);
  reprise::Executable executable = graph.instantiate();

  const reprise::Stream stream{gpu};
  for (const float value : {0.5F, 2.0F}) {
    executable.set(gain, value);
    executable.replay(stream).wait();
    std::cout << value << " * " << in[n - 1] << " = " << out[n - 1] << '\n';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
