#include "runtime/segment_graph.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace reprise::runtime {

SegmentGraph::SegmentGraph(const plan::Segment& segment, const Slots& path, std::vector<Piece> pieces, SizeBlock sizes)
    : segment_{segment},
      own_{segment.lowered.slots,
           {path.memory.end() - std::ssize(segment.lowered.slots), path.memory.end()},
           path.on_device,
           path.pinned},
      pieces_{std::move(pieces)},
      sizes_{std::move(sizes)} {
  const auto locate = [&](const lowering::Transfer& transfer) {
    return Transfer{transfer.accumulator, path.infos[transfer.slot], path.memory[transfer.slot]};
  };
  std::ranges::transform(segment.lowered.collects, std::back_inserter(collects_), locate);
  std::ranges::transform(segment.lowered.appends, std::back_inserter(appends_), locate);
  if (const std::optional<lowering::Slot> slot = segment.lowered.read_back()) read_back_ = locate({0, *slot});
  for (const plan::Update& update : segment.updates.all) changes.push_back(change_for(update, own_.memory));
}

void SegmentGraph::extend(Slots& path) const {
  path.infos.insert(path.infos.end(), own_.infos.begin(), own_.infos.end());
  path.memory.insert(path.memory.end(), own_.memory.begin(), own_.memory.end());
  path.on_device = own_.on_device;
  path.pinned = own_.pinned;
}

void SegmentGraph::resize(ir::SymbolValues values) {
  if (values_ && std::ranges::equal(*values_, values)) return;
  std::optional<std::vector<std::int64_t>> storage = std::exchange(values_, std::nullopt);
  sizes_.resize(values);
  for (Piece& piece : pieces_) sizes_.send_to(piece.graph);
  for (std::vector<Transfer>* transfers : {&collects_, &appends_}) {
    for (Transfer& each : *transfers) each.live = live_tensor(each.info, each.memory, values);
  }
  for (const lowering::SlotInfo& slot : own_.infos) {
    if (slot.role == lowering::SlotInfo::Role::output)
      outputs[slot.place] = IoTensor{live_tensor(slot, output_memory.at(slot.place), values)};
  }
  for (Change& change : changes) {
    const plan::Update& update = *change.update;
    change.shape = ir::at(update.shape, values);
    change.rows = own_.memory[update.rows].slice(0, own_.infos[update.rows].live_bytes().at(values));
  }
  if (!storage) storage.emplace();
  storage->assign(values.begin(), values.end());
  values_ = std::move(storage);
}

bool SegmentGraph::queue(const Stream& stream, bool as_graph, LoopAccumulators& accumulators, Pacer& pacer,
                         const Substitute& substitute) {
  for (const Transfer& collect : collects_) accumulators.collect(stream, collect.accumulator, collect.live.memory);
  if (!substitute || !substitute(*this)) {
    for (Piece& piece : pieces_) {
      pacer.admit(stream, piece);
      as_graph ? piece.graph.replay(stream) : piece.graph.launch(stream);
    }
  }
  for (const Transfer& row : appends_) {
    if (!accumulators.append(stream, row.accumulator, row.live)) return false;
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
    goes_on.mutable_values<bool>()[0] = (!test->condition || *content != std::byte{0}) &&
                                        accumulators.begin_iteration(test->accumulator, test->limit.at(*values_));
    return goes_on;
  }
  Tensor value{read_back_.info.type, ir::at(read_back_.info.shape, *values_)};
  std::copy_n(content, value.bytes().size(), value.mutable_bytes().begin());
  return value;
}

void SegmentGraph::count_iteration(const Tensor& answer, const LoopAccumulators& accumulators, const Limits& limits,
                                   std::size_t& iterations) const {
  if (!std::holds_alternative<lowering::LoopTest>(segment_.lowered.end) || !answer.values<bool>()[0]) return;
  ++iterations;
  check_limit(limits, &Limits::loop_iterations, iterations, "the loop takes {} steps or more", iterations);
  for (const Transfer& row : appends_) {
    const std::size_t bytes =
        row.live.memory.size_bytes() * accumulators.measure(row.accumulator).values<std::int64_t>()[1];
    check_limit(limits, &Limits::tensor_bytes, bytes, "a scanned output takes {} bytes or more", bytes);
  }
}

}  // namespace reprise::runtime
