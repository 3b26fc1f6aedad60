#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "ir/evaluator.hpp"
#include "ops/call.hpp"
#include "ops/lower.hpp"

namespace reprise::ops {

/// A graph being lowered, and the names that it has defined so far.
struct Scope {
  const onnx::Graph* graph = nullptr;
  const Scope* outer = nullptr;  ///< Of a subgraph.
  std::int64_t opset = 0;
  int depth = 0;
  /// Inside a function: the function, the node that called it, and the calls that led here.
  const onnx::Function* function = nullptr;
  const Call* caller = nullptr;
  std::string prefix;
  /// A function's input that the caller left out has no value.
  std::unordered_map<std::string_view, std::optional<Expr>> values;
};

/// Walks a model's graphs, and hands each node to its operator.
class Lowering {
 public:
  Lowering(const onnx::Model& model, const std::vector<InputSignature>& inputs);

  Lowered run() &&;
  Results run_subgraph(const onnx::Graph& graph, const Scope& outer, const Results& arguments);

  ir::Builder& builder() { return builder_; }
  /// Computes `x` on the host, and notes the inputs that it read. Refuses what belongs on the device.
  Tensor evaluate(Expr x);

 private:
  Results run_graph(Scope& scope);
  void run_node(const onnx::Node& node, Scope& scope);
  Results run_function(const onnx::Function& function, const Call& call, const onnx::Node& node, const Scope& outer);
  std::optional<Expr> look_up(const std::string& name, const Scope& scope);
  Expr fold(Expr x);
  Tensor read_input(std::int64_t index);

  const onnx::Model& model_;
  const std::vector<InputSignature>& inputs_;
  ir::Builder builder_;
  ir::Evaluator evaluator_;
  std::set<ir::Value> cleared_for_host_;
  std::set<std::size_t> read_inputs_;
  std::vector<std::string> node_names_;
  std::unordered_map<std::string, int> origins_;
  int origin_ = -1;
  std::int64_t steps_ = 0;
};

/// The model's own definition of a node's operator, or null.
const onnx::Function* function_for(const onnx::Model& model, const onnx::Node& node);

}  // namespace reprise::ops
