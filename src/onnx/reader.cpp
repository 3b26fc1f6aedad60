// Field numbers are those of onnx.proto.
#include "onnx/reader.hpp"

#include <algorithm>
#include <utility>

#include "core/limits.hpp"
#include "core/tensor.hpp"
#include "onnx/element_type.hpp"
#include "onnx/order.hpp"
#include "onnx/tensor_reader.hpp"

namespace reprise::onnx {
namespace {

using namespace wire;

std::string read_domain(Message& message) {
  std::string domain = message.get_string();
  return domain == "ai.onnx" ? "" : domain;
}

void read_opset(Message message, Opsets& opsets) {
  std::string domain;
  std::int64_t version = 0;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): domain = read_domain(message); break;
      case varint(2): version = message.get_int64(); break;
      default: message.skip();
    }
  }
  opsets[domain] = std::max(opsets[domain], version);
}

void read_dimension(Message message, ValueInfo& info, const Limits& limits) {
  check_limit(limits, &Limits::rank, info.shape.size() + 1, "'{}' has too many axes", info.name);
  info.shape.push_back(-1);
  info.symbols.emplace_back();
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): info.shape.back() = std::max<std::int64_t>(message.get_int64(), -1); break;
      case bytes(2): info.symbols.back() = message.get_string(); break;
      default: message.skip();
    }
  }
}

void note_unsupported(Graph& graph, const std::string& value, const std::string& kind) {
  graph.unsupported.try_emplace(value, kind);
}

/// If ElementType lacks `type`, records `value` as unsupported and returns true.
bool note_type(Graph& graph, const std::string& value, std::int64_t type) {
  const std::optional<std::string> lacking = lacking_type(type);
  if (lacking) note_unsupported(graph, value, "the element type " + *lacking);
  return lacking.has_value();
}

struct TensorHeader {
  std::string name;
  std::int64_t type = 0;
};

TensorHeader read_tensor_header(Message message) {
  TensorHeader header;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(2): header.type = message.get_int64(); break;
      case bytes(8): header.name = message.get_string(); break;
      default: message.skip();
    }
  }
  return header;
}

void read_sparse_initializer(Message message, Graph& graph) {
  const bool has_values = message.next(1, protozero::pbf_wire_type::length_delimited);
  const std::string name = has_values ? read_tensor_header(message.get_message()).name : "";
  note_unsupported(graph, name, "a sparse tensor");
  graph.initializers[name] = {};
}

void read_tensor_type(Message message, ValueInfo& info, Graph& graph, const Limits& limits) {
  while (message.next()) {
    switch (message.tag_and_type()) {
      case varint(1): {
        const std::int64_t number = message.get_int64();
        info.has_type = number != 0;
        if (info.has_type && !note_type(graph, info.name, number)) {
          info.type = element_type_from(number, fmt::format("'{}'", info.name));
        }
        break;
      }
      case bytes(2):
        info.has_rank = true;
        for (Message shape = message.get_message(); shape.next(1, protozero::pbf_wire_type::length_delimited);) {
          read_dimension(shape.get_message(), info, limits);
        }
        break;
      default: message.skip();
    }
  }
}

ValueInfo read_value_info(Message message, Graph& graph, const Limits& limits) {
  ValueInfo info;
  Message type;
  while (message.next()) {
    switch (message.tag_and_type()) {
      case bytes(1): info.name = message.get_string(); break;
      case bytes(2): type = message.get_message(); break;
      default: message.skip();
    }
  }
  if (info.name.empty()) fail(ErrorCode::invalid_model, "an input or output of a graph has no name");
  // An optional may hold a sequence, and a sequence holds tensors.
  while (type.next()) {
    switch (type.tag_and_type()) {
      case bytes(1): read_tensor_type(type.get_message(), info, graph, limits); continue;
      case bytes(4):
      case bytes(9): {
        if (info.is_sequence) note_unsupported(graph, info.name, "a sequence of what is no tensor");
        (type.tag() == 4 ? info.is_sequence : info.is_optional) = true;
        Message holder = type.get_message();
        type = holder.next(1, protozero::pbf_wire_type::length_delimited) ? holder.get_message() : Message{};
        continue;
      }
      case bytes(5): note_unsupported(graph, info.name, "a map"); break;
      case bytes(8): note_unsupported(graph, info.name, "a sparse tensor"); break;
      default: break;
    }
    type.skip();
  }
  return info;
}

/// Sorts out a model's own inputs and outputs, which a caller sees as tensors.
void settle_model_ends(Graph& graph) {
  for (const std::vector<ValueInfo>* ends : {&graph.inputs, &graph.outputs}) {
    for (const ValueInfo& end : *ends) {
      if (end.is_sequence) note_unsupported(graph, end.name, "a sequence as the model's input or output");
    }
  }
  for (ValueInfo& input : std::exchange(graph.inputs, {})) {
    const auto initializer = graph.initializers.find(input.name);
    const bool has_default = initializer != graph.initializers.end();
    if (has_default && !input.has_type)
      std::tie(input.type, input.has_type) = std::pair{initializer->second.type(), true};
    if (!input.has_type && !graph.unsupported.contains(input.name))
      fail(ErrorCode::invalid_model, "the input '{}' has no element type", input.name);
    (has_default || input.is_optional ? graph.optional_inputs : graph.inputs).push_back(std::move(input));
  }
}

/// The value of an attribute of this AttributeType when the file omits it, as protobuf writers may for zero or empty
/// values.
Attribute empty_attribute(std::int64_t type) {
  switch (type) {
    case 1: return 0.0f;
    case 2: return std::int64_t{0};
    case 3: return std::string{};
    case 6: return std::vector<float>{};
    case 7: return std::vector<std::int64_t>{};
    case 8: return std::vector<std::string>{};
    default: return {};
  }
}

template <class T>
std::vector<T>& list_in(Attribute& attribute) {
  if (!std::holds_alternative<std::vector<T>>(attribute)) attribute = std::vector<T>{};
  return std::get<std::vector<T>>(attribute);
}

class ModelReader {
 public:
  ModelReader(TensorReader tensors, const Limits& limits) : tensors_{std::move(tensors)}, limits_{limits} {}

  Model read(Message message) {
    Model model{.limits = limits_};
    std::optional<Message> graph;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(7): graph = message.get_message(); break;
        case bytes(8): read_opset(message.get_message(), model.opsets); break;
        case bytes(25): model.functions.push_back(read_function(message.get_message())); break;
        default: message.skip();
      }
    }
    if (!graph) fail(ErrorCode::invalid_model, "not an ONNX model: it holds no graph");
    std::ranges::stable_sort(model.functions, {}, &Function::key);
    model.graph = read_graph(*graph, 0);
    if (model.opsets.empty())
      fail(ErrorCode::invalid_model, "the model names no operator set; the file may be cut short");
    if (model.graph.outputs.empty()) fail(ErrorCode::invalid_model, "the model has no outputs");
    return model;
  }

 private:
  /// Gives the type of the attribute's tensor, or 0. A tensor of a type that ElementType lacks is left unread.
  std::int64_t read_attribute(Message message, int depth, Attributes& attributes) {
    std::int64_t tensor_type = 0;
    std::string name;
    std::string reference;
    std::int64_t type = 0;
    Attribute value;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): name = message.get_string(); break;
        case fixed32(2): value = message.get_float(); break;
        case varint(3): value = message.get_int64(); break;
        case bytes(4): value = message.get_string(); break;
        case bytes(5): {
          const Message tensor = message.get_message();
          tensor_type = read_tensor_header(tensor).type;
          if (!lacking_type(tensor_type)) value = tensors_.read(tensor).tensor;
          break;
        }
        case bytes(6): value = std::make_shared<const Graph>(read_graph(message.get_message(), depth + 1)); break;
        case fixed32(7): list_in<float>(value).push_back(message.get_float()); break;
        case bytes(7): append(list_in<float>(value), message.get_packed_float()); break;
        case varint(8): list_in<std::int64_t>(value).push_back(message.get_int64()); break;
        case bytes(8): append(list_in<std::int64_t>(value), message.get_packed_int64()); break;
        case bytes(9): list_in<std::string>(value).push_back(message.get_string()); break;
        case varint(20): type = message.get_int64(); break;
        case bytes(21): reference = message.get_string(); break;
        default: message.skip();
      }
    }
    if (std::holds_alternative<std::monostate>(value)) value = empty_attribute(type);
    if (!reference.empty()) value = AttributeReference{reference};
    attributes[name] = std::move(value);
    return tensor_type;
  }

  void read_node(Message message, int depth, Graph& graph) {
    check_limit(limits_, &Limits::nodes, ++nodes_, "the model has too many nodes");
    Node node;
    std::vector<std::int64_t> tensor_types;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): node.inputs.push_back(message.get_string()); break;
        case bytes(2): node.outputs.push_back(message.get_string()); break;
        case bytes(3): node.name = message.get_string(); break;
        case bytes(4): node.op_type = message.get_string(); break;
        case bytes(5): tensor_types.push_back(read_attribute(message.get_message(), depth, node.attributes)); break;
        case bytes(7): node.domain = read_domain(message); break;
        case bytes(8): node.overload = message.get_string(); break;
        default: message.skip();
      }
    }
    if (node.op_type.empty()) fail(ErrorCode::invalid_model, "the node '{}' names no operator", node.name);
    for (const std::int64_t type : tensor_types) {
      if (!node.outputs.empty()) note_type(graph, node.outputs[0], type);
    }
    graph.nodes.push_back(std::move(node));
  }

  void read_initializer(Message message, Graph& graph) {
    const TensorHeader header = read_tensor_header(message);
    const bool is_blank = note_type(graph, header.name, header.type);
    graph.initializers[header.name] = is_blank ? Tensor{} : tensors_.read(message).tensor;
  }

  Graph read_graph(Message message, int depth) {
    check_limit(limits_, &Limits::nesting, depth, "subgraphs nest too deep");
    Graph graph;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): read_node(message.get_message(), depth, graph); break;
        case bytes(5): read_initializer(message.get_message(), graph); break;
        case bytes(11): graph.inputs.push_back(read_value_info(message.get_message(), graph, limits_)); break;
        case bytes(12): graph.outputs.push_back(read_value_info(message.get_message(), graph, limits_)); break;
        case bytes(15): read_sparse_initializer(message.get_message(), graph); break;
        default: message.skip();
      }
    }
    if (depth == 0) settle_model_ends(graph);
    std::erase_if(graph.inputs, [&](const ValueInfo& input) { return graph.initializers.contains(input.name); });
    order_nodes(graph, depth > 0);
    return graph;
  }

  Function read_function(Message message) {
    Function function;
    while (message.next()) {
      switch (message.tag_and_type()) {
        case bytes(1): function.name = message.get_string(); break;
        case bytes(4): function.body.inputs.push_back({.name = message.get_string()}); break;
        case bytes(5): function.body.outputs.push_back({.name = message.get_string()}); break;
        case bytes(7): read_node(message.get_message(), 0, function.body); break;
        case bytes(9): read_opset(message.get_message(), function.opsets); break;
        case bytes(10): function.domain = read_domain(message); break;
        case bytes(11):
          note_type(function.body, function.name, read_attribute(message.get_message(), 0, function.defaults));
          break;
        case bytes(13): function.overload = message.get_string(); break;
        default: message.skip();
      }
    }
    order_nodes(function.body, false);
    return function;
  }

  TensorReader tensors_;
  Limits limits_;
  std::size_t nodes_ = 0;
};

/// Runs `parse` on a file's one message, and puts the file's name in any error.
template <class Parse>
auto parse_file(const SharedBytes& file, const std::optional<std::filesystem::path>& path, std::string_view kind,
                const Limits& limits, WatchedFiles& watched, const Parse& parse) {
  const std::string name = path ? fmt::format("'{}'", path->string()) : "the model's bytes";
  try {
    if (file.bytes.empty()) fail(ErrorCode::invalid_model, "the file is empty");
    reject_lfs_pointer(file.bytes, "the file");
    return parse(TensorReader{file.owner, path, limits, watched},
                 Message{reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", name, error.what());
  } catch (const protozero::exception&) {
    fail(ErrorCode::invalid_model, "{}: not an ONNX {}, or one that is truncated or damaged", name, kind);
  } catch (const std::bad_alloc&) {
    fail(ErrorCode::out_of_memory, "{}: no host memory to read it", name);
  } catch (const std::filesystem::filesystem_error& error) {
    fail(ErrorCode::io, "{}: cannot find '{}': {}", name, error.path1().string(), error.code().message());
  }
}

/// In a TensorProto, the field of an optional's tensor is that of a segment, which no tool writes.
NamedTensor read_tensor_or_optional(TensorReader tensors, Message message) {
  std::string name;
  for (Message fields = message; fields.next();) {
    switch (fields.tag_and_type()) {
      case bytes(1): name = fields.get_string(); break;
      case bytes(3): return {name, tensors.read(fields.get_message()).tensor};
      default: fields.skip();
    }
  }
  return tensors.read(message);
}

Model parse_model(const SharedBytes& file, const std::optional<std::filesystem::path>& path, const Limits& limits,
                  WatchedFiles& watched) {
  Model model = parse_file(file, path, "model", limits, watched, [&](TensorReader tensors, Message message) {
    return ModelReader{std::move(tensors), limits}.read(message);
  });
  model.files.all.assign(watched.begin(), watched.end());
  model.files.require_unchanged();
  return model;
}

}  // namespace

Model read_model(const std::filesystem::path& path, const Limits& limits) {
  WatchedFiles watched;
  return parse_model(keep_file(path, watched), path, limits, watched);
}

Model read_model_bytes(std::span<const std::byte> bytes, const Limits& limits) {
  const auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
  WatchedFiles none;
  return parse_model({*copy, copy}, std::nullopt, limits, none);
}

NamedTensor read_named_tensor(const std::filesystem::path& path, const Limits& limits) {
  WatchedFiles watched;
  NamedTensor named = parse_file(keep_file(path, watched), path, "tensor", limits, watched, read_tensor_or_optional);
  // Copy the data out of the mapped files, since nothing will check them for changes later.
  if (!watched.empty()) named.tensor = clone(named.tensor);
  for (const auto& file : watched) file->require_unchanged();
  return named;
}

bool holds_empty_optional(const std::filesystem::path& path) {
  WatchedFiles watched;
  return parse_file(keep_file(path, watched), path, "tensor", {}, watched, [](const TensorReader&, Message message) {
    // It has only a name and the kind of its element.
    for (; message.next(); message.skip()) {
      if (message.tag_and_type() != bytes(1) && message.tag_and_type() != varint(2)) return false;
    }
    return true;
  });
}

Tensor read_tensor(const std::filesystem::path& path, const Limits& limits) {
  return read_named_tensor(path, limits).tensor;
}

}  // namespace reprise::onnx
