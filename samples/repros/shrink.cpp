#include "samples/repros/shrink.hpp"

#include <algorithm>

#include "graph/edges.hpp"

namespace repro {
namespace {

using exported::Address;
using exported::Buffer;
using exported::Case;
using exported::Step;

/// Those that waited for a removed step wait for what it waited for.
std::vector<Step> bridged(const std::vector<Step>& steps, const std::vector<bool>& is_kept) {
  std::vector<Step> kept;
  reprise::detail::Edges edges;
  reprise::detail::Edges stand_ins(steps.size());
  for (std::size_t index = 0; index < steps.size(); ++index) {
    reprise::detail::Dependencies after;
    for (const std::size_t before : steps[index].after) {
      for (const std::size_t each : stand_ins[before]) reprise::detail::add_edge(after, each);
    }
    stand_ins[index] = is_kept[index] ? std::vector{kept.size()} : after;
    if (!is_kept[index]) continue;
    kept.push_back(steps[index]);
    edges.push_back(std::move(after));
  }
  reprise::detail::drop_implied_edges(edges);
  for (std::size_t index = 0; index < kept.size(); ++index) kept[index].after = std::move(edges[index]);
  return kept;
}

/// Removes the items that are not used, and returns the new index of each that is.
template <class Item>
std::vector<std::size_t> compact(std::vector<Item>& items, const std::vector<bool>& is_used) {
  std::vector<Item> used;
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < items.size(); ++index) {
    indices.push_back(used.size());
    if (is_used[index]) used.push_back(std::move(items[index]));
  }
  items = std::move(used);
  return indices;
}

void drop_unreachable(Case& graph) {
  std::vector<bool> has_module(graph.modules.size());
  std::vector<bool> has_buffer(graph.buffers.size());
  std::vector<std::size_t> reached;
  const auto reach = [&](const Address& address) { reached.push_back(address.buffer); };
  for (const Step& step : graph.steps) {
    if (step.is_launch()) has_module[step.module] = true;
    exported::for_each_address(step, reach);
  }
  for (std::size_t index = 0; index < graph.buffers.size(); ++index) {
    const Buffer& buffer = graph.buffers[index];
    if (buffer.kind == Buffer::Kind::variable && has_module[buffer.module]) reached.push_back(index);
  }
  while (!reached.empty()) {
    const std::size_t index = reached.back();
    reached.pop_back();
    if (has_buffer[index]) continue;
    has_buffer[index] = true;
    const Buffer& buffer = graph.buffers[index];
    if (buffer.kind == Buffer::Kind::variable) has_module[buffer.module] = true;
    exported::for_each_target(buffer, reach);
  }

  const std::vector<std::size_t> modules = compact(graph.modules, has_module);
  const std::vector<std::size_t> buffers = compact(graph.buffers, has_buffer);
  const auto renumber = [&](Address& address) { address.buffer = buffers[address.buffer]; };
  for (Buffer& buffer : graph.buffers) {
    if (buffer.kind == Buffer::Kind::variable) buffer.module = modules[buffer.module];
    exported::for_each_target(buffer, renumber);
  }
  for (Step& step : graph.steps) {
    if (step.is_launch()) step.module = modules[step.module];
    exported::for_each_address(step, renumber);
  }
}

}  // namespace

Case only(const Case& graph, std::vector<bool> is_kept) {
  std::vector<std::size_t> open;
  for (std::size_t index = 0; index < graph.steps.size(); ++index) {
    if (graph.steps[index].opens()) open.push_back(index);
    if (graph.steps[index].kind != Step::Kind::end) continue;
    is_kept[index] = is_kept[open.back()];
    open.pop_back();
  }
  Case smaller{graph.target, graph.most_nodes, graph.modules, graph.buffers, bridged(graph.steps, is_kept)};
  drop_unreachable(smaller);
  return smaller;
}

Failing shrink(Failing failing, Settings settings, const std::function<void(std::size_t)>& progress) {
  // Without some of its nodes, a loop may run to its bound.
  if (failing.result.status != Status::hang) {
    settings.time_limit =
        std::min(settings.time_limit, std::chrono::duration<double>{10 + 10 * failing.result.seconds});
  }
  const auto fails_without = [&](std::size_t first, std::size_t count) {
    std::vector<bool> is_kept(failing.graph.steps.size(), true);
    std::fill_n(is_kept.begin() + static_cast<std::ptrdiff_t>(first), count, false);
    Case smaller = only(failing.graph, std::move(is_kept));
    if (smaller.steps.empty() || smaller.steps.size() == failing.graph.steps.size()) return false;
    Result result = run_isolated(smaller, settings);
    if (result.status != failing.result.status) return false;
    failing = {std::move(smaller), std::move(result)};
    progress(failing.graph.steps.size());
    return true;
  };
  // From the back, since a node's results are needed only by later ones.
  const auto sweep = [&](std::size_t chunk) {
    bool has_shrunk = false;
    for (std::size_t end = failing.graph.steps.size(); end > 0; end -= std::min(chunk, end)) {
      const std::size_t count = std::min(chunk, end);
      has_shrunk = fails_without(end - count, count) || has_shrunk;
    }
    return has_shrunk;
  };
  for (std::size_t chunk = failing.graph.steps.size(); chunk > 2;) {
    chunk = (std::min(chunk, failing.graph.steps.size()) + 1) / 2;
    sweep(chunk);
  }
  while (sweep(1)) continue;
  return failing;
}

}  // namespace repro
