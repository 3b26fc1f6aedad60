#pragma once

#include <string>
#include <unordered_map>

#include "lowering/call.hpp"
#include "lowering/control/live_names.hpp"
#include "lowering/control/segmenter.hpp"

namespace reprise::lowering {

/// A graph being lowered, and the names that it has defined so far.
struct Scope {
  const onnx::Graph* graph = nullptr;
  const Scope* outer = nullptr;  ///< For a subgraph: the enclosing scope.
  std::int64_t opset = 0;
  int depth = 0;
  /// Inside a function: the function, the node that called it, and the chain of calls as a prefix for node names.
  const onnx::Function* function = nullptr;
  const Call* caller = nullptr;
  std::string prefix;
  /// A function's input that the caller left out has no value.
  std::unordered_map<std::string_view, std::optional<AnyValue>> values;
  std::size_t position = 0;       ///< The index of the node being lowered.
  std::optional<LiveNames> live;  ///< Made when first needed.
};

/// Walks a model's graphs, and hands each node to its operator.
class Engine {
 public:
  Engine(const OperatorTable& operators, const onnx::Model& model, const std::vector<InputSignature>& inputs,
         NodeNames& names, const Follow& follow, ir::SymbolValues symbol_values = {}, Hardware hardware = {});

  void run() &&;
  AnyValues run_subgraph(const onnx::Graph& graph, const Scope& outer, const AnyValues& arguments);
  std::optional<AnyValue> look_up(const std::string& name, const Scope& scope);
  /// The tensors of enclosing graphs that `graph` reads.
  Results captures(const onnx::Graph& graph, const Scope& outer);

  const Limits& limits() const { return model_.limits; }
  const Hardware& hardware() const { return hardware_; }
  ir::Builder& builder() { return builder_; }
  ir::Symbols& symbols() { return symbols_; }
  Segmenter& segmenter() { return segmenter_; }
  FoldBudget& budget() { return budget_; }
  HostValues& host() { return host_; }
  /// The node being lowered.
  int origin() const { return origin_; }
  std::int64_t nodes_lowered() const { return steps_; }

  /// The value of `x`: computed on the host, or else read back at a cut.
  Tensor evaluate(Expr x);
  /// The same for a few int64, as formulas. What the host cannot express in the symbols so far gets new ones.
  Dims evaluate_dims(Expr x);
  /// The name for a symbol that the current node makes.
  std::string symbol_name() const;
  /// Calls Segmenter::compute, passing as live the values that the rest of the model still needs.
  void compute(std::vector<Segmenter::Write> writes, const Results& wanted = {});
  /// Ends the open segment, and returns the answer that the host reads at its end.
  Tensor cut();
  /// The same for an int64 answer, whose elements become symbols.
  Dims cut_for_dims();
  /// Runs `work` speculatively. If it needs a cut, differs between a loop's iterations or returns false, its effects on
  /// the segment are rolled back and this returns false.
  bool without_cuts(const std::function<bool()>& work);
  /// Call this before a cut. Inside without_cuts() it abandons the speculative work.
  void expect_cut() const;
  bool may_cut() const { return trials_ == 0; }

 private:
  struct CutNeeded {};

  AnyValues run_graph(Scope& scope);
  void run_node(const onnx::Node& node, Scope& scope);
  AnyValues run_function(const onnx::Function& function, const Call& call, const onnx::Node& node, const Scope& outer);
  void check_effort() const;
  AnyValue finish_output(AnyValue value, const std::string& name);
  Expr fold(Expr x);
  void read_back(ir::Value value);
  std::vector<Dims> input_shapes();
  Expr read_input(std::size_t place, const Dims& shape);
  void check_size(std::string_view role, std::string_view name, ElementType type, const Dims& shape) const;
  std::vector<Segmenter::Write> write_outputs(const AnyValues& results);
  std::vector<ir::Value> live_values();
  void set_origin(int origin);

  const OperatorTable& operators_;
  const onnx::Model& model_;
  const std::vector<InputSignature>& inputs_;
  NodeNames& names_;
  Hardware hardware_;
  ir::Symbols symbols_;
  ir::Builder builder_{&symbols_};
  FoldBudget budget_;
  HostValues host_;
  Segmenter segmenter_;
  std::vector<Scope*> active_;  ///< Outermost first.
  int origin_ = -1;
  std::int32_t node_start_ = 0;  ///< The id of the first value that the current node can have made.
  std::int64_t steps_ = 0;
  std::size_t tries_ = 0;  ///< The effort so far. Unlike `steps_`, it includes rolled-back work and name lookups.
  int trials_ = 0;
};

}  // namespace reprise::lowering
