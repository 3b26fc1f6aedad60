#pragma once

#include <list>

#include "runtime/cover.hpp"
#include "runtime/executor.hpp"

namespace reprise::runtime {

/// What stands behind a reprise::Plan: an executor for fixed shapes, or one for each bucket of a range. They share a
/// workspace, and the memory of the inputs and outputs.
class PreparedPlan {
 public:
  PreparedPlan(std::shared_ptr<LoadedModel> model, const std::vector<State::Link>& state,
               const std::vector<ops::InputSignature>& signature, IoMemory bound);
  /// Starts with the shapes of the space's samples if it has those, and otherwise with its largest.
  PreparedPlan(std::shared_ptr<LoadedModel> model, const std::vector<State::Link>& state, ShapeSpace space,
               IoMemory bound);

  /// The one for the present shapes.
  Executor& executor() const { return *current_; }
  std::size_t executor_count() const { return executors_.size(); }
  bool can_fail() const;
  /// Null for fixed shapes.
  const ShapeSpace* space() const { return space_ ? &*space_ : nullptr; }

  /// See Plan::resize. If these throw, nothing has changed.
  void resize(const Shapes& shapes);
  void resize(const Shapes& shapes, Executable& executable);
  /// False if the model does not take the shapes.
  bool try_resize(const ShapeSpace::Point& point);
  /// See Plan::add_to.
  Graph record(const Bindings& inputs, const Bindings& outputs, const Memory& run_status);

 private:
  std::vector<LoadedPlan> load(Signatures::Kind kind, std::vector<CoveredPlan>& covered);
  void place_io(std::span<const LoadedPlan> plans);
  Executor& add_executor(LoadedPlan loaded, std::list<Executor>& to);
  void require_in_place(const plan::Plan& plan) const;
  void start_at_samples();
  void set_point(const Shapes& shapes);
  bool offer(Executor& executor);

  std::shared_ptr<LoadedModel> model_;
  std::shared_ptr<Workspace> workspace_;
  BoundBuffers shared_;
  IoMemory io_;  ///< With room for every shape.
  std::optional<ShapeSpace> space_;
  ValidShape valid_;  ///< The shapes that the plan started with, and that its graphs start with.
  std::list<Executor> executors_;
  std::list<Executor> whole_;  ///< Once add_to has asked for it: one executor for the whole range.
  Executor* current_ = nullptr;
  ShapeSpace::Point point_;

  // Kept between calls, so that their memory is reused.
  ShapeSpace::Point wanted_;
  std::vector<const std::string*> given_by_;  ///< For each variable, the input whose shape has set it in this call.
  std::vector<Shape> shapes_;                 ///< Those of `wanted_`.
};

inline const Executor& executor_of(const Plan& plan) { return prepared_plan_of(plan).executor(); }

}  // namespace reprise::runtime
