#pragma once

#include <mutex>

#include "core/background_jobs.hpp"
#include "plan/plan.hpp"

namespace reprise::plan {

/// Lowers and compiles one model's plans for one target, down to kernel source. It needs no device. Its plans share
/// kernels. Safe from several threads.
class Builder {
 public:
  /// Compiles one program in place of Builder::compile. The tuner uses this to try other answers.
  using Compile = std::function<Program(ir::Program)>;
  /// Receives a segment that has been added to the plan. Returns its answer, or nothing to stop there.
  using OnSegment = std::function<std::optional<Tensor>(SegmentId)>;

  /// A program's new kernels are spread over `translation_units` sources, so that these can compile in parallel.
  explicit Builder(compiler::Target target, compiler::Answers answers = {}, std::size_t translation_units = 1);

  /// The plan up to its first cut. `model` must outlive it. For `state` and `find_sharing`, see plan_updates().
  Plan build(const onnx::Model& model, const std::vector<ops::InputSignature>& signature, const Compile& custom = {},
             std::vector<Link> state = {}, const FindSharing& find_sharing = {});
  /// Adds the branch that follows the segment `from` when its answer is `answer`. That lowers the path to `from` again,
  /// for the run whose symbols have `values`.
  /// It goes on for as long as `on_segment` gives answers, and returns the last segment added.
  SegmentId extend(const onnx::Model& model, Plan& plan, SegmentId from, const Tensor& answer, ir::SymbolValues values,
                   const OnSegment& on_segment, const Compile& custom = {});
  /// Gives a new plan the branches of `other`, a plan of the same model and signature that may be for another target.
  void extend_like(const onnx::Model& model, Plan& plan, const Plan& other);
  /// On a thread that is cancelled, throws Cancelled without waiting for the compiler.
  Program compile(ir::Program program, bool may_be_skipped = false);

  /// Gives the program its kernel calls, and the source of those kernels that are not on the device.
  void link(Program& program);
  /// No kernel is on the device any more.
  void forget_kernels();
  /// These kernels are on the device, so later programs need not carry their source.
  void mark_loaded(const Sources& sources);
  /// These failed to compile. Later programs get their kernels in new translation units.
  void mark_failed(const Sources& sources);

  const compiler::Target& target() const { return target_; }
  compiler::Answers answers() const;
  /// Later programs are compiled with these answers.
  void set_answers(compiler::Answers answers);

 private:
  Segment compile_segment(const Plan& plan, lowering::Segment lowered, const Compile& custom,
                          const FindSharing& find_sharing = {});
  Program compile_now(ir::Program program, bool may_be_skipped);

  compiler::Answers answers_;
  compiler::Target target_;
  std::size_t translation_units_;
  mutable std::mutex mutex_;
  compiler::KernelLibrary library_;
  std::map<std::string, Sources::value_type> unloaded_;  ///< By kernel name.
  BackgroundJobs jobs_;                                  ///< Last, because they use the rest.
};

}  // namespace reprise::plan
