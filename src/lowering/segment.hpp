#pragma once

#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "ir/program.hpp"

/// What lowering gives. A model is cut wherever the host must learn something before it knows how to go on. The
/// segments of one run form a path, and each answer leads to another next segment.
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
  Shape shape;
  std::size_t place = 0;  ///< Among the model's inputs or outputs.

  std::size_t bytes() const;
};

/// Runs one of the segment's programs.
struct Compute {
  std::size_t program = 0;
  std::vector<Slot> inputs;
  std::vector<Slot> outputs;
};

/// Runs the next `length` steps `turns` times.
struct Repeat {
  struct Rows {
    Slot row;
    Slot all;  ///< In turn i, `row` lies at the start of the i-th of its equal parts.
  };

  std::int64_t turns = 1;
  std::size_t length = 0;
  std::vector<std::pair<Slot, Slot>> swaps;  ///< In odd turns, each lies in the other's memory.
  std::vector<Rows> rows;
};

using Step = std::variant<Compute, Repeat>;

/// Numbers what a loop that the host drives accumulates: its turns, or the rows of one of its outputs.
using Tally = std::size_t;

struct Transfer {
  Tally tally;
  Slot slot;
};

/// The outputs are written.
struct Finish {};

/// The answer is the slot's content.
struct ReadBack {
  Slot slot;
  /// The model's inputs whose values would have spared the cut, if there are such.
  std::vector<std::size_t> wanted_inputs;
};

/// The answer is a bool: whether the loop has had fewer than `limit` turns, and `condition` is true. If so it counts
/// one.
struct Turn {
  Tally tally;
  std::int64_t limit;
  std::optional<Slot> condition;
  /// Answers lead on as from this earlier segment of the path.
  std::optional<std::size_t> rejoins;
};

/// The answer is int64: the rows' element type, their number, and their extents. It is empty if there are none.
struct Measure {
  Tally tally;
};

/// The members act in the order in which they stand.
struct Segment {
  std::vector<SlotInfo> slots;     ///< Those that are new.
  std::vector<Transfer> collects;  ///< All of a tally's rows go to a slot.
  std::vector<ir::Program> programs;
  std::vector<Step> steps;
  std::vector<Transfer> appends;  ///< A slot becomes a tally's next row.
  std::vector<Tally> resets;
  std::variant<Finish, ReadBack, Turn, Measure> end;
  int origin = -1;  ///< The node that needs the answer.

  bool is_last() const { return std::holds_alternative<Finish>(end); }
  /// The slot that the host reads to find the answer, if it reads one.
  std::optional<Slot> read_back() const;
  /// The earlier segment whose end this one shares.
  std::optional<std::size_t> rejoins() const;
};

/// Where a slot lies in one turn of the loops around it.
struct SlotAddress {
  Slot slot;
  std::size_t offset = 0;
};
using Locate = std::function<SlotAddress(Slot)>;

/// Visits the computations in the order in which they run, with repeats written out. `slots` are the path's.
void for_each_run(const std::vector<Step>& steps, const std::vector<SlotInfo>& slots,
                  const std::function<void(const Compute&, const Locate&)>& visit);

}  // namespace reprise::lowering
