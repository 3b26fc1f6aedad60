#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/program.hpp"
#include "lowering/assumptions.hpp"

/// The result of lowering. A model is *cut* wherever the host needs a value, the *answer*, to know what comes next. The
/// work between two cuts is a segment. The segments of one run form a path, and another answer leads to another path.
namespace reprise::lowering {

/// Memory that outlives a program. A path numbers its slots from 0, and the model's inputs come first.
using Slot = std::size_t;

struct SlotInfo {
  enum class Role {
    input,
    output,
    device,
    read_back,  ///< The host reads it.
    row,        ///< Has no memory of its own: see Repeat::rows.
    random,     ///< Two uint64 that last from run to run: a counter that starts at 0, and random bits.
  };

  Role role = Role::device;
  ElementType type = ElementType::float32;
  ir::Sizes shape;
  std::size_t place = 0;  ///< Among the model's inputs or outputs.

  /// What a run uses of it, and the most that any does.
  ir::Size live_bytes() const;
  std::size_t bytes() const { return live_bytes().most(); }
};

/// Runs one of the segment's programs.
struct Compute {
  std::size_t program = 0;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

/// Runs the next `length` steps `iterations` times.
struct Repeat {
  struct Rows {
    Slot row;
    Slot all;  ///< Is [iterations, a fixed length]. In iteration i, `row` is the start of part i.
  };

  ir::Size iterations = 1;  ///< A graph holds the most that there can be, and skips those that a run does not have.
  std::size_t length = 0;
  std::vector<std::pair<Slot, Slot>> swaps;  ///< In odd iterations, the two slots exchange memory.
  std::vector<Rows> rows;
  std::size_t counter = 0;  ///< The symbol that holds the iteration number.
};

/// Runs the next `length` steps if, unless or while a bool is set. The device tests it.
struct Conditional {
  enum class Kind { run_if, run_unless, run_while };

  Kind kind = Kind::run_if;
  Slot condition = 0;
  int origin = -1;  ///< The If or Loop node.
  std::size_t length = 0;
};

using Step = std::variant<Compute, Repeat, Conditional>;

/// The first Conditional among the steps, or the first loop of that kind. Null if there is none.
const Conditional* find_conditional(std::span<const Step> steps, bool only_loops = false);

/// Identifies a loop accumulator: a host-driven loop's iteration count, or the rows of one of its scanned outputs.
using Accumulator = std::size_t;

struct Transfer {
  Accumulator accumulator;
  Slot slot;
};

// The four ways in which a segment ends.

/// The run is complete, and the outputs are written.
struct Finish {};

/// The answer is the slot's content.
struct ReadBack {
  Slot slot;
  /// The model's inputs whose values would have avoided the cut, if any.
  std::vector<std::size_t> wanted_inputs;
};

/// The answer is a bool: whether the loop has had fewer than `limit` iterations and `condition` is true. If so, another
/// iteration is counted.
struct LoopTest {
  Accumulator accumulator;
  ir::Size limit;
  std::optional<Slot> condition;
  /// For a back edge: the run goes on as if this earlier segment of the path had given the answer.
  std::optional<std::size_t> rejoins;
  /// For a back edge: new values for the symbols of the states' extents, all computed from the old values.
  std::vector<std::pair<std::size_t, ir::Size>> assignments{};
};

/// The answer is int64: the rows' element type, their number, and their extents. It is empty if there are none.
struct Measure {
  Accumulator accumulator;
};

/// The members take effect in the order in which they are declared.
struct Segment {
  Assumptions assumptions;
  std::vector<SlotInfo> slots;     ///< The slots that this segment adds to the path.
  std::vector<Transfer> collects;  ///< Copies all of an accumulator's rows to a slot.
  std::vector<ir::Program> programs;
  std::vector<Step> steps;
  std::vector<Transfer> appends;  ///< Appends a slot to an accumulator, as its next row.
  std::vector<Accumulator> resets;
  std::variant<Finish, ReadBack, LoopTest, Measure> end;
  /// If set, the answer is int64, and its elements are the values of the next symbols. The next segment's guards then
  /// decide whether it follows. Otherwise it follows only the very answer that it was lowered for.
  bool answer_defines_symbols = false;
  int origin = -1;  ///< The node that needs the answer.

  bool is_last() const { return std::holds_alternative<Finish>(end); }
  /// The slot that the host reads to find the answer, if it reads one.
  std::optional<Slot> read_back() const;
  /// For a loop's back edge: the place on the path of the loop's head.
  std::optional<std::size_t> rejoins() const;
  /// For a back edge: applies LoopTest::assignments.
  void assign_symbols(std::span<std::int64_t> values) const;
};

/// Where a slot lies in one iteration of the loops around it.
struct SlotAddress {
  Slot slot;
  std::size_t offset = 0;
};
using Locate = std::function<SlotAddress(Slot)>;

/// One iteration of a Repeat.
struct Iteration {
  const Repeat* repeat;
  std::int64_t number;
};
/// `iterations` are those of the loops around the step, outermost first.
using VisitRun = std::function<void(const Compute& step, const Locate& locate, std::span<const Iteration> iterations)>;
/// It must call `visit_body` once.
using VisitConditional =
    std::function<void(const Conditional& step, const Locate& locate, const std::function<void()>& visit_body)>;

/// Visits the computations in the order in which they run, with each Repeat unrolled to its most iterations. `slots`
/// are the path's. A Conditional's steps are visited once.
void for_each_run(const std::vector<Step>& steps, const std::vector<SlotInfo>& slots, const VisitRun& visit,
                  const VisitConditional& visit_conditional = {});
/// Sets the counters of `iterations` in `values`. False if the run with these values does not have those iterations.
bool enter(std::span<const Iteration> iterations, std::span<std::int64_t> values);

}  // namespace reprise::lowering
