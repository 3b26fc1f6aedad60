#pragma once

#include "reprise/limits.hpp"
#include "runtime/loop_accumulators.hpp"
#include "runtime/pacing.hpp"
#include "runtime/record.hpp"
#include "runtime/state.hpp"

namespace reprise::runtime {

/// What the executor has made for one segment of its plan: memory, and graphs that are ready to replay.
class SegmentGraph {
 public:
  /// May queue something else in place of a segment's graphs, and returns whether it has. For the profiler.
  using Substitute = std::function<bool(const SegmentGraph&)>;

  /// `path` ends with this segment's slots.
  SegmentGraph(const plan::Segment& segment, const Slots& path, std::vector<Piece> pieces, SizeBlock sizes);

  const plan::Segment& segment() const { return segment_; }
  const SizeBlock& sizes() const { return sizes_; }
  const std::vector<Piece>& pieces() const { return pieces_; }
  /// Appends this segment's slots to `path`, which ends just before it.
  void extend(Slots& path) const;
  /// Makes the graphs, `outputs` and `changes` those of the run whose symbols have `values`.
  void resize(ir::SymbolValues values);
  /// Queues everything before the cut, for the last resize(). False if a loop's scanned output has changed its shape.
  bool queue(const Stream& stream, bool as_graph, LoopAccumulators& accumulators, Pacer& pacer,
             const Substitute& substitute);
  /// The answer at the segment's cut. If that is read back, the caller has waited for the stream.
  Tensor answer(LoopAccumulators& accumulators) const;
  /// If `answer` begins an iteration of a loop, counts it in `iterations`, and throws if the loop has passed a limit.
  void count_iteration(const Tensor& answer, const LoopAccumulators& accumulators, const Limits& limits,
                       std::size_t& iterations) const;

  plan::SegmentId id = plan::kFirstSegment;
  std::vector<Resources> resources;  ///< For each program.
  std::size_t kernel_count = 0;
  std::uint64_t last_run = 0;
  /// These are set only for a last segment.
  std::map<std::size_t, Memory> output_memory;  ///< By place, with room for every run.
  std::vector<IoTensor> outputs;
  std::vector<Change> changes;  ///< One for each of the segment's updates.

 private:
  /// A lowering::Transfer with its slot's description and memory.
  struct Transfer {
    lowering::Accumulator accumulator;
    lowering::SlotInfo info;
    Memory memory;
    DeviceTensor live{};
  };

  const plan::Segment& segment_;
  Slots own_;
  std::vector<Transfer> collects_;
  std::vector<Transfer> appends_;
  Transfer read_back_{};
  std::vector<Piece> pieces_;
  SizeBlock sizes_;
  std::optional<std::vector<std::int64_t>> values_;  ///< Of the last resize().
};

}  // namespace reprise::runtime
