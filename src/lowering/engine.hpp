#pragma once

#include <string>
#include <unordered_map>

#include "lowering/call.hpp"
#include "lowering/control/live_names.hpp"
#include "lowering/control/segmenter.hpp"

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
  std::size_t position = 0;       ///< Of the node being lowered.
  std::optional<LiveNames> live;  ///< Made when first needed.
};

/// Walks a model's graphs, and hands each node to its operator.
class Lowering {
 public:
  Lowering(const onnx::Model& model, const std::vector<InputSignature>& inputs, NodeNames& names, const Follow& follow);

  Assumptions run() &&;
  Results run_subgraph(const onnx::Graph& graph, const Scope& outer, const Results& arguments);
  /// The values of enclosing graphs that `graph` reads.
  Results captures(const onnx::Graph& graph, const Scope& outer);

  const Limits& limits() const { return model_.limits; }
  ir::Builder& builder() { return builder_; }
  Segmenter& segmenter() { return segmenter_; }
  FoldBudget& budget() { return budget_; }
  HostValues& host() { return host_; }
  std::int64_t nodes_lowered() const { return steps_; }

  /// The value of `x`: computed on the host, or else read back at a cut.
  Tensor evaluate(Expr x);
  /// Segmenter::compute, with the values that the rest of the model needs.
  void compute(std::vector<Segmenter::Write> writes, const Results& wanted = {});
  /// Ends the open segment, and gives its answer.
  Tensor cut();
  /// Runs `work`, unless it would need a cut or gives false: then nothing of it stays, and this gives false.
  bool without_cuts(const std::function<bool()>& work);
  /// Gives up such work, if any is under way.
  void expect_cut() const;

 private:
  struct CutNeeded {};

  Results run_graph(Scope& scope);
  void run_node(const onnx::Node& node, Scope& scope);
  Results run_function(const onnx::Function& function, const Call& call, const onnx::Node& node, const Scope& outer);
  std::optional<Expr> look_up(const std::string& name, const Scope& scope);
  void check_effort() const;
  Expr fold(Expr x);
  Expr read_input(std::size_t place);
  std::vector<Segmenter::Write> write_outputs(const Results& results);
  std::vector<ir::Value> live_values();
  void set_origin(int origin);

  const onnx::Model& model_;
  const std::vector<InputSignature>& inputs_;
  NodeNames& names_;
  ir::Builder builder_;
  FoldBudget budget_;
  HostValues host_;
  Segmenter segmenter_;
  std::vector<Scope*> active_;  ///< Outermost first.
  int origin_ = -1;
  std::int32_t node_start_ = 0;  ///< The first value that the node being lowered may have made.
  std::int64_t steps_ = 0;
  std::size_t tries_ = 0;  ///< As `steps_`, but with what was given up, and with the inputs of nodes.
  int trials_ = 0;
};

}  // namespace reprise::ops
