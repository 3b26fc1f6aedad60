#pragma once

#include "ort/api.hpp"
#include "plan/stored/stored_model.hpp"

/// EPContext nodes, in which ONNX Runtime keeps a partition that was compiled ahead.
namespace reprise::ort {

/// ONNX Runtime's session options `ep.context_*`.
struct ContextSettings {
  explicit ContextSettings(const std::map<std::string, std::string>& session_options = {});

  bool is_enabled = false;
  bool embeds = false;
  std::filesystem::path model_path;  ///< Of the model with those nodes, if given.
  std::string name_prefix;
};

bool is_our_context(const Ort::ConstNode& node);
/// The node for a fused one. Unless the settings embed the model, this writes it beside the one that holds the node.
Ort::Node context_node(const plan::StoredModel& stored, const Ort::ConstNode& fused, const Ort::ConstGraph& graph,
                       const ContextSettings& settings);
plan::StoredModel read_context(const Ort::ConstNode& node, const Ort::ConstGraph& graph,
                               const ContextSettings& settings);

}  // namespace reprise::ort
