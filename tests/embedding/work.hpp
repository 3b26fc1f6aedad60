#pragma once

#include <gmock/gmock.h>

#include <numeric>

#include "reprise/session.hpp"
#include "tests/driver/harness.hpp"
#include "tests/embedding/watched_driver.hpp"
#include "tests/support/onnx_writer.hpp"

// Kernels and models whose results are whole numbers, and so exact on every device.
namespace reprise::test {

using testing::OnnxGraph;
using Floats = std::vector<float>;

constexpr const char* kAffine = R"(
extern "C" __global__ void affine(const unsigned* x, unsigned* y, const unsigned* factor, unsigned term) {
  y[threadIdx.x] = x[threadIdx.x] * *factor + term;
})";
using Affine = Kernel<const unsigned*, unsigned*, const unsigned*, unsigned>;

inline Tensor tensor_of(const Floats& values) { return testing::tensor_of({std::ssize(values)}, values); }
inline Floats floats_of(std::span<const float> values) { return {values.begin(), values.end()}; }
inline Floats floats_of(const Tensor& tensor) { return floats_of(tensor.values<float>()); }

/// y = 3 x + the sum of x
inline OnnxGraph spreading() {
  OnnxGraph graph;
  graph.input("x", ElementType::float32, {"n"}).initializer("three", tensor_of({3}));
  graph.node("ReduceSum", {"x"}, {"sum"}).node("Mul", {"x", "three"}, {"triple"});
  return graph.node("Add", {"triple", "sum"}, {"y"}).output("y");
}

inline Floats spread(Floats x) {
  const float sum = std::accumulate(x.begin(), x.end(), 0.0F);
  for (float& value : x) value = 3 * value + sum;
  return x;
}

inline Floats ramp(std::size_t size, std::size_t seed = 0) {
  Floats values(size);
  for (std::size_t i = 0; i < size; ++i) values[i] = static_cast<float>((i + seed) % 7) - 3;
  return values;
}

inline void expect_spreading(Session& session, std::size_t size, std::size_t seed = 0) {
  const Floats x = ramp(size, seed);
  EXPECT_TRUE(floats_of(session.run({{"x", tensor_of(x)}}).at("y")) == spread(x)) << size << " elements";
}

}  // namespace reprise::test
