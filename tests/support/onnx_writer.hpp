#pragma once

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "reprise/tensor.hpp"

/// Writes ONNX models for tests:
///
///     OnnxGraph{}.input("x", ElementType::float32, {"batch", 3})
///         .initializer("w", tensor_of<float>({3}, {1, 2, 3}))
///         .node("Add", {"x", "w"}, {"sum"})
///         .node("Softmax", {"sum"}, {"y"}, {{"axis", -1}})
///         .output("y", ElementType::float32)
///         .model();
namespace reprise::testing {

/// A tensor that owns a copy of `values`.
template <class T>
Tensor tensor_of(Shape shape, const std::vector<T>& values) {
  Tensor tensor{element_type_of<T>(), std::move(shape)};
  for (std::size_t i = 0; i < tensor.size(); ++i) tensor.mutable_values<T>()[i] = values.at(i);
  return tensor;
}

/// A TensorProto without its data.
inline std::string tensor_header(const std::string& name, ElementType type, const Shape& shape) {
  std::string proto;
  protozero::pbf_writer writer{proto};
  for (const std::int64_t extent : shape) writer.add_int64(1, extent);
  writer.add_int32(2, static_cast<std::int32_t>(type));
  writer.add_string(8, name);
  return proto;
}

/// The content of a .pb file.
inline std::string tensor_proto(const Tensor& tensor, const std::string& name = {}) {
  std::string proto = tensor_header(name, tensor.type(), tensor.shape());
  protozero::pbf_writer{proto}.add_bytes(9, reinterpret_cast<const char*>(tensor.bytes().data()),
                                         tensor.bytes().size());
  return proto;
}

inline std::vector<std::byte> bytes_from(const std::string& text) {
  const auto bytes = std::as_bytes(std::span{text});
  return {bytes.begin(), bytes.end()};
}

/// A fixed extent or a symbol.
struct OnnxDimension {
  OnnxDimension(std::integral auto extent) { protozero::pbf_writer{proto}.add_int64(1, extent); }
  template <std::size_t N>
  OnnxDimension(const char (&symbol)[N]) {
    protozero::pbf_writer{proto}.add_string(2, symbol);
  }
  std::string proto;
};

class OnnxGraph;

struct OnnxAttribute {
  OnnxAttribute(const char* name, std::integral auto value) { start(name, 2).add_int64(3, value); }
  OnnxAttribute(const char* name, double value) { start(name, 1).add_float(2, static_cast<float>(value)); }
  OnnxAttribute(const char* name, const std::string& value) { start(name, 3).add_string(4, value); }
  OnnxAttribute(const char* name, const Tensor& value) { start(name, 4).add_message(5, tensor_proto(value)); }
  OnnxAttribute(const char* name, const OnnxGraph& value);
  OnnxAttribute(const char* name, const std::vector<float>& values) {
    start(name, 6).add_packed_float(7, values.begin(), values.end());
  }
  /// Write the list as Shape{1, 2}.
  OnnxAttribute(const char* name, const Shape& values) {
    start(name, 7).add_packed_int64(8, values.begin(), values.end());
  }

  /// In a function's body: stands for the caller's attribute `target`.
  static OnnxAttribute reference(const char* name, const char* target) {
    OnnxAttribute attribute{name, Shape{}};
    protozero::pbf_writer{attribute.proto}.add_string(21, target);
    return attribute;
  }

  std::string proto;

 private:
  protozero::pbf_writer start(const char* name, int type) {
    protozero::pbf_writer writer{proto};
    writer.add_string(1, name);
    writer.add_int32(20, type);
    return protozero::pbf_writer{proto};
  }
};

class OnnxGraph {
 public:
  using Names = std::vector<std::string>;

  OnnxGraph& input(const std::string& name, ElementType type, const std::vector<OnnxDimension>& shape) {
    return declare(11, name, type, &shape);
  }
  OnnxGraph& output(const std::string& name, ElementType type, const std::vector<OnnxDimension>& shape) {
    return declare(12, name, type, &shape);
  }
  /// Declares no shape.
  OnnxGraph& output(const std::string& name, ElementType type) { return declare(12, name, type, nullptr); }
  /// Declares no type either.
  OnnxGraph& output(const std::string& name) {
    std::string info;
    protozero::pbf_writer{info}.add_string(1, name);
    return field(12, info);
  }

  OnnxGraph& initializer(const std::string& name, const Tensor& value) { return field(5, tensor_proto(value, name)); }
  /// An initializer whose data is in the file `location`.
  OnnxGraph& external(const std::string& name, ElementType type, const Shape& shape, const std::string& location,
                      const std::string& offset = "0") {
    std::string tensor = tensor_header(name, type, shape);
    protozero::pbf_writer writer{tensor};
    for (const auto& [key, value] : {std::pair{"location", location}, std::pair{"offset", offset}}) {
      protozero::pbf_writer entry{writer, 13};
      entry.add_string(1, key);
      entry.add_string(2, value);
    }
    writer.add_int32(14, 1);
    return field(5, tensor);
  }

  /// `op` is "Add", or "com.microsoft:Gelu" for another domain; functions are in the domain "local". The node is named
  /// after its first output.
  OnnxGraph& node(const std::string& op, const std::initializer_list<std::string>& inputs,
                  const std::initializer_list<std::string>& outputs,
                  const std::vector<OnnxAttribute>& attributes = {}) {
    return node_of(op, inputs, outputs, attributes);
  }
  /// The same for lists that are built at run time.
  OnnxGraph& node_of(const std::string& op, const Names& inputs, const Names& outputs,
                     const std::vector<OnnxAttribute>& attributes = {}) {
    std::string node;
    protozero::pbf_writer writer{node};
    for (const std::string& name : inputs) writer.add_string(1, name);
    for (const std::string& name : outputs) writer.add_string(2, name);
    if (!outputs.empty()) writer.add_string(3, outputs[0]);
    const std::size_t colon = op.find(':');
    writer.add_string(4, op.substr(colon + 1));
    for (const OnnxAttribute& attribute : attributes) writer.add_message(5, attribute.proto);
    if (colon != std::string::npos) writer.add_string(7, op.substr(0, colon));
    nodes_.push_back(node);
    return field(1, node);
  }

  /// Defines "local:<name>" as the nodes of `body`.
  OnnxGraph& function(const std::string& name, const Names& inputs, const Names& outputs, const OnnxGraph& body) {
    std::string function;
    protozero::pbf_writer writer{function};
    writer.add_string(1, name);
    for (const std::string& input : inputs) writer.add_string(4, input);
    for (const std::string& output : outputs) writer.add_string(5, output);
    for (const std::string& node : body.nodes_) writer.add_message(7, node);
    writer.add_string(10, "local");
    functions_.push_back(function);
    return *this;
  }

  /// Adds any field of GraphProto.
  OnnxGraph& field(std::uint32_t number, const std::string& content) {
    protozero::pbf_writer{proto_}.add_message(number, content);
    return *this;
  }

  const std::string& proto() const { return proto_; }

  /// The content of an .onnx file.
  std::vector<std::byte> model(std::int64_t opset = 18) const {
    std::string model;
    protozero::pbf_writer writer{model};
    writer.add_int64(1, 10);
    writer.add_message(7, proto_);
    for (const std::string domain : {"", "com.microsoft", "local"}) {
      protozero::pbf_writer entry{writer, 8};
      entry.add_string(1, domain);
      entry.add_int64(2, domain.empty() ? opset : 1);
    }
    for (const std::string& function : functions_) writer.add_message(25, function);
    return bytes_from(model);
  }

 private:
  OnnxGraph& declare(std::uint32_t number, const std::string& name, ElementType type,
                     const std::vector<OnnxDimension>* shape) {
    std::string tensor;
    protozero::pbf_writer{tensor}.add_int32(1, static_cast<std::int32_t>(type));
    if (shape != nullptr) {
      std::string dimensions;
      for (const OnnxDimension& dimension : *shape) protozero::pbf_writer{dimensions}.add_message(1, dimension.proto);
      protozero::pbf_writer{tensor}.add_message(2, dimensions);
    }
    std::string info;
    protozero::pbf_writer writer{info};
    writer.add_string(1, name);
    protozero::pbf_writer{writer, 2}.add_message(1, tensor);
    return field(number, info);
  }

  std::string proto_;
  Names nodes_;
  Names functions_;
};

inline OnnxAttribute::OnnxAttribute(const char* name, const OnnxGraph& value) {
  start(name, 5).add_message(6, value.proto());
}

}  // namespace reprise::testing
