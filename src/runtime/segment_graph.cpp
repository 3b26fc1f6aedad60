#include "runtime/segment_graph.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace reprise::runtime {

SegmentGraph::SegmentGraph(const plan::Segment& segment, const Slots& path, std::vector<Piece> pieces)
    : segment_{segment},
      own_{segment.lowered.slots,
           {path.memory.end() - std::ssize(segment.lowered.slots), path.memory.end()},
           path.on_device,
           path.pinned},
      pieces_{std::move(pieces)} {
  const auto locate = [&](const lowering::Transfer& transfer) {
    return Transfer{transfer.accumulator, path.infos[transfer.slot], path.memory[transfer.slot]};
  };
  std::ranges::transform(segment.lowered.collects, std::back_inserter(collects_), locate);
  std::ranges::transform(segment.lowered.appends, std::back_inserter(appends_), locate);
  if (const std::optional<lowering::Slot> slot = segment.lowered.read_back()) read_back_ = locate({0, *slot});
}

void SegmentGraph::extend(Slots& path) const {
  path.infos.insert(path.infos.end(), own_.infos.begin(), own_.infos.end());
  path.memory.insert(path.memory.end(), own_.memory.begin(), own_.memory.end());
  path.on_device = own_.on_device;
  path.pinned = own_.pinned;
}

bool SegmentGraph::queue(const Stream& stream, bool as_graph, LoopAccumulators& accumulators, Pacer& pacer) {
  for (const Transfer& collect : collects_) accumulators.collect(stream, collect.accumulator, collect.memory);
  for (Piece& piece : pieces_) {
    pacer.admit(stream, piece);
    as_graph ? piece.graph.replay(stream) : piece.graph.launch(stream);
  }
  for (const Transfer& row : appends_) {
    if (!accumulators.append(stream, row.accumulator, row.info, row.memory)) return false;
  }
  for (const lowering::Accumulator accumulator : segment_.lowered.resets) accumulators.reset(accumulator);
  return true;
}

Tensor SegmentGraph::answer(LoopAccumulators& accumulators) const {
  if (const auto* measure = std::get_if<lowering::Measure>(&segment_.lowered.end))
    return accumulators.measure(measure->accumulator);
  const std::byte* content = read_back_.memory.host_address();
  if (const auto* test = std::get_if<lowering::LoopTest>(&segment_.lowered.end)) {
    Tensor goes_on{ElementType::boolean, {}};
    goes_on.mutable_values<bool>()[0] =
        (!test->condition || *content != std::byte{0}) && accumulators.begin_iteration(test->accumulator, test->limit);
    return goes_on;
  }
  Tensor value{read_back_.info.type, read_back_.info.shape};
  std::copy_n(content, value.bytes().size(), value.mutable_bytes().begin());
  return value;
}

void SegmentGraph::count_iteration(const Tensor& answer, const LoopAccumulators& accumulators, const Limits& limits,
                                   std::size_t& iterations) const {
  if (!std::holds_alternative<lowering::LoopTest>(segment_.lowered.end) || !answer.values<bool>()[0]) return;
  ++iterations;
  check_limit(limits, &Limits::loop_iterations, iterations, "the loop takes {} steps or more", iterations);
  for (const Transfer& row : appends_) {
    const std::size_t bytes = row.memory.size_bytes() * accumulators.measure(row.accumulator).values<std::int64_t>()[1];
    check_limit(limits, &Limits::tensor_bytes, bytes, "a scanned output takes {} bytes or more", bytes);
  }
}

}  // namespace reprise::runtime
