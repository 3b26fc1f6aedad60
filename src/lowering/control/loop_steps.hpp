#pragma once

#include <optional>
#include <vector>

#include "lowering/control/loop.hpp"
#include "lowering/engine.hpp"

namespace reprise::lowering {

/// An If's or a Loop's condition, as a boolean scalar.
Expr as_flag(Expr condition);
/// The slot's value, with the type of `like`.
Expr read_slot(Engine& engine, Slot slot, Expr like, const Dims& shape);

/// The state of a loop between two iterations.
struct Progress {
  Expr condition;
  Results states;
  Results rows;  ///< The previous iteration's outputs.
};

/// What the ways of lowering a loop share: its iterations, and the slots of its states.
class LoopSteps {
 protected:
  using Role = SlotInfo::Role;
  using Writes = std::vector<Segmenter::Write>;

  LoopSteps(const Call& call, const Loop& loop)
      : call_{call}, loop_{loop}, engine_{call.engine()}, segmenter_{engine_.segmenter()} {}

  Progress begin() const;
  Progress step(const Dim& number, const Results& states) const { return step_at(numbered(number), states); }
  Progress step_at(Expr number, const Results& states) const;
  Expr numbered(const Dim& number) const { return {engine_.builder(), engine_.builder().size(number.size())}; }
  /// Enforces Limits::loop_iterations, once the loop is known to take at least `steps` iterations.
  void check_length(const Dim& steps) const;

  Expr read(Slot slot, Expr like, const Dims& shape) { return read_slot(engine_, slot, like, shape); }
  Results read(const std::vector<Slot>& slots, Results like, const std::vector<Dims>& shapes);
  /// Adds `values` to `writes`, with new slots that have room for `shapes`.
  std::vector<Slot> place(const Results& values, const std::vector<Dims>& shapes, Writes& writes);

  /// Row output `i` of a trial iteration, unless that fails or needs a cut. Only its type and shape may be used.
  std::optional<Expr> trial_row(std::size_t i) const;
  /// Row output `i` of a loop with no iterations.
  Expr empty_stack(std::size_t i) const;

  const Call& call_;
  const Loop& loop_;
  Engine& engine_;
  Segmenter& segmenter_;
};

std::vector<Dims> shapes_of(const Results& values);
/// Whether each pair of values has one type and one rank.
bool are_alike(const Results& a, const Results& b);

/// Lowers a loop that the host drives, with a cut after each iteration.
Results drive_loop(const Call& call, const Loop& loop);

}  // namespace reprise::lowering
