#pragma once

#include <map>
#include <optional>
#include <string>

#include "reprise/limits.hpp"
#include "runtime/loaded_segment.hpp"
#include "runtime/pacing.hpp"
#include "runtime/state.hpp"
#include "runtime/loop_accumulators.hpp"

namespace reprise::runtime {

/// A segment as an executable graph, and its place in a plan's tree of paths.
struct Stage {
  /// A slot with its memory.
  struct Transfer {
    ops::Tally tally;
    ops::SlotInfo info;
    Memory memory;
  };

  Stage(LoadedSegment segment, const Slots& path, std::vector<Piece> pieces);

  const ops::Segment& segment() const { return loaded.segment(); }
  /// Makes `path`, which ends before this stage, end after it.
  void extend(Slots& path) const;
  /// Queues all but the segment's end. False if a row's shape has changed.
  bool queue(const Stream& stream, bool as_graph, Tallies& tallies, Pacer& pacer);
  /// Of a segment that is not the last. If it has a read-back, the stream must have been waited for.
  Tensor answer(Tallies& tallies) const;
  /// If `answer` begins a step of a loop, counts it in `turns`, and throws if the loop has passed a limit.
  void count_turn(const Tensor& answer, const Tallies& tallies, const Limits& limits, std::size_t& turns) const;

  LoadedSegment loaded;
  std::size_t kernel_count = 0;
  /// Of a last stage.
  std::vector<Tensor> outputs;
  TensorBlock next_state;

  Stage* parent = nullptr;
  Tensor cause;                        ///< The parent's answer.
  Stage* fork = this;                  ///< The stage whose branches this one takes.
  std::map<std::string, Stage*> next;  ///< By the answer's bytes.
  std::uint64_t last_run = 0;

 private:
  Slots own_;
  std::vector<Transfer> collects_;
  std::vector<Transfer> appends_;
  Transfer read_back_{};
  std::vector<Piece> pieces_;
};

}  // namespace reprise::runtime
