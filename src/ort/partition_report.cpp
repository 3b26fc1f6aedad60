#include "ort/partition_report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include "ort/graph_reader.hpp"

namespace reprise::ort {
namespace {

using Ids = std::set<std::size_t>;

/// The nodes that a path reaches from `ours`, going through `nodes` in their order.
Ids reached_from(const Ids& ours, const Nodes& nodes, const auto& entries, const auto& exits) {
  Ids reached;
  std::set<std::string> values;
  for (const Ort::ConstNode& node : nodes) {
    const auto is_reached = [&](const Ort::ConstValueInfo& value) { return values.contains(value.GetName()); };
    if (!ours.contains(node.GetId()) && std::ranges::none_of(entries(node), is_reached)) continue;
    reached.insert(node.GetId());
    for (const Ort::ConstValueInfo& value : exits(node)) values.insert(value.GetName());
  }
  return reached;
}

/// The nodes of other providers that lie between ours, or that keep control flow from being taken whole.
std::map<std::string, int> causes_in(const Ort::ConstGraph& graph, const std::vector<Nodes>& groups) {
  Ids ours;
  for (const Ort::ConstNode& node : groups | std::views::join) ours.insert(node.GetId());
  const Nodes nodes = graph.GetNodes();
  const Ids later = reached_from(ours, nodes, values_read_by, outputs_of);
  const Ids earlier = reached_from(ours, {nodes.rbegin(), nodes.rend()}, outputs_of, values_read_by);
  const bool is_body = graph.GetParentNode() != nullptr;
  std::map<std::string, int> causes;
  for (const Ort::ConstNode& node : nodes) {
    const bool is_between = later.contains(node.GetId()) && earlier.contains(node.GetId());
    if (ours.contains(node.GetId()) || !(is_between || is_body || !node.GetSubgraphs().empty())) continue;
    const std::string domain = node.GetDomain();
    ++causes[domain.empty() ? node.GetOperatorType() : domain + "." + node.GetOperatorType()];
  }
  return causes;
}

}  // namespace

std::optional<std::string> PartitionReport::on_offer(const Ort::ConstGraph& graph, const std::vector<Nodes>& groups) {
  is_model_offered_ = graph.GetParentNode() == nullptr;
  offered_ = {groups.size(), causes_in(graph, groups)};
  // Only the bodies have partitions, so no compilation follows.
  return is_model_offered_ && groups.empty() && total_.partitions > 0 ? on_compile() : std::nullopt;
}

std::optional<std::string> PartitionReport::on_compile() {
  const Counts counts = std::exchange(offered_, {});
  total_.partitions += counts.partitions;
  for (const auto& [name, nodes] : counts.causes) total_.causes[name] += nodes;
  if (!is_model_offered_ || total_.partitions < 2 || std::exchange(has_warned_, true)) return std::nullopt;
  std::string causes;
  for (const auto& [name, nodes] : total_.causes)
    causes += fmt::format("{}{} ({} node{})", causes.empty() ? "" : ", ", name, nodes, nodes == 1 ? "" : "s");
  return fmt::format(
      "Reprise runs this model as {} partitions, which is slower than one, because other providers run these "
      "operators: {}. The log says why at the INFO level.",
      total_.partitions, causes);
}

}  // namespace reprise::ort
