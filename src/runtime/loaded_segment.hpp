#pragma once

#include "ops/segment.hpp"
#include "runtime/record.hpp"

namespace reprise::runtime {

/// The slots of a path, and where their memory ends. Only one path is in use at a time, so paths that part overlap.
struct Slots {
  std::vector<ops::SlotInfo> infos;
  std::vector<Memory> memory;
  Region::Cursor on_device;
  Region::Cursor pinned;
};

/// A segment whose programs are on the device.
class LoadedSegment {
 public:
  using Load = std::function<LoadedSchedule(ir::Program)>;
  LoadedSegment(const Load& load, ops::Segment segment);

  /// Without its programs.
  const ops::Segment& segment() const { return segment_; }

  const std::vector<LoadedSchedule>& schedules() const { return schedules_; }
  bool can_fault() const;

  /// Gives memory for the model's inputs and outputs and for the random state.
  using Ends = std::function<Memory(const ops::SlotInfo&)>;
  /// Adds the segment's slots to those of the path before it, and its steps to a graph that is a chain.
  /// Gives the number of kernels.
  std::size_t record(Graph& graph, Slots& slots, const Ends& ends, const Memory& status,
                     const BeforeLaunch& before_launch) const;

 private:
  ops::Segment segment_;
  std::vector<LoadedSchedule> schedules_;
};

}  // namespace reprise::runtime
