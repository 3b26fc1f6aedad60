#include "ort/claims.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "ops/lower.hpp"
#include "ort/custom_ops.hpp"
#include "ort/graph_reader.hpp"

namespace reprise::ort {
namespace {

/// Limits on sizes show only in lowering, which needs every shape.
void try_lowering(const onnx::Model& model) {
  std::vector<ops::InputSignature> signature;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (!input.has_rank || std::ranges::any_of(input.shape, [](std::int64_t extent) { return extent < 0; })) return;
    signature.push_back({input.type, input.shape});
  }
  ops::NodeNames names;
  ops::lower(model, signature, names, [](const ops::Segment&) { return std::nullopt; });
}

class Judge {
 public:
  Judge(const Ort::ConstGraph& graph, const ClaimRules& rules) : reader_{graph, GraphReader::Weights::viewed}, rules_{rules} {}

  /// Empty if Reprise takes the node.
  std::string objection_to(const Ort::ConstNode& node) try {
    if (!node.GetEpName().empty()) return "an earlier provider has it";
    // Nobody else could take it, and compiling it names any fault.
    if (is_custom(node)) return {};
    if (!rules_.takes_standard_operators) return "only custom operators are taken";
    const onnx::Model model = reader_.read({&node, 1}, values_read_by(node), outputs_of(node));
    if (!std::ranges::all_of(model.graph.inputs, &onnx::ValueInfo::has_type) && model.graph.unsupported.empty())
      return "the type of an input is unknown";
    ops::require_supported(model);
    try_lowering(model);
    return {};
  } catch (const std::exception& error) {
    return error.what();
  }

 private:
  GraphReader reader_;
  const ClaimRules& rules_;
};

}  // namespace

std::vector<Nodes> claim(const Ort::ConstGraph& graph, const ClaimRules& rules) {
  Judge judge{graph, rules};
  // ONNX Runtime asks about a body before the node that holds it.
  if (const Ort::ConstNode parent = graph.GetParentNode(); parent != nullptr && judge.objection_to(parent).empty())
    return {};

  // A value's level counts how often a path to it can have left our nodes. No path leaves and rejoins one level.
  struct Origin {
    int level = 0;
    bool is_ours = false;
  };
  std::unordered_map<std::string, Origin> origins;
  std::map<int, Nodes> levels;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    const std::string objection = judge.objection_to(node);
    Origin own{.is_ours = objection.empty()};
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
      const Origin& origin = origins[value.GetName()];
      own.level = std::max(own.level, origin.level + (origin.is_ours && !own.is_ours ? 1 : 0));
    }
    for (const Ort::ConstValueInfo& value : outputs_of(node)) origins[value.GetName()] = own;
    if (own.is_ours) {
      levels[own.level].push_back(node);
    } else if (rules.takes_standard_operators) {
      rules.on_refusal(node, objection);
    }
  }
  std::vector<Nodes> groups;
  for (auto& [level, nodes] : levels) groups.push_back(std::move(nodes));
  return groups;
}

}  // namespace reprise::ort
