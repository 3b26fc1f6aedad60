#include "host.hpp"

#include <algorithm>
#include <cmath>

#include "core/element_type.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"
#include "host_run.hpp"
#include "ir/host_math.hpp"
#include "ir/verify.hpp"
#include "onnx/reader.hpp"

namespace reprise::testing {

Lowered lower_first(const onnx::Model& model, const std::vector<ops::InputSignature>& inputs) {
  ops::require_supported(model);
  Lowered lowered;
  ops::NodeNames names;
  ops::lower(model, inputs, names, [&](const lowering::Segment& segment) {
    for (const ir::Program& program : segment.programs) ir::verify(lowered.program = program);
    lowered.is_cut = !segment.is_last();
    lowered.read_inputs = segment.assumptions.inputs();
    return std::nullopt;
  });
  lowered.node_names = names.all();
  return lowered;
}

Lowered lower_for(const onnx::Model& model, const std::vector<Tensor>& inputs) {
  return lower_first(model, signature_of(inputs));
}

std::vector<Tensor> run_on_host(const onnx::Model& model, const std::vector<Tensor>& inputs) {
  ops::require_supported(model);
  return HostRun{model, inputs}.outputs;
}

std::vector<Tensor> run_on_host(const OnnxGraph& graph, const std::vector<Tensor>& inputs, std::int64_t opset) {
  return run_on_host(onnx::read_model_bytes(graph.model(opset)), inputs);
}

onnx::Model one_node(const std::string& op, const std::vector<Tensor>& inputs,
                     const std::vector<OnnxAttribute>& attributes, std::int64_t opset, int outputs) {
  OnnxGraph graph;
  OnnxGraph::Names input_names;
  OnnxGraph::Names output_names;
  for (const Tensor& input : inputs) {
    graph.input(input_names.emplace_back("x" + std::to_string(input_names.size())), input.type(), {});
  }
  for (int i = 0; i < outputs; ++i) graph.output(output_names.emplace_back("y" + std::to_string(i)));
  return onnx::read_model_bytes(graph.node_of(op, input_names, output_names, attributes).model(opset));
}

Tensor run_node(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<OnnxAttribute>& attributes,
                std::int64_t opset) {
  return run_on_host(one_node(op, inputs, attributes, opset), inputs)[0];
}

Tensor floats(Shape shape, const std::vector<float>& values) { return tensor_of(std::move(shape), values); }
Tensor ints(Shape shape, const std::vector<std::int64_t>& values) { return tensor_of(std::move(shape), values); }
Tensor ints(const std::vector<std::int64_t>& values) { return tensor_of({std::ssize(values)}, values); }
Tensor zeros(Shape shape) { return {ElementType::float32, std::move(shape)}; }

::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, double rtol, double atol) {
  using ::testing::AssertionFailure;
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return AssertionFailure() << fmt::format("got {} {}, expected {} {}", name_of(actual.type()),
                                             to_string(actual.shape()), name_of(expected.type()),
                                             to_string(expected.shape()));
  }
  if (is_packed_type(actual.type())) return matches(unpacked(actual), unpacked(expected));
  const Tensor got = ir::host::cast(actual, ElementType::float64);
  const Tensor wanted = ir::host::cast(expected, ElementType::float64);
  const std::size_t width = bytes_of(actual.type());
  const std::span<const double> a = got.values<double>();
  const std::span<const double> b = wanted.values<double>();
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool near = a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) ||
                      (std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= atol + rtol * std::abs(b[i]));
    if (is_float(actual.type())
            ? near
            : std::ranges::equal(actual.bytes().subspan(i * width, width), expected.bytes().subspan(i * width, width)))
      continue;
    return AssertionFailure() << fmt::format("element {} is {}, expected {}", i, a[i], b[i]);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace reprise::testing
