#pragma once

#include <map>

#include "ir/evaluator.hpp"
#include "ir/spans.hpp"
#include "lowering/segment.hpp"

namespace reprise::runtime {

/// Runs a segment on spans in place of numbers. Throws ErrorCode::unsupported if it is too large for that.
class SpanTracer {
 public:
  SpanTracer(const lowering::Segment& segment, bool has_state)
      : segment_{segment}, has_state_{has_state}, slots_(segment.slots.size()) {}

  /// A slot's spans, which start empty.
  const ir::Spans& spans_of(lowering::Slot slot);
  /// Gives a slot that is not traced its value, which may decide an index.
  void provide(lowering::Slot slot, Tensor value) { known_.insert_or_assign(slot, std::move(value)); }
  void run();
  std::optional<int> widest_origin() const { return widest_origin_; }

 private:
  /// One run of one of the segment's programs.
  struct Frame {
    const ir::Program& program;
    /// None for a view, and for a value that depends on nothing that is traced.
    std::vector<std::optional<ir::Spans>> spans;
    /// What the evaluator can give: constants, and what follows from them, a loop's counters and provided values.
    std::vector<bool> is_known;
    ir::Evaluator evaluator;
    bool has_counter = false;  ///< Some of the program's constants are a loop's iteration number.

    /// What a chain of views reads.
    ir::Value source_of(ir::Value x) const;
    bool is_traced(ir::Value x) const { return spans[source_of(x).id].has_value(); }
  };

  Shape counted(const ir::Sizes& sizes);
  std::span<ir::Span> part(const lowering::SlotAddress& address, std::int64_t size);
  void load(Frame& frame, ir::Value input, const lowering::SlotAddress& address);
  void store(Frame& frame, ir::Value output, const lowering::SlotAddress& address);
  ir::Spans listed(const Frame& frame, ir::Value x);
  /// Spans with the same hull of each row, and if possible only that.
  ir::Spans rows(const Frame& frame, ir::Value x);
  void trace(Frame& frame);
  ir::Spans trace_gather(Frame& frame, const ir::Node& node);
  ir::Spans trace_other(Frame& frame, const ir::Node& node);

  const lowering::Segment& segment_;
  bool has_state_;
  std::vector<std::optional<ir::Spans>> slots_;
  std::map<lowering::Slot, Tensor> known_;
  std::int64_t spans_read_ = 0;
  std::int32_t most_widening_ = 0;
  std::optional<int> widest_origin_;
};

}  // namespace reprise::runtime
