#include "runtime/state.hpp"

#include <algorithm>

#include "compiler/schedule/schedule.hpp"
#include "core/shape.hpp"
#include "runtime/device_copy.hpp"
#include "runtime/region.hpp"

namespace reprise::runtime {
namespace {

std::optional<std::size_t> place_in(const std::vector<State::Link>& links, std::size_t place,
                                    std::size_t State::Link::*end) {
  const auto found = std::ranges::find(links, place, end);
  return found == links.end() ? std::nullopt : std::optional<std::size_t>{found - links.begin()};
}

}  // namespace

std::size_t TensorBlock::offset_of(std::size_t i) const {
  std::int64_t offset = 0;
  for (const lowering::SlotInfo& tensor : std::span{tensors}.first(i))
    offset += round_up(static_cast<std::int64_t>(tensor.bytes()), compiler::kBufferAlignment);
  return offset;
}

bool TensorBlock::is_shaped_as(const TensorBlock& other) const {
  return std::ranges::equal(tensors, other.tensors, [](const lowering::SlotInfo& a, const lowering::SlotInfo& b) {
    return a.type == b.type && a.shape == b.shape;
  });
}

std::optional<std::size_t> State::link_of_input(std::size_t place) const {
  return place_in(links_, place, &Link::input);
}

std::optional<std::size_t> State::link_of_output(std::size_t place) const {
  return place_in(links_, place, &Link::output);
}

void State::forget() {
  current_.tensors.clear();
  torn_.clear();
}

void State::set(const Stream& stream, const std::vector<TensorRef>& values) {
  TensorBlock block = current_;
  block.tensors.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].is_given()) block.tensors[i] = {.type = values[i].type(), .shape = values[i].shape()};
  }
  const bool keeps_some = !std::ranges::all_of(values, &TensorRef::is_given);
  const bool moves = block.bytes() > block.memory.size_bytes() || (keeps_some && !block.is_shaped_as(current_));
  if (moves) block.memory = Memory::device(stream.device(), block.bytes());
  try {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (values[i].is_given()) {
        queue_copy(stream, values[i], block.part(i));
      } else if (moves) {
        queue_copy(stream, current_.part(i), block.part(i));
      }
    }
  } catch (...) {
    for (std::size_t i = 0; i < current_.tensors.size(); ++i) {
      if (values[i].is_given() && !moves) torn_.insert(i);
    }
    throw;
  }
  std::erase_if(torn_, [&](std::size_t i) { return values[i].is_given(); });
  current_ = std::move(block);
}

void State::advance(const Stream& stream, const TensorBlock& next) {
  const std::size_t bytes = next.bytes();
  const bool fits = bytes <= current_.memory.size_bytes();
  const Memory memory = fits ? current_.memory : allocate_with_spare(Memory::device, stream.device(), bytes, 2 * bytes);
  queue_copy(stream, next.memory.slice(0, bytes), memory);
  current_.memory = memory;
  current_.tensors = next.tensors;
}

}  // namespace reprise::runtime
