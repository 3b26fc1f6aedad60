#include "runtime/size_block.hpp"

#include <algorithm>
#include <ranges>

#include "graph/executable_state.hpp"
#include "graph/graph_state.hpp"
#include "graph/services.hpp"

namespace reprise::runtime {

SizeBlock::SizeBlock(const Device& device, const plan::Segment& segment, ir::SymbolValues values)
    : layout_{segment}, words_(layout_.count()) {
  if (words_.empty()) return;
  resize(values);
  if (layout_.can_change()) {
    group_bounds_ = layout_.group_bounds();
    for (std::size_t group = 0; group + 1 < group_bounds_.size(); ++group) {
      const std::size_t first = group_bounds_[group];
      params_.emplace_back(std::as_bytes(std::span{words_}.subspan(first, group_bounds_[group + 1] - first)));
      first_words_[params_.back().initial().data()] = first;
    }
    return;
  }
  const std::span<const std::byte> bytes = std::as_bytes(std::span{words_});
  constant_ = Memory::device(device, bytes.size());
  const Stream stream{device};
  stream.upload(bytes, constant_);
  stream.wait();
}

void SizeBlock::launch(Graph& graph, const Function& function, const Geometry& geometry,
                       std::vector<Argument> arguments, std::int32_t first_word) const {
  if (params_.empty()) {
    arguments.emplace_back(reads(constant_));
  } else {
    const auto bound = std::ranges::upper_bound(group_bounds_, static_cast<std::size_t>(first_word)) - 1;
    arguments.emplace_back(params_[bound - group_bounds_.begin()]);
    first_word -= static_cast<std::int32_t>(*bound);
  }
  arguments.emplace_back(by_value(first_word));
  // Kernels read their words before they wait for the previous kernel. So the first one must not start early, when the
  // node that writes the Params may still be running.
  const auto has_param = [](const detail::RecordedNode& node) { return !node.params.empty(); };
  const bool is_written =
      params_.empty() || std::ranges::any_of(std::views::reverse(detail::recording_of(graph).nodes), has_param);
  graph.launch_untyped(function, geometry, arguments, {.early_start = is_written, .other_uses = std::vector<Use>{}});
}

void SizeBlock::copy(Graph& graph, const Memory& from, const Memory& to, std::int32_t first_word) const {
  const std::size_t most = std::min(from.size_bytes(), to.size_bytes());
  launch(graph, detail::services_of(graph.device()).copy_counted, detail::geometry_for_bytes(graph.device(), most),
         {reads(from.slice(0, most)), writes(to.slice(0, most))}, first_word);
  detail::recording_of(graph).nodes.back().service = detail::RecordedNode::Service::copy;
}

bool SizeBlock::send_to(Executable& executable) const {
  const std::optional<detail::ParamBlock>& taken = detail::Internal::state(executable)->params;
  if (!taken) return false;
  bool reads_words = false;
  for (const AnyParam& param : taken->all()) {
    const auto found = first_words_.find(param.initial().data());
    if (found == first_words_.end()) continue;
    executable.set_bytes(param, std::as_bytes(std::span{words_}.subspan(found->second)).first(param.initial().size()));
    reads_words = true;
  }
  return reads_words;
}

}  // namespace reprise::runtime
