#include "graph/param_block.hpp"

#include <algorithm>
#include <atomic>

#include "core/error.hpp"
#include "device/stream_state.hpp"
#include "graph/services.hpp"

namespace reprise::detail {
namespace {

constexpr std::size_t kWordBytes = 16;
constexpr std::size_t kCountBytes = sizeof(std::uint32_t);

Memory count_in(const Memory& memory) { return memory.slice(memory.size_bytes() - kCountBytes, kCountBytes); }

}  // namespace

ParamBlock::ParamBlock(std::span<const RecordedNode> nodes, const Stream& setup) : device_{setup.device()} {
  for (const RecordedNode& node : nodes) {
    for (const ParamUse& use : node.params) {
      const std::span<const std::byte> initial = use.param.initial();
      if (!offsets_.emplace(initial.data(), values_.size()).second) continue;
      all_.push_back(use.param);
      values_.insert(values_.end(), initial.begin(), initial.end());
      values_.resize((values_.size() + kWordBytes - 1) / kWordBytes * kWordBytes);
    }
  }
  block_ = Memory::device(device_, values_.size() + kCountBytes);
  ring_ = Memory::pinned(device_, kSlots * values_.size() + kCountBytes);
  std::fill_n(count_in(ring_).host_address(), kCountBytes, std::byte{0});
  REPRISE_HIP(state_of(device_), hipMemsetAsync, count_in(block_).device_address(), 0, kCountBytes, handle_of(setup));
}

const void* ParamBlock::address_of(const AnyParam& param) const {
  return block_.slice(offsets_.at(param.initial().data()), 0).device_address();
}

std::span<const std::byte> ParamBlock::value_of(const AnyParam& param) const {
  return std::span{values_}.subspan(offsets_.at(param.initial().data()), param.initial().size());
}

KernelNode ParamBlock::head_node() const {
  KernelNode node{.function = services_of(device_).refresh,
                  .geometry = {1, geometry_for_bytes(device_, values_.size()).block}};
  for (const Memory& memory : {ring_, block_, count_in(block_), count_in(ring_)}) {
    node.arguments.append_pointer(memory.device_address());
  }
  node.arguments.append(by_value(kSlots));
  node.arguments.append(by_value(static_cast<std::uint32_t>(values_.size() / kWordBytes)));
  return node;
}

void ParamBlock::set(const AnyParam& param, std::span<const std::byte> value) {
  const auto found = offsets_.find(param.initial().data());
  if (found == offsets_.end()) fail(ErrorCode::invalid_argument, "no node of this graph takes that Param");
  if (value.size() != param.initial().size()) {
    fail(ErrorCode::invalid_argument, "the Param holds {} bytes, not {}", param.initial().size(), value.size());
  }
  std::ranges::copy(value, values_.data() + found->second);
}

void ParamBlock::stage(const Stream& stream) {
  std::byte* const slots = ring_.host_address();
  const std::atomic_ref taken{*reinterpret_cast<std::uint32_t*>(slots + kSlots * values_.size())};
  if (runs_ - taken.load(std::memory_order_acquire) >= kSlots) stream.wait();
  std::ranges::copy(values_, slots + runs_ % kSlots * values_.size());
}

}  // namespace reprise::detail
