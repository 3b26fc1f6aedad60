#include "lowering/control/live_names.hpp"

#include "onnx/order.hpp"

namespace reprise::lowering {

LiveNames::LiveNames(const onnx::Graph& graph) : graph_{&graph} {
  for (std::size_t position = 0; position < graph.nodes.size(); ++position) {
    for (const std::string_view name : onnx::names_read_by(graph.nodes[position])) last_reads_[name] = position;
  }
  for (const onnx::ValueInfo& output : graph.outputs) last_reads_[output.name] = graph.nodes.size();
  for (const onnx::ValueInfo& input : graph.inputs) names_.emplace_back(input.name);
}

std::list<std::string_view>& LiveNames::at(std::size_t position) {
  for (; position_ < position; ++position_)
    names_.insert(names_.end(), graph_->nodes[position_].outputs.begin(), graph_->nodes[position_].outputs.end());
  names_.remove_if([&](std::string_view name) {
    const auto last = last_reads_.find(name);
    return last == last_reads_.end() || last->second < position;
  });
  return names_;
}

}  // namespace reprise::lowering
