#pragma once

#include <functional>

#include "ort/api.hpp"
#include "ort/user_initializers.hpp"
#include "reprise/limits.hpp"

namespace reprise::ort {

using Nodes = std::vector<Ort::ConstNode>;

struct ClaimRules {
  bool takes_standard_operators = true;
  bool loses_implicit_inputs = false;  ///< This ONNX Runtime does not give a fused node what only its subgraphs read.
  std::function<void(Ort::ConstNode, const std::string& why)> on_refusal;
  Limits limits{};
};

/// The largest sets of nodes that Reprise can run, each as one node. None in a body that will be claimed with its node.
/// They leave out the nodes that were compiled ahead.
std::vector<Nodes> claim(const Ort::ConstGraph& graph, const UserInitializers& given, const ClaimRules& rules);

}  // namespace reprise::ort
