#pragma once

#include <numeric>
#include <vector>

#include "reprise/graph.hpp"

namespace reprise::test {

/// 200 nodes over eight buffers: kernels that do not commute, copies, fills, a Param and a conditional.
inline Graph example_graph(const Device& device) {
  constexpr unsigned kLength = 16;
  const Module module = Module::compile(device, R"(
    extern "C" __global__ void mix(const unsigned* from, unsigned* to, unsigned salt) {
      to[threadIdx.x] = to[threadIdx.x] * 31 + from[threadIdx.x] + salt;
    }
    extern "C" __global__ void scale(unsigned* to, const unsigned* by) { to[threadIdx.x] *= *by; })");
  const auto mix = module.kernel<const unsigned*, unsigned*, unsigned>("mix");
  const auto scale = module.kernel<unsigned*, const unsigned*>("scale");
  const Stream stream{device};
  std::vector<Buffer<unsigned>> buffers;
  for (unsigned index = 0; index < 8; ++index) {
    std::vector<unsigned> values(kLength);
    std::iota(values.begin(), values.end(), 100 * index + 1);
    stream.upload(std::as_bytes(std::span{values}), buffers.emplace_back(device, kLength));
  }
  stream.wait();

  const Param<unsigned> factor{3};
  Graph graph{device};
  for (unsigned node = 0; graph.size() < 200; ++node) {
    const Buffer<unsigned>& from = buffers[node % 8];
    const Buffer<unsigned>& to = buffers[(node + 1 + node / 8 % 7) % 8];
    if (node == 50) {
      Graph body{device};
      body.launch(mix, {1, kLength}, from, to, node);
      graph.run_while(from.subarray(0, 1), 2, body);
    } else if (node % 41 == 40) {
      graph.copy(from.subarray(0, 4), to.subarray(4, 4));
    } else if (node % 37 == 36) {
      graph.fill(to.subarray(8, 2), std::byte(node));
    } else if (node % 13 == 12) {
      graph.launch(scale, {1, kLength}, to, factor);
    } else {
      graph.launch(mix, {1, kLength}, from, to, node);
    }
  }
  return graph;
}

}  // namespace reprise::test
