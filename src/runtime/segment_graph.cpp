#include "runtime/segment_graph.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace reprise::runtime {

Stage::Stage(LoadedSegment segment, const Slots& path, std::vector<Piece> pieces)
    : loaded{std::move(segment)},
      own_{loaded.segment().slots,
           {path.memory.end() - std::ssize(loaded.segment().slots), path.memory.end()},
           path.on_device,
           path.pinned},
      pieces_{std::move(pieces)} {
  const auto locate = [&](const ops::Transfer& transfer) {
    return Transfer{transfer.tally, path.infos[transfer.slot], path.memory[transfer.slot]};
  };
  std::ranges::transform(loaded.segment().collects, std::back_inserter(collects_), locate);
  std::ranges::transform(loaded.segment().appends, std::back_inserter(appends_), locate);
  if (const std::optional<ops::Slot> slot = loaded.segment().read_back()) read_back_ = locate({0, *slot});
}

void Stage::extend(Slots& path) const {
  path.infos.insert(path.infos.end(), own_.infos.begin(), own_.infos.end());
  path.memory.insert(path.memory.end(), own_.memory.begin(), own_.memory.end());
  path.on_device = own_.on_device;
  path.pinned = own_.pinned;
}

bool Stage::queue(const Stream& stream, bool as_graph, Tallies& tallies, Pacer& pacer) {
  for (const Transfer& collect : collects_) tallies.collect(stream, collect.tally, collect.memory);
  for (Piece& piece : pieces_) {
    pacer.admit(stream, piece);
    as_graph ? piece.graph.replay(stream) : piece.graph.launch(stream);
  }
  for (const Transfer& row : appends_) {
    if (!tallies.append(stream, row.tally, row.info, row.memory)) return false;
  }
  for (const ops::Tally tally : segment().resets) tallies.reset(tally);
  return true;
}

Tensor Stage::answer(Tallies& tallies) const {
  if (const auto* measure = std::get_if<ops::Measure>(&segment().end)) return tallies.measure(measure->tally);
  const std::byte* content = read_back_.memory.host_address();
  if (const auto* turn = std::get_if<ops::Turn>(&segment().end)) {
    Tensor goes_on{ElementType::boolean, {}};
    goes_on.mutable_values<bool>()[0] =
        (!turn->condition || *content != std::byte{0}) && tallies.take_turn(turn->tally, turn->limit);
    return goes_on;
  }
  Tensor value{read_back_.info.type, read_back_.info.shape};
  std::copy_n(content, value.bytes().size(), value.mutable_bytes().begin());
  return value;
}

void Stage::count_turn(const Tensor& answer, const Tallies& tallies, const Limits& limits, std::size_t& turns) const {
  if (!std::holds_alternative<ops::Turn>(segment().end) || !answer.values<bool>()[0]) return;
  ++turns;
  check_limit(limits, &Limits::loop_iterations, turns, "the loop takes {} steps or more", turns);
  for (const Transfer& row : appends_) {
    const std::size_t bytes = row.memory.size_bytes() * tallies.measure(row.tally).values<std::int64_t>()[1];
    check_limit(limits, &Limits::tensor_bytes, bytes, "a scanned output takes {} bytes or more", bytes);
  }
}

}  // namespace reprise::runtime
