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
  const std::span<const std::byte> bytes = std::as_bytes(std::span{words_});
  if (layout_.can_change()) {
    param_.emplace(bytes);
    return;
  }
  constant_ = Memory::device(device, bytes.size());
  const Stream stream{device};
  stream.upload(bytes, constant_);
  stream.wait();
}

void SizeBlock::launch(Graph& graph, const Function& function, const Geometry& geometry,
                       std::vector<Argument> arguments, std::int32_t first_word) const {
  arguments.push_back(param_ ? Argument{*param_} : Argument{reads(constant_)});
  arguments.emplace_back(by_value(first_word));
  // Kernels read their words before they wait for the previous kernel. So the first one must not start early, when the
  // node that writes the Param may still be running.
  const auto has_param = [](const detail::RecordedNode& node) { return !node.params.empty(); };
  const bool is_written =
      !param_ || std::ranges::any_of(std::views::reverse(detail::recording_of(graph).nodes), has_param);
  graph.launch_untyped(function, geometry, arguments, {.early_start = is_written, .other_uses = std::vector<Use>{}});
}

void SizeBlock::copy(Graph& graph, const Memory& from, const Memory& to, std::int32_t first_word) const {
  const std::size_t most = std::min(from.size_bytes(), to.size_bytes());
  launch(graph, detail::services_of(graph.device()).copy_counted, detail::geometry_for_bytes(graph.device(), most),
         {reads(from.slice(0, most)), writes(to.slice(0, most))}, first_word);
  detail::recording_of(graph).nodes.back().service = detail::RecordedNode::Service::copy;
}

bool SizeBlock::send_to(Executable& executable) const {
  const std::optional<detail::ParamBlock>& params = detail::Internal::state(executable)->params;
  if (!param_ || !params || !params->has(*param_)) return false;
  executable.set_bytes(*param_, std::as_bytes(std::span{words_}));
  return true;
}

}  // namespace reprise::runtime
