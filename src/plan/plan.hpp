#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ops/lower.hpp"
#include "plan/program.hpp"
#include "plan/updates.hpp"

/// A compiled model as plain data. Nothing here knows a device: plan::Builder makes it, and runtime::Executor runs it.
namespace reprise::plan {

/// Segments are numbered in the order in which they were built, and numbers are not reused.
using SegmentId = std::size_t;
inline constexpr SegmentId kFirstSegment = 0;

/// The work between two cuts. A cut is a point at which the host needs a value, the *answer*, to choose what runs next.
struct Segment {
  lowering::Segment lowered;      ///< The slots, the steps and the cut. Its IR programs have become `programs`.
  std::vector<Program> programs;  ///< Indexed by lowering::Compute::program.

  Updates updates;  ///< Of a last segment.

  std::optional<SegmentId> parent;
  Tensor parent_answer;  ///< The answer that leads here.
  /// The segment whose `children` follow this one: itself, or for a loop's back edge the loop's head.
  SegmentId continues_as = kFirstSegment;
  /// By the bytes of the answer, or by its length if it defines symbols. Their assumptions tell those of one key apart.
  std::multimap<std::string, SegmentId, std::less<>> children;
  SegmentId stored_as = kFirstSegment;  ///< In a plan from a StoredModel: the segment that this is a copy of.

  bool is_last() const { return lowered.is_last(); }
  /// One that the device tests.
  bool has_loop() const { return lowering::find_conditional(lowered.steps, true) != nullptr; }
  bool kernels_can_fault() const;
  bool can_fault() const { return kernels_can_fault() || has_loop(); }
};

/// A model compiled for one target and one bucket of shapes. Without cuts it is one segment. With cuts it is a tree,
/// which gains a branch for each answer that no branch serves yet.
struct Plan {
  /// The inputs of the run that was lowered. Those small enough to decide a shape keep a copy of their value, if one
  /// was given.
  std::vector<ops::InputSignature> signature;
  std::vector<Link> state;
  ops::NodeNames node_names;
  std::map<SegmentId, Segment> segments;
  SegmentId next_id = kFirstSegment;
  std::size_t stored_as = 0;  ///< If it comes from a StoredModel, its place there.

  const Segment& first() const { return segments.begin()->second; }
  /// Those of the first segment, which decide whether the plan serves a run.
  const lowering::Assumptions& assumptions() const { return first().lowered.assumptions; }
  bool has_cuts() const { return !first().is_last(); }
  /// Whether every run is the same list of launches.
  bool is_straight() const { return !has_cuts() && lowering::find_conditional(first().lowered.steps) == nullptr; }

  /// Whether the guards read this input, because its value decides a shape or a branch.
  bool guards_input(std::size_t place) const;
  /// Whether the plan is right for a run, and if so its symbols' `values`, up to the first cut. The two functions give
  /// the input at a place. `value_of` is asked only for those that the guards read.
  bool serves(const std::function<const Shape&(std::size_t)>& shape_of, const lowering::InputValues& value_of,
              std::vector<std::int64_t>& values);
  /// Whether the plan shares the memory that a caller does, and no other. Ask only if it serves the run.
  bool shares_as(const FindSharing& find_sharing) const;
  /// The segment that follows `from` after `answer`, if it has been built. `values` gains the answer's symbols, and
  /// then that segment's.
  std::optional<SegmentId> follow(SegmentId from, const Tensor& answer, std::vector<std::int64_t>& values);

  /// Adds the segment, as a child of its `parent` if it has one.
  SegmentId add(Segment segment);
  /// The caller removes the segment's descendants too.
  void remove(SegmentId id);
  /// From the first segment to `id`, inclusive.
  std::vector<SegmentId> path_to(SegmentId id) const;

  const std::string& node_name(int origin) const { return node_names.all().at(origin); }
  std::vector<std::string> names_of(const std::vector<int>& origins) const;
  /// A sentence that says why a segment other than the last ends.
  std::string reason_for_cut(const Segment& segment, const onnx::Graph& graph) const;

  /// Programs run one at a time, so they share the largest arena.
  std::size_t arena_bytes() const;
  /// These two list each item once, in the order of the programs.
  std::vector<compiler::Question> questions() const;
  Sources sources() const;
};

/// One step of a segment that runs a program.
struct ProgramStep {
  SegmentId segment;
  const lowering::Compute& step;
  const Program& program;
  std::int64_t repeats;  ///< How often the loops around it run it, at most.
};

/// In the order of the segments, and of their steps.
std::vector<ProgramStep> program_steps(const Plan& plan);

}  // namespace reprise::plan
