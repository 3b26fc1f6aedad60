#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "reprise/limits.hpp"
#include "reprise/tensor.hpp"

namespace reprise {
class WatchedFile;
}

/// An ONNX file as plain data. The domain "ai.onnx" is always spelled "".
namespace reprise::onnx {

/// An input or output as the graph declares it.
struct ValueInfo {
  std::string name;
  ElementType type = ElementType::float32;
  Shape shape;                       ///< -1 where the extent is open.
  std::vector<std::string> symbols;  ///< For each axis, the name of its open extent, or empty.
  bool has_rank = false;             ///< False if no shape is declared.
  bool has_type = false;             ///< True for every input of a model. Outputs may be declared by name alone.
  bool is_sequence = false;          ///< The rest then describes its tensors.
  bool is_optional = false;
};

struct Graph;

/// In a function's body: the value of the calling node's attribute of this name.
struct AttributeReference {
  std::string name;
};

/// std::monostate stands for attribute kinds that no supported operator takes, such as sparse tensors.
using Attribute =
    std::variant<std::monostate, std::int64_t, float, std::string, Tensor, std::shared_ptr<const Graph>,
                 std::vector<std::int64_t>, std::vector<float>, std::vector<std::string>, AttributeReference>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Node {
  std::string name;
  std::string domain;
  std::string op_type;
  std::string overload;
  std::vector<std::string> inputs;   ///< An empty name is an optional input left out.
  std::vector<std::string> outputs;  ///< An empty name is an optional output left out.
  Attributes attributes;
};

struct Graph {
  std::vector<ValueInfo> inputs;
  /// The inputs of a model that need not be given, and that `inputs` does not list. Such a one is its initializer, or
  /// else an empty optional: see with_inputs().
  std::vector<ValueInfo> optional_inputs;
  std::vector<ValueInfo> outputs;
  std::map<std::string, Tensor, std::less<>> initializers;
  std::vector<Node> nodes;            ///< Producers come before their users.
  std::vector<std::string> captures;  ///< The values of enclosing graphs that this one, or one inside it, reads.
  /// Values that a Tensor cannot hold, each with a phrase for the error, such as "the element type string". Their types
  /// and data are left blank.
  std::map<std::string, std::string, std::less<>> unsupported;
};

/// The version of each domain.
using Opsets = std::map<std::string, std::int64_t, std::less<>>;

/// An operator that the model defines itself.
struct Function {
  std::string domain;
  std::string name;
  std::string overload;
  Opsets opsets;
  Attributes defaults;
  Graph body;

  auto key() const { return std::tie(domain, name, overload); }
};

/// The memory-mapped files that a model's tensors point into. The tensors keep them mapped.
struct MappedFiles {
  std::vector<std::weak_ptr<const WatchedFile>> all;

  /// Throws if a file has been modified. Call it after reading weights, to know that what was read is valid.
  void require_unchanged() const;
};

struct Model {
  Graph graph;
  Opsets opsets;
  std::vector<Function> functions;  ///< Sorted by key.
  Limits limits{};                  ///< The limits that it was read with. Lowering and runs obey them too.
  MappedFiles files{};
};

/// The model in which the optional inputs with these names must be given. They follow the other inputs, in this order.
/// It shares the weights.
Model with_inputs(Model model, std::span<const std::string> names);

/// The model's own definition of a node's operator, or null.
const Function* function_for(const Model& model, const Node& node);

/// Node names are truncated to this length in messages and reports, because lowering keeps a copy of the name for every
/// call of a function.
inline constexpr std::size_t kLongestName = 1024;
std::string shortened(const std::string& name);
/// "name (OpType)". A node without a name goes by its first output's.
std::string describe(const Node& node);

}  // namespace reprise::onnx
