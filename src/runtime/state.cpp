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

void TensorBlock::add(ElementType type, Shape shape, std::size_t room) {
  const std::size_t offset = round_up(static_cast<std::int64_t>(bytes()), compiler::kBufferAlignment);
  tensors.push_back({type, std::move(shape), offset, room});
}

std::size_t TensorBlock::bytes() const {
  if (tensors.empty()) return 0;
  return round_up(static_cast<std::int64_t>(tensors.back().offset + tensors.back().room), compiler::kBufferAlignment);
}

Memory TensorBlock::part(std::size_t i) const {
  return memory.slice(tensors[i].offset, bytes_of(tensors[i].type, element_count(tensors[i].shape)));
}

bool TensorBlock::lies_as(const TensorBlock& other) const {
  return memory.device_address() == other.memory.device_address() &&
         std::ranges::equal(tensors, other.tensors, {}, &Entry::room, &Entry::room);
}

std::set<std::size_t> State::inputs() const {
  std::set<std::size_t> places;
  for (const Link& link : links_) places.insert(link.input);
  return places;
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

void State::set(const Stream& stream, const std::vector<TensorRef>& values, const TensorBlock& layout,
                Region::Cursor scratch) {
  TensorBlock block = layout;
  for (std::size_t i = 0; i < values.size(); ++i) {
    TensorBlock::Entry& entry = block.tensors[i];
    entry.type = values[i].is_given() ? values[i].type() : current_.tensors[i].type;
    entry.shape = values[i].is_given() ? values[i].shape() : current_.tensors[i].shape;
  }
  // Two layouts may overlap, so a new one is put together elsewhere.
  const bool moves = !current_.tensors.empty() && !current_.lies_as(layout);
  if (moves) block.memory = scratch.take(block.bytes());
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
  if (moves) queue_copy(stream, std::exchange(block.memory, layout.memory), layout.memory);
  std::erase_if(torn_, [&](std::size_t i) { return values[i].is_given(); });
  current_ = std::move(block);
}

void State::advance(const Stream& stream, const TensorBlock& next) {
  const Memory memory = memory_for(next.bytes());
  queue_copy(stream, next.memory, memory);
  current_.memory = memory;
  current_.tensors = next.tensors;
}

}  // namespace reprise::runtime
