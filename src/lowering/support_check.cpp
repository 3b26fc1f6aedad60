// The support check: finds everything in a model that Reprise cannot lower, so that one error can list it all.
#include <map>
#include <set>

#include "lowering/engine.hpp"
#include "lowering/lower.hpp"
#include "lowering/operator_table.hpp"
#include "onnx/element_type.hpp"

namespace reprise::lowering {
namespace {

/// The values in scope that a Tensor cannot hold, each with a phrase that says what it is.
using Kinds = std::map<std::string, std::string, std::less<>>;

/// If the node's attributes give its result an unsupported type: the phrase for that type.
std::optional<std::string> kind_made_by(const onnx::Node& node) {
  if (!node.domain.empty()) return std::nullopt;
  for (const auto& [name, attribute] : node.attributes) {
    const auto* type = std::get_if<std::int64_t>(&attribute);
    if (type != nullptr && (name == "to" || name == "dtype" || name == "output_dtype")) {
      if (const auto lacking = onnx::lacking_type(*type)) return "the element type " + *lacking;
    }
    if (name == "value_string" || name == "value_strings") return "the element type string";
    if (name == "sparse_value") return "a sparse tensor";
  }
  return std::nullopt;
}

class SupportCheck {
 public:
  SupportCheck(const OperatorTable& operators, const onnx::Model& model) : operators_{operators}, model_{model} {
    check(model.opsets);
    check(model.graph, {});
    while (!pending_.empty()) {
      const onnx::Function* function = pending_.back();
      pending_.pop_back();
      check(function->opsets);
      check(function->body, {});
    }
  }

  std::string report() const {
    std::string text;
    for (const auto& [feature, users] : lacking_) {
      text += fmt::format("{}{}{}{}", text.empty() ? "" : "; ", feature, users.empty() ? "" : " in ", users);
    }
    return text;
  }

 private:
  void check(const onnx::Opsets& opsets) {
    if (const auto entry = opsets.find(""); entry != opsets.end() && entry->second > kNewestOpset) {
      lacking_[fmt::format("operator set {} (the newest supported is {})", entry->second, kNewestOpset)];
    }
  }

  void check(const onnx::Graph& graph, const Kinds& outer) {
    Kinds kinds = graph.unsupported;
    for (const std::string& name : graph.captures) {
      if (const auto kind = outer.find(name); kind != outer.end()) kinds.insert(*kind);
    }
    Kinds untouched = graph.unsupported;
    for (const onnx::Node& node : graph.nodes) {
      if (const auto kind = kind_made_by(node); kind && !node.outputs.empty()) kinds.emplace(node.outputs[0], *kind);
      std::optional<std::string> reason = lacking_operator(node);
      for (const auto* names : {&node.inputs, &node.outputs}) {
        for (const std::string& name : *names) {
          if (!reason && kinds.contains(name)) reason = kinds.at(name);
          untouched.erase(name);
        }
      }
      if (reason) note(*reason, onnx::describe(node));
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute)) check(**inner, kinds);
      }
    }
    for (const auto& [name, kind] : untouched) note(kind, fmt::format("'{}'", name));
  }

  /// Why the node's operator cannot be lowered, if so. A call of one of the model's functions queues that function, to
  /// be checked once.
  std::optional<std::string> lacking_operator(const onnx::Node& node) {
    if (const onnx::Function* function = function_for(model_, node)) {
      if (seen_.insert(function).second) pending_.push_back(function);
      return std::nullopt;
    }
    const std::string name = operator_name(node);
    if (!operators_.rows().contains(name)) return "the operator " + name;
    return lacking_form(node);
  }

  /// Runs the operator's own check. Only unsupported features count: an invalid node, or one whose attributes come from
  /// a function's caller, is reported later, when it is lowered.
  std::optional<std::string> lacking_form(const onnx::Node& node) try {
    operators_.check(node, Call{engine_, scope_, node, {}});
    return std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) return std::nullopt;
    const std::string text = error.what();
    return text.substr(0, text.rfind(kNotSupported));
  }

  void note(const std::string& feature, const std::string& user) {
    std::string& users = lacking_[feature];
    users += (users.empty() ? "" : ", ") + user;
  }

  const OperatorTable& operators_;
  const onnx::Model& model_;
  std::vector<InputSignature> no_inputs_;
  NodeNames names_;
  Follow follow_;
  Engine engine_{operators_, model_, no_inputs_, names_, follow_};
  Scope scope_;
  std::set<const onnx::Function*> seen_;
  std::vector<const onnx::Function*> pending_;
  std::map<std::string, std::string> lacking_;  ///< Each feature, with the nodes that use it.
};

}  // namespace

void require_supported(const OperatorTable& operators, const onnx::Model& model) {
  const std::string lacking = SupportCheck{operators, model}.report();
  if (!lacking.empty()) fail(ErrorCode::unsupported, "the model uses what is not supported: {}", lacking);
}

}  // namespace reprise::lowering
