#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>
#include <vector>

#include "ops/lower.hpp"
#include "reprise/error.hpp"
#include "support/onnx_writer.hpp"

/// Runs lowered models on the host evaluator.
namespace reprise::testing {

/// The last program of a model's first segment: the whole model, unless it has loops or cuts.
struct Lowered {
  ir::Program program;
  std::vector<std::size_t> read_inputs;
  std::vector<std::string> node_names;
  bool is_cut = false;
};

/// Verifies the programs.
Lowered lower_first(const onnx::Model& model, const std::vector<ops::InputSignature>& inputs);
/// The same with every input's value at hand.
Lowered lower_for(const onnx::Model& model, const std::vector<Tensor>& inputs);
/// Follows loops and cuts.
std::vector<Tensor> run_on_host(const onnx::Model& model, const std::vector<Tensor>& inputs);
std::vector<Tensor> run_on_host(const OnnxGraph& graph, const std::vector<Tensor>& inputs, std::int64_t opset = 18);

/// A model of one node, whose inputs have these tensors' types. Its outputs declare nothing.
onnx::Model one_node(const std::string& op, const std::vector<Tensor>& inputs,
                     const std::vector<OnnxAttribute>& attributes = {}, std::int64_t opset = 18, int outputs = 1);
/// The first output of that model.
Tensor run_node(const std::string& op, const std::vector<Tensor>& inputs,
                const std::vector<OnnxAttribute>& attributes = {}, std::int64_t opset = 18);

Tensor floats(Shape shape, const std::vector<float>& values);
Tensor ints(Shape shape, const std::vector<std::int64_t>& values);
/// Of rank 1.
Tensor ints(const std::vector<std::int64_t>& values);
Tensor zeros(Shape shape);

/// Types and shapes must be equal, and so must integers.
::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, double rtol = 1e-6, double atol = 0);

}  // namespace reprise::testing
