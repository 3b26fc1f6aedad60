#include "runtime/state.hpp"

#include <algorithm>

#include "compiler/schedule/schedule.hpp"
#include "core/error.hpp"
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

/// The axis along which `after` is longer, if the shapes differ in nothing else.
std::optional<std::int64_t> growth_axis(const Shape& before, const Shape& after) {
  if (before.size() != after.size()) return std::nullopt;
  const auto [from, to] = std::ranges::mismatch(before, after);
  if (from == before.end() || *to < *from || !std::equal(from + 1, before.end(), to + 1)) return std::nullopt;
  return from - before.begin();
}

}  // namespace

void TensorBlock::add(ElementType type, Shape shape, std::size_t room, std::int64_t lead) {
  const std::size_t offset = round_up(static_cast<std::int64_t>(bytes()), compiler::kBufferAlignment);
  tensors.push_back({type, std::move(shape), offset, room, lead});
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
         std::ranges::equal(tensors, other.tensors,
                            [](const Entry& a, const Entry& b) { return a.room == b.room && a.lead == b.lead; });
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
  // Two layouts may overlap, so a tensor that moves or is transposed passes through `spare`, with its axes in order.
  const bool moves = !current_.tensors.empty() && !current_.lies_as(layout);
  TensorBlock spare{block.tensors};
  RowCopies out;
  RowCopies back;
  try {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const TensorBlock::Entry& entry = block.tensors[i];
      if ((!moves && !values[i].is_given()) || block.part(i).size_bytes() == 0) continue;
      if (!moves && entry.lead == 0) {
        queue_copy(stream, values[i], block.part(i));
        continue;
      }
      if (spare.memory.size_bytes() == 0) spare.memory = scratch.take(spare.bytes());
      if (values[i].is_given()) {
        queue_copy(stream, values[i], spare.part(i));
      } else {
        out.transpose(current_.part(i), spare.part(i), entry.type, entry.shape, current_.tensors[i].lead, true);
      }
      back.transpose(spare.part(i), block.part(i), entry.type, entry.shape, entry.lead, false);
    }
    out.queue(stream);
    queue_or_tear(stream, back);
  } catch (...) {
    for (std::size_t i = 0; i < current_.tensors.size(); ++i) {
      if (values[i].is_given() && !moves) torn_.insert(i);
    }
    throw;
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!values[i].is_given()) continue;
    torn_.erase(i);
    history_[i] = {};
  }
  current_ = std::move(block);
}

void State::queue_or_tear(const Stream& stream, const RowCopies& copies) try { copies.queue(stream); } catch (...) {
  for (std::size_t i = 0; i < current_.tensors.size() && !copies.is_one_launch(); ++i) torn_.insert(i);
  throw;
}

State::Step State::step_for(std::span<const Change> changes) {
  Step step;
  if (links_.empty()) return step;
  // Only a plan with cuts needs more room than it began with, and it replaces every tensor.
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const plan::Update& update = *changes[i].update;
    const std::size_t room =
        std::max(current_.tensors[i].room, bytes_of(update.type, ir::product(update.shape).most()));
    step.next.add(update.type, changes[i].shape, room, update.lead);
    step.history.push_back(
        {growth_axis(current_.tensors[i].shape, changes[i].shape), update.kind == plan::Update::Kind::replaces});
  }
  step.next.memory = step.next.bytes() == current_.bytes() ? current_.memory : memory_for(step.next.bytes());
  for (std::size_t i = 0; i < links_.size(); ++i) step.copies.commit(changes[i], step.next.room_of(i));
  return step;
}

void State::advance(const Stream& stream, Step& step) {
  if (links_.empty()) return;
  queue_or_tear(stream, step.copies);
  history_.swap(step.history);
  std::swap(current_, step.next);
}

void State::rewind(const Stream& stream, std::int64_t length, const std::vector<TensorInfo>& inputs,
                   Region::Cursor scratch) {
  if (current_.tensors.empty()) fail(ErrorCode::invalid_argument, "the session has no state to rewind");
  TensorBlock layout = current_;
  std::optional<std::int64_t> common;
  for (std::size_t i = 0; i < links_.size(); ++i) {
    const std::string& name = inputs[links_[i].input].name;
    const std::optional<std::int64_t> axis = history_[i].grew_along;
    if (!axis && history_[i].was_replaced)
      fail(ErrorCode::invalid_argument, "the state '{}' was replaced as a whole, so it cannot go back", name);
    if (!axis) continue;
    const std::int64_t extent = layout.tensors[i].shape[*axis];
    if (length < 0 || length > extent)
      fail(ErrorCode::invalid_argument, "the state '{}' is {} long, so it cannot go back to {}", name, extent, length);
    if (common.value_or(extent) != extent) {
      fail(ErrorCode::invalid_argument,
           "the state '{}' has grown to {} and another to {}, so one length cannot fit both", name, extent, *common);
    }
    common = extent;
    layout.tensors[i].lead = *axis;
  }
  // With the axis outermost, a shorter tensor is the start of the longer one.
  if (!current_.lies_as(layout)) set(stream, std::vector<TensorRef>(links_.size()), layout, scratch);
  for (std::size_t i = 0; i < links_.size(); ++i) {
    if (const std::optional<std::int64_t> axis = history_[i].grew_along) current_.tensors[i].shape[*axis] = length;
  }
}

}  // namespace reprise::runtime
