#include "ort/claims.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <unordered_map>

#include "ops/lower.hpp"
#include "ort/custom_ops.hpp"
#include "ort/ep_context.hpp"
#include "ort/graph_reader.hpp"

namespace reprise::ort {
namespace {

/// Limits on sizes show only in lowering, which needs every shape.
void try_lowering(const onnx::Model& model) {
  std::vector<ops::InputSignature> signature;
  for (const onnx::ValueInfo& input : model.graph.inputs) {
    if (input.is_sequence || input.is_optional) return;
    if (!input.has_rank || std::ranges::any_of(input.shape, [](std::int64_t extent) { return extent < 0; })) return;
    signature.push_back({input.type, input.shape});
  }
  const auto is_no_tensor = [](const onnx::ValueInfo& output) { return output.is_sequence || output.is_optional; };
  if (std::ranges::any_of(model.graph.outputs, is_no_tensor)) return;
  ops::NodeNames names;
  ops::lower(model, signature, names, [](const lowering::Segment&) { return std::nullopt; });
}

class Judge {
 public:
  Judge(const Ort::ConstGraph& graph, const UserInitializers& given, const ClaimRules& rules)
      : reader_{graph, given, GraphReader::Weights::viewed, rules.limits}, rules_{rules} {}

  /// Empty if Reprise takes the node.
  std::string objection_to(const Ort::ConstNode& node) try {
    if (!node.GetEpName().empty()) return "an earlier provider has it";
    // No other provider can run this node. If it is faulty, compiling it reports why.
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

/// Groups nodes so that no path leaves a group and re-enters it, which would be a cycle after fusion.
std::vector<Nodes> groups_of(const Nodes& nodes, const std::set<std::size_t>& ours) {
  struct Origin {
    int level = 0;  ///< How often a path to the value can have left our nodes.
    bool is_ours = false;
  };
  std::unordered_map<std::string, Origin> origins;
  std::vector<Nodes> levels;
  for (const Ort::ConstNode& node : nodes) {
    Origin own{.is_ours = ours.contains(node.GetId())};
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
      const Origin& origin = origins[value.GetName()];
      own.level = std::max(own.level, origin.level + (origin.is_ours && !own.is_ours ? 1 : 0));
    }
    for (const Ort::ConstValueInfo& value : outputs_of(node)) origins[value.GetName()] = own;
    if (!own.is_ours) continue;
    levels.resize(std::max<std::size_t>(levels.size(), own.level + 1));
    levels[own.level].push_back(node);
  }
  return levels;
}

/// Those whose subgraphs read a value that no node of the group makes or names as an input.
Nodes nodes_with_hidden_inputs(const Nodes& group) {
  std::set<std::string> visible;
  for (const Ort::ConstNode& node : group) {
    for (const Values& values : {node.GetInputs(), node.GetOutputs()}) {
      for (const Ort::ConstValueInfo& value : values) visible.insert(value != nullptr ? value.GetName() : "");
    }
  }
  Nodes found = group;
  std::erase_if(found, [&](const Ort::ConstNode& node) {
    return std::ranges::all_of(node.GetImplicitInputs(), [&](const Ort::ConstValueInfo& value) {
      return value.IsConstantInitializer() || visible.contains(value.GetName());
    });
  });
  return found;
}

/// Sequences and optionals vanish in lowering, so none can pass between a fused node and the rest of the graph, except
/// an optional tensor that is the model's input. These are the nodes that such a value would have to reach or leave.
Nodes nodes_with_open_containers(const Nodes& nodes, const std::vector<Nodes>& groups) {
  std::unordered_map<std::size_t, const Nodes*> group_of;
  for (const Nodes& group : groups) {
    for (const Ort::ConstNode& node : group) group_of[node.GetId()] = &group;
  }
  std::map<std::size_t, Ort::ConstNode> found;
  const auto note = [&](const Ort::ConstNode& node) {
    if (group_of[node.GetId()] != nullptr) found.emplace(node.GetId(), node);
  };
  const auto is_container = [](const onnx::ValueInfo& info) { return info.is_sequence || info.is_optional; };
  std::unordered_map<std::string, Ort::ConstNode> makers;
  for (const Ort::ConstNode& node : nodes) {
    for (const Ort::ConstValueInfo& value : values_read_by(node)) {
      const onnx::ValueInfo info = describe(value);
      if (!is_container(info)) continue;
      const auto maker = makers.find(info.name);
      if (maker == makers.end()) {
        if (info.is_sequence) note(node);
      } else if (group_of[maker->second.GetId()] != group_of[node.GetId()]) {
        note(maker->second);
        note(node);
      }
    }
    for (const Ort::ConstValueInfo& value : outputs_of(node)) {
      if (!is_container(describe(value))) continue;
      makers.emplace(value.GetName(), node);
      if (value.IsGraphOutput()) note(node);
    }
  }
  const auto all = std::views::values(found);
  return {all.begin(), all.end()};
}

/// ONNX Runtime asks about a body before the node that holds it.
bool waits_for_parent(const Ort::ConstGraph& graph, const ClaimRules& rules, Judge& judge) {
  const Ort::ConstNode parent = graph.GetParentNode();
  if (parent == nullptr) return false;
  // Reprise may still refuse the parent node, and no other provider can run these.
  if (rules.loses_implicit_inputs && std::ranges::any_of(graph.GetNodes(), is_custom)) return false;
  return judge.objection_to(parent).empty();
}

}  // namespace

std::vector<Nodes> claim(const Ort::ConstGraph& graph, const UserInitializers& given, const ClaimRules& rules) {
  Judge judge{graph, given, rules};
  if (waits_for_parent(graph, rules, judge)) return {};
  const Nodes nodes = graph.GetNodes();
  std::set<std::size_t> ours;
  for (const Ort::ConstNode& node : nodes) {
    if (!node.GetEpName().empty() || is_our_context(node)) continue;
    if (const std::string objection = judge.objection_to(node); objection.empty()) {
      ours.insert(node.GetId());
    } else if (rules.takes_standard_operators) {
      rules.on_refusal(node, objection);
    }
  }
  while (true) {
    std::vector<Nodes> groups = groups_of(nodes, ours);
    const std::size_t count = ours.size();
    for (const Ort::ConstNode& node : nodes_with_open_containers(nodes, groups)) {
      rules.on_refusal(node, "a sequence or an optional would have to enter or leave its partition");
      ours.erase(node.GetId());
    }
    for (const Nodes& group : groups) {
      if (!rules.loses_implicit_inputs) break;
      for (const Ort::ConstNode& node : nodes_with_hidden_inputs(group)) {
        rules.on_refusal(node, "before 1.27, ONNX Runtime would not pass on the values that its subgraphs read");
        ours.erase(node.GetId());
      }
    }
    if (ours.size() == count) return groups;
  }
}

}  // namespace reprise::ort
