#pragma once

#include <map>
#include <set>

#include "ir/builder.hpp"
#include "lowering/host_values.hpp"

namespace reprise::ops {

/// Deals the one program that lowering builds out into steps and segments. A value that an earlier step has stored is
/// read from its slot, and any other is computed where it is first needed.
class Segmenter {
 public:
  struct Write {
    ir::Value value;
    Slot slot;
  };
  /// Thrown by cut() to end the lowering.
  struct Stop {};
  /// What roll_back() restores. No cut may lie between.
  struct Mark {
    std::size_t slots;
    std::size_t programs;
    std::size_t steps;
    std::size_t stored;
    std::optional<ir::Value> random;
    std::int64_t launches;
  };

  Segmenter(ir::Builder& builder, const onnx::Model& model, const HostValues& host, const Follow& follow)
      : builder_{builder}, model_{model}, host_{host}, follow_{follow} {}

  /// The segment being made.
  Segment& open() { return open_; }
  /// How many came before it.
  std::size_t index() const { return index_; }
  /// About how many kernels its steps launch.
  std::int64_t launches() const { return launches_; }

  Slot add_slot(SlotInfo info);
  Slot slot_like(ir::Value value, SlotInfo::Role role = SlotInfo::Role::device);
  Tally add_tally();
  /// A new value for what the slot holds from now on.
  ir::Value read(Slot slot, ElementType type, Shape shape);
  /// uint64[2]: a number that no other call or run gives, and random bits.
  ir::Value draw();

  /// Adds a step that makes `writes`. It also stores `wanted`, and whatever else it computes that `live` depend on.
  void compute(std::vector<Write> writes, const std::vector<ir::Value>& live,
               const std::vector<ir::Value>& wanted = {});
  /// Makes the steps since `start` the body of `repeat`.
  void repeat_since(const Mark& start, Repeat repeat);
  /// Ends the segment, and gives its answer.
  Tensor cut(int origin);
  /// Ends the last segment. It may take the builder's program.
  void finish(const std::vector<Write>& outputs);

  Mark mark() const;
  void roll_back(const Mark& mark);

 private:
  Slot note_stored(ir::Value value, Slot slot);
  bool is_at_hand(ir::Value value) const;
  bool needs_run(ir::Value value);
  bool is_cheap(ir::Value value);
  std::vector<ir::Value> shared_with(const std::vector<ir::Value>& cone, const std::vector<ir::Value>& live);
  void add_step(ir::Program program, const std::vector<ir::Value>& inputs, const std::vector<Write>& writes);

  ir::Builder& builder_;
  const onnx::Model& model_;
  const HostValues& host_;
  const Follow& follow_;
  Segment open_;
  std::size_t index_ = 0;
  Slot first_slot_ = 0;  ///< Of the open segment.
  Tally tallies_ = 0;
  std::int64_t launches_ = 0;
  std::map<ir::Value, Slot> stored_;
  std::vector<ir::Value> stored_in_order_;
  std::vector<bool> needs_run_;  ///< By value: it depends on a slot.
  std::optional<ir::Value> random_;
  std::set<ir::Value> draws_;
};

}  // namespace reprise::ops
