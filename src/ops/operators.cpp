#include "ops/operators.hpp"

#include <map>

#include "onnx/element_type.hpp"
#include "ops/lowering.hpp"

namespace reprise::ops {
namespace {

using Table = std::map<std::string_view, const Operator*>;

const Table& table() {
  static const Table all = [] {
    Table result;
    for (const Family family :
         {activation_operators(),   attention_operators(),     control_operators(),   convolution_operators(),
          elementwise_operators(),  generator_operators(),     indexing_operators(),  loss_operators(),
          matmul_operators(),       normalization_operators(), ordering_operators(),  pooling_operators(),
          quantization_operators(), recurrent_operators(),     reduction_operators(), resize_operators(),
          sampling_operators(),     scatter_operators(),       shape_operators(),     signal_operators()}) {
      for (const Operator& each : family) result[each.name] = &each;
    }
    return result;
  }();
  return all;
}

std::string name_of(const onnx::Node& node) {
  return node.domain.empty() ? node.op_type : node.domain + "." + node.op_type;
}

/// The features that a model uses and Reprise lacks, each with the nodes that use it.
class Survey {
 public:
  explicit Survey(const onnx::Model& model) : model_{model} {
    check(model.opsets);
    check(model.graph);
    while (!pending_.empty()) {
      const onnx::Function* function = pending_.back();
      pending_.pop_back();
      check(function->opsets);
      check(function->body);
    }
  }

  std::string report() const {
    std::string text;
    for (const auto& [feature, nodes] : lacking_) {
      text += fmt::format("{}{}{}{}", text.empty() ? "" : "; ", feature, nodes.empty() ? "" : " in ", nodes);
    }
    return text;
  }

 private:
  void check(const onnx::Opsets& opsets) {
    if (const auto entry = opsets.find(""); entry != opsets.end() && entry->second > kNewestOpset) {
      lacking_[fmt::format("operator set {} (the newest supported is {})", entry->second, kNewestOpset)];
    }
  }

  void check(const onnx::Graph& graph) {
    for (const onnx::Node& node : graph.nodes) {
      if (const onnx::Function* function = function_for(model_, node)) {
        if (seen_.insert(function).second) pending_.push_back(function);
      } else if (!table().contains(name_of(node))) {
        note("the operator " + name_of(node), node);
      }
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* inner = std::get_if<std::shared_ptr<const onnx::Graph>>(&attribute)) check(**inner);
        const auto* type = std::get_if<std::int64_t>(&attribute);
        const bool names_type = node.domain.empty() && (name == "to" || name == "dtype" || name == "output_dtype");
        if (names_type && type != nullptr) {
          if (const auto lacking = onnx::lacking_type(*type)) note("the element type " + *lacking, node);
        }
      }
    }
  }

  void note(const std::string& feature, const onnx::Node& node) {
    std::string& nodes = lacking_[feature];
    nodes += (nodes.empty() ? "" : ", ") + onnx::describe(node);
  }

  const onnx::Model& model_;
  std::set<const onnx::Function*> seen_;
  std::vector<const onnx::Function*> pending_;
  std::map<std::string, std::string> lacking_;
};

}  // namespace

std::vector<std::string_view> operator_names() {
  std::vector<std::string_view> names;
  for (const auto& [name, row] : table()) names.push_back(name);
  return names;
}

Results apply(const onnx::Node& node, const Call& call) {
  const auto entry = table().find(name_of(node));
  if (entry == table().end()) unsupported("the operator " + name_of(node));
  const Operator& row = *entry->second;
  if (call.input_count() > row.most_inputs) {
    invalid("it has {} inputs, but takes at most {}", call.input_count(), row.most_inputs);
  }
  return row.one != nullptr ? Results{row.one(call)} : row.many(call);
}

void require_supported(const onnx::Model& model) {
  const std::string lacking = Survey{model}.report();
  if (!lacking.empty()) fail(ErrorCode::unsupported, "the model uses what is not supported: {}", lacking);
}

}  // namespace reprise::ops
