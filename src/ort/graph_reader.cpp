#include "ort/graph_reader.hpp"

#include <algorithm>
#include <set>

#include "core/limits.hpp"
#include "core/tensor.hpp"
#include "onnx/element_type.hpp"
#include "onnx/order.hpp"

namespace reprise::ort {
namespace {

bool is_absent(const Ort::ConstValueInfo& value) { return value == nullptr || value.GetName().empty(); }

std::string domain_of(const std::string& name) { return name == "ai.onnx" ? "" : name; }

/// Notes in `graph` a value that is made of something else than Tensors.
onnx::ValueInfo describe(const Ort::ConstValueInfo& value, onnx::Graph& graph) {
  onnx::ValueInfo info{.name = value.GetName()};
  const OrtTypeInfo* raw = nullptr;
  if (!Ort::Status{Ort::GetApi().GetValueInfoTypeInfo(value, &raw)}.IsOK() || raw == nullptr) return info;
  Ort::ConstTypeInfo type{raw};
  Ort::TypeInfo in_optional{nullptr};
  Ort::TypeInfo in_sequence{nullptr};
  if (type.GetONNXType() == ONNX_TYPE_OPTIONAL) {
    info.is_optional = true;
    in_optional = type.GetOptionalTypeInfo().GetOptionalElementType();
    type = in_optional.GetConst();
  }
  if (type.GetONNXType() == ONNX_TYPE_SEQUENCE) {
    info.is_sequence = true;
    in_sequence = type.GetSequenceTypeInfo().GetSequenceElementType();
    type = in_sequence.GetConst();
  }
  if (type.GetONNXType() != ONNX_TYPE_TENSOR) {
    graph.unsupported[info.name] = "a value that is no dense tensor";
    return info;
  }
  const auto tensor = type.GetTensorTypeAndShapeInfo();
  if (const std::optional<std::string> lacking = onnx::lacking_type(tensor.GetElementType())) {
    graph.unsupported[info.name] = "the element type " + *lacking;
    return info;
  }
  info.type = onnx::element_type_from(tensor.GetElementType(), info.name);
  info.has_type = true;
  info.has_rank = tensor.HasShape();
  info.shape = tensor.GetShape();
  for (const char* name : tensor.GetSymbolicDimensions()) info.symbols.emplace_back(name != nullptr ? name : "");
  info.symbols.resize(info.shape.size());
  return info;
}

template <class T>
T single(const Ort::ConstOpAttr& attribute) {
  T value{};
  check(attribute.GetValue(value));
  return value;
}

template <class T>
std::vector<T> several(const Ort::ConstOpAttr& attribute) {
  std::vector<T> values;
  check(attribute.GetValueArray(values));
  return values;
}

onnx::Attribute read_attribute(const Ort::ConstOpAttr& attribute) {
  // ONNX Runtime has no kind for a type, such as Optional's, which no lowering needs.
  OrtOpAttrType kind = ORT_OP_ATTR_UNDEFINED;
  if (!Ort::Status{Ort::GetApi().OpAttr_GetType(attribute, &kind)}.IsOK()) return {};
  switch (kind) {
    case ORT_OP_ATTR_INT: return single<std::int64_t>(attribute);
    case ORT_OP_ATTR_FLOAT: return single<float>(attribute);
    case ORT_OP_ATTR_STRING: return single<std::string>(attribute);
    case ORT_OP_ATTR_INTS: return several<std::int64_t>(attribute);
    case ORT_OP_ATTR_FLOATS: return several<float>(attribute);
    case ORT_OP_ATTR_STRINGS: return several<std::string>(attribute);
    case ORT_OP_ATTR_TENSOR: {
      Ort::Value value{nullptr};
      check(attribute.GetTensorAttributeAsOrtValue(value));
      return clone(view_of(value.GetConst()));
    }
    default: return {};
  }
}

}  // namespace

Values values_read_by(const Ort::ConstNode& node) {
  Values values = node.GetInputs();
  std::ranges::copy(node.GetImplicitInputs(), std::back_inserter(values));
  std::erase_if(values, is_absent);
  return values;
}

Values outputs_of(const Ort::ConstNode& node) {
  Values values = node.GetOutputs();
  std::erase_if(values, is_absent);
  return values;
}

onnx::ValueInfo describe(const Ort::ConstValueInfo& value) {
  onnx::Graph unused;
  return describe(value, unused);
}

onnx::Graph inputs_of(const Ort::ConstGraph& graph) {
  onnx::Graph ends;
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    if (!input.IsConstantInitializer()) ends.inputs.push_back(describe(input, ends));
  }
  return ends;
}

Tensor view_of(const Ort::ConstValue& value) {
  const Ort::TensorTypeAndShapeInfo info = value.GetTensorTypeAndShapeInfo();
  return {onnx::element_type_from(info.GetElementType(), "a tensor"),
          info.GetShape(),
          {static_cast<const std::byte*>(value.GetTensorRawData()), value.GetTensorSizeInBytes()}};
}

GraphReader::GraphReader(const Ort::ConstGraph& graph, const UserInitializers& given, Weights weights,
                         const Limits& limits)
    : given_{given}, weights_{weights}, limits_{limits} {
  for (const auto& [domain, version] : graph.GetOperatorSets()) opsets_[domain_of(domain)] = version;
}

onnx::Model GraphReader::read(std::span<const Ort::ConstNode> nodes, const Values& inputs, const Values& outputs) {
  return {.graph = read_graph(nodes, inputs, outputs, 0), .opsets = opsets_, .limits = limits_};
}

/// A constant becomes an initializer of each graph that reads it.
void GraphReader::note_constant(const Ort::ConstValueInfo& value, onnx::Graph& graph) {
  const onnx::ValueInfo info = describe(value, graph);
  const Tensor* given = given_.find(info.name);
  if (!value.IsConstantInitializer()) return;
  Tensor& weight = graph.initializers[info.name];
  if (!info.has_type) return;
  if (given != nullptr) {
    if (known_.try_emplace(given, *given).second) weight_bytes_ += given->bytes().size();
    weight = *given;
    return;
  }
  Ort::ConstValue data;
  check(value.GetInitializer(data));
  if (data == nullptr) fail(ErrorCode::unsupported, "ONNX Runtime does not show the constant '{}'", info.name);
  const auto [entry, is_new] = known_.try_emplace(static_cast<const OrtValue*>(data));
  if (is_new) {
    entry->second = weights_ == Weights::copied ? clone(view_of(data)) : view_of(data);
    weight_bytes_ += entry->second.bytes().size();
  }
  weight = entry->second;
}

onnx::Node GraphReader::read_node(const Ort::ConstNode& source, int depth, onnx::Graph& graph) {
  onnx::Node node{
      .name = source.GetName(), .domain = domain_of(source.GetDomain()), .op_type = source.GetOperatorType()};
  const auto name_of = [&](const Ort::ConstValueInfo& value) -> std::string {
    if (is_absent(value)) return {};
    note_constant(value, graph);
    return value.GetName();
  };
  std::ranges::transform(source.GetInputs(), std::back_inserter(node.inputs), name_of);
  std::ranges::transform(source.GetOutputs(), std::back_inserter(node.outputs), name_of);
  for (const Ort::ConstOpAttr& attribute : source.GetAttributes())
    node.attributes[attribute.GetName()] = read_attribute(attribute);
  for (const auto& [name, body] : source.GetSubgraphs()) {
    node.attributes[name] = std::make_shared<const onnx::Graph>(
        read_graph(body.GetNodes(), body.GetInputs(), body.GetOutputs(), depth + 1));
  }
  return node;
}

onnx::Graph GraphReader::read_graph(std::span<const Ort::ConstNode> nodes, const Values& inputs, const Values& outputs,
                                    int depth) {
  check_limit(limits_, &Limits::nesting, depth, "subgraphs nest too deep");
  onnx::Graph graph;
  std::set<std::string> seen;
  for (const Ort::ConstValueInfo& input : inputs) {
    note_constant(input, graph);
    if (!input.IsConstantInitializer() && seen.insert(input.GetName()).second)
      graph.inputs.push_back(describe(input, graph));
  }
  for (const Ort::ConstValueInfo& output : outputs) {
    note_constant(output, graph);
    graph.outputs.push_back(describe(output, graph));
  }
  for (const Ort::ConstNode& node : nodes) graph.nodes.push_back(read_node(node, depth, graph));
  onnx::order_nodes(graph, depth > 0);
  return graph;
}

}  // namespace reprise::ort
