#pragma once

#include "reprise/graph.hpp"
#include "tests/driver/harness.hpp"

namespace reprise::test {

inline bool is_cdna() { return device().info().wave_size == 64; }

/// Runs `body` as a kernel with the parameters `unsigned* out, unsigned n`, and `t` as the thread's number.
inline void run_on(const Array<unsigned>& out, const std::string& body, Geometry geometry, unsigned n = 0) {
  const std::string source =
      "extern \"C\" __global__ void planted(unsigned* out, unsigned n) { const unsigned t = threadIdx.x;\n" + body +
      '}';
  Graph graph{device()};
  graph.launch(Module::compile(device(), source).kernel<unsigned*, unsigned>("planted"), geometry, out, n);
  graph.instantiate().replay(Stream{device()}).wait();
}

/// The same, with a new buffer of `size` words. Returns what the buffer then holds.
inline std::vector<unsigned> run(std::size_t size, const std::string& body, Geometry geometry, unsigned n = 0) {
  const Buffer<unsigned> out{device(), size};
  run_on(out, body, geometry, n);
  return download(Stream{device()}, out);
}

}  // namespace reprise::test
