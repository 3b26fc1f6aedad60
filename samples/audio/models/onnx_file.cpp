#include "models/onnx_file.hpp"

#include <algorithm>
#include <cstring>
#include <protozero/pbf_reader.hpp>

namespace audio::onnx {
namespace {

using Reader = protozero::pbf_reader;

bool is_packed(const Reader& field) { return field.wire_type() == protozero::pbf_wire_type::length_delimited; }

template <class T>
void read_ints(Reader& field, std::vector<T>& to) {
  if (!is_packed(field)) return to.push_back(static_cast<T>(field.get_int64()));
  for (const std::int64_t value : field.get_packed_int64()) to.push_back(static_cast<T>(value));
}

void read_floats(Reader& field, std::vector<double>& to) {
  if (!is_packed(field)) return to.push_back(field.get_float());
  for (const float value : field.get_packed_float()) to.push_back(value);
}

template <class T>
void read_raw(protozero::data_view raw, std::vector<double>& to) {
  for (std::size_t at = 0; at + sizeof(T) <= raw.size(); at += sizeof(T)) {
    T value;
    std::memcpy(&value, raw.data() + at, sizeof(T));
    to.push_back(static_cast<double>(value));
  }
}

std::pair<std::string, Constant> read_tensor(Reader field) {
  enum { kDims = 1, kType = 2, kFloats = 4, kInt32s = 5, kInt64s = 7, kName = 8, kRaw = 9 };
  enum { kFloat32 = 1, kInt32 = 6, kInt64 = 7 };
  std::string name;
  Constant tensor;
  int type = 0;
  protozero::data_view raw;
  while (field.next()) {
    switch (field.tag()) {
      case kDims: read_ints(field, tensor.shape); break;
      case kType: type = field.get_int32(); break;
      case kFloats: read_floats(field, tensor.numbers); break;
      case kInt32s:
      case kInt64s: read_ints(field, tensor.numbers); break;
      case kName: name = field.get_string(); break;
      case kRaw: raw = field.get_view(); break;
      default: field.skip();
    }
  }
  if (type == kFloat32) read_raw<float>(raw, tensor.numbers);
  if (type == kInt32) read_raw<std::int32_t>(raw, tensor.numbers);
  if (type == kInt64) read_raw<std::int64_t>(raw, tensor.numbers);
  double count = 1;
  for (const std::int64_t extent : tensor.shape) count *= static_cast<double>(extent);
  tensor.is_integer = type == kInt32 || type == kInt64;
  tensor.is_readable = (type == kFloat32 || tensor.is_integer) && count == static_cast<double>(tensor.numbers.size());
  return {name, std::move(tensor)};
}

void read_attribute(Reader field, Node& node) {
  enum { kName = 1, kFloat = 2, kInt = 3, kText = 4, kTensor = 5, kFloats = 7, kInts = 8 };
  std::string name;
  std::string text;
  Constant value;
  while (field.next()) {
    const auto tag = field.tag();
    switch (tag) {
      case kName: name = field.get_string(); break;
      case kText: text = field.get_string(); break;
      case kTensor: value = read_tensor(field.get_message()).second; break;
      case kFloat:
      case kFloats: read_floats(field, value.numbers); break;
      case kInt:
      case kInts: read_ints(field, value.numbers), value.is_integer = true; break;
      default: field.skip();
    }
    if (tag == kFloats || tag == kInts) value.shape = {std::ssize(value.numbers)};
  }
  if (!text.empty()) node.texts[name] = text;
  node.attributes[name] = std::move(value);
}

Node read_node(Reader field) {
  enum { kInput = 1, kOutput = 2, kName = 3, kType = 4, kAttribute = 5, kDomain = 7 };
  Node node;
  while (field.next()) {
    switch (field.tag()) {
      case kInput: node.inputs.push_back(field.get_string()); break;
      case kOutput: node.outputs.push_back(field.get_string()); break;
      case kName: node.name = field.get_string(); break;
      case kType: node.type = field.get_string(); break;
      case kAttribute: read_attribute(field.get_message(), node); break;
      case kDomain: node.domain = field.get_string(); break;
      default: field.skip();
    }
  }
  return node;
}

}  // namespace

// Exporters write the largest int64 for "to the end", and a double rounds that out of range.
Ints Constant::ints() const {
  Ints all;
  for (const double number : numbers) all.push_back(static_cast<std::int64_t>(std::clamp(number, -0x1p60, 0x1p60)));
  return all;
}

double Node::number(const std::string& key, double fallback) const {
  const auto found = attributes.find(key);
  if (found == attributes.end()) return fallback;
  // Some writers leave a zero out.
  return found->second.numbers.empty() ? 0 : found->second.numbers.front();
}

Ints Node::ints(const std::string& key, Ints fallback) const {
  return attributes.contains(key) ? attributes.at(key).ints() : std::move(fallback);
}

Graph parse_model(std::string_view bytes) {
  enum { kNode = 1, kInitializer = 5, kGraph = 7 };
  Graph graph;
  for (Reader model{bytes.data(), bytes.size()}; model.next(kGraph);) {
    for (Reader field = model.get_message(); field.next();) {
      switch (field.tag()) {
        case kNode: graph.nodes.push_back(read_node(field.get_message())); break;
        case kInitializer: graph.initializers.insert(read_tensor(field.get_message())); break;
        default: field.skip();
      }
    }
  }
  return graph;
}

}  // namespace audio::onnx
