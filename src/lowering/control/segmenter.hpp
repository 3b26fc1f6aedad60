#pragma once

#include <map>
#include <set>

#include "ir/builder.hpp"
#include "lowering/host_values.hpp"

namespace reprise::lowering {

/// Lowering builds one IR program for the whole model. This class splits it into steps, each a program of its own, and
/// groups the steps into segments that end at cuts. A step reads a value from its slot if an earlier step stored it,
/// and otherwise computes it.
class Segmenter {
 public:
  struct Write {
    ir::Value value;
    Slot slot;
  };
  /// Thrown by cut() to end the lowering.
  struct Stop {};
  /// A checkpoint for roll_back(). There must be no cut between mark() and roll_back().
  struct Mark {
    std::size_t slots;
    std::size_t programs;
    std::size_t steps;
    std::size_t stored;
    std::optional<ir::Value> random;
    std::int64_t launches;
  };

  Segmenter(ir::Builder& builder, const onnx::Model& model, HostValues& host, const Follow& follow)
      : builder_{builder}, model_{model}, host_{host}, follow_{follow} {}

  /// The segment being made.
  Segment& open() { return open_; }
  /// The open segment's position in the path.
  std::size_t index() const { return index_; }
  /// An estimate of the kernel launches in the open segment.
  std::int64_t launches() const { return launches_; }

  Slot add_slot(SlotInfo info);
  Slot slot_like(ir::Value value, SlotInfo::Role role = SlotInfo::Role::device);
  Accumulator add_accumulator();
  /// Creates a value that stands for the slot's content from this point on.
  ir::Value read(Slot slot, ElementType type, ir::Sizes shape);
  /// The state for one random draw, as uint64[2]: a counter that is unique to this call and run, and a random seed.
  ir::Value draw();

  /// Adds a step that computes `writes` into their slots. It also stores `wanted`, and the intermediate results that
  /// `live` values need and that are costly to compute again.
  void compute(std::vector<Write> writes, const std::vector<ir::Value>& live,
               const std::vector<ir::Value>& wanted = {});
  /// Makes the steps since `start` the body of `repeat`.
  void repeat_since(const Mark& start, Repeat repeat);
  /// Likewise. Later steps cannot count on what those have stored.
  void condition_since(const Mark& start, Conditional conditional);
  /// Ends the segment, and returns the answer that the host reads at its end.
  Tensor cut(int origin);
  /// Ends the last segment. The builder may be left empty.
  void finish(const std::vector<Write>& outputs);

  Mark mark() const;
  void roll_back(const Mark& mark);

 private:
  Slot note_stored(ir::Value value, Slot slot);
  void forget_stored(const Mark& since);
  bool is_at_hand(ir::Value value) const;
  bool needs_run(ir::Value value);
  Segment close();
  bool is_cheap(ir::Value value);
  std::vector<ir::Value> shared_with(const std::vector<ir::Value>& cone, const std::vector<ir::Value>& live);
  void add_step(ir::Program program, const std::vector<ir::Value>& inputs, const std::vector<Write>& writes);

  ir::Builder& builder_;
  const onnx::Model& model_;
  HostValues& host_;
  const Follow& follow_;
  Segment open_;
  std::size_t index_ = 0;
  Slot first_slot_ = 0;  ///< The open segment's first slot.
  Accumulator accumulators_ = 0;
  std::int64_t launches_ = 0;
  std::map<ir::Value, Slot> stored_;
  std::vector<ir::Value> stored_in_order_;
  std::vector<bool> needs_run_;  ///< By value id: whether the value depends on a slot or a symbol.
  std::optional<ir::Value> random_;
  std::set<ir::Value> draws_;
};

}  // namespace reprise::lowering
