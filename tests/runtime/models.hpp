#pragma once

#include <gmock/gmock.h>

#include "reprise/session.hpp"
#include "runtime/counted_device.hpp"
#include "support/onnx_writer.hpp"

/// Shorthands for tests of whole models.
namespace reprise::testing {

inline Model load(const OnnxGraph& graph) { return Model::from_bytes(counted_device(), graph.model()); }

inline Tensor list(const std::vector<float>& values) { return tensor_of({std::ssize(values)}, values); }
inline Tensor indices(const std::vector<std::int64_t>& values) { return tensor_of({std::ssize(values)}, values); }
inline Tensor number(float value) { return tensor_of<float>({}, {value}); }
inline Tensor count(std::int64_t value) { return tensor_of<std::int64_t>({}, {value}); }
inline Tensor truth(bool value) { return tensor_of<bool>({}, {value}); }

inline std::vector<float> values(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

inline auto fails_with(const char* words) { return ::testing::ThrowsMessage<Error>(::testing::HasSubstr(words)); }

}  // namespace reprise::testing
