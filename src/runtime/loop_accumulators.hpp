#pragma once

#include <vector>

#include "lowering/segment.hpp"
#include "reprise/device_tensor.hpp"
#include "reprise/stream.hpp"

namespace reprise::runtime {

/// What host-driven loops accumulate during a run: iteration counts, and the rows of scanned outputs in device memory.
class LoopAccumulators {
 public:
  void reset(lowering::Accumulator accumulator);
  /// Counts an iteration. False if there have already been `limit`.
  bool begin_iteration(lowering::Accumulator accumulator, std::int64_t limit);
  /// False if the row's shape is not that of the rows before it.
  bool append(const Stream& stream, lowering::Accumulator accumulator, const DeviceTensor& row);
  /// The answer to lowering::Measure.
  Tensor measure(lowering::Accumulator accumulator) const;
  void collect(const Stream& stream, lowering::Accumulator accumulator, const Memory& to) const;

 private:
  struct Entry {
    std::int64_t count = 0;
    ElementType type = ElementType::float32;
    Shape shape;  ///< Of a row.
    Memory rows;
  };

  std::vector<Entry> entries_;
};

}  // namespace reprise::runtime
