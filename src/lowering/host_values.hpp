#pragma once

#include <map>

#include "ir/evaluator.hpp"
#include "lowering/fold_budget.hpp"
#include "lowering/lower.hpp"

namespace reprise::lowering {

/// The values that the host knows during lowering: constants, values read back at cuts, and shape arithmetic on those
/// and on small inputs. The program's first inputs must be the model's inputs.
class HostValues {
 public:
  HostValues(const ir::Program& program, const std::vector<InputSignature>& inputs, FoldBudget& budget);

  /// Computes the value on the host. Returns nothing if only the device can compute it.
  std::optional<Tensor> find(ir::Value value);
  /// The inputs whose values would let find() compute `value`. Empty if no inputs would.
  std::vector<std::size_t> missing_for(ir::Value value) const;
  /// Records that `number` is the iteration number of a loop with at most `count` iterations.
  void note_steps(ir::Value number, std::int64_t count);
  /// If `value` depends only on one iteration number and on known values, calls `visit` with its result for each
  /// iteration, and returns that iteration number. Returns nothing otherwise, or as soon as `visit` returns false.
  std::optional<ir::Value> for_each_step(ir::Value value, const std::function<bool(const Tensor&)>& visit);
  /// Records a value that was read back at a cut.
  void learn(ir::Value value, const Tensor& answer);
  /// Call this at a cut. A plan's Assumptions must be the same on every path, so after the first cut the values of
  /// inputs are treated as device data.
  void stop_reading_inputs();

  /// The non-constant values that were computed by find() or read back.
  const std::map<ir::Value, Tensor>& known() const { return known_; }
  Assumptions assumptions() const;

 private:
  Tensor input_value(std::int64_t index) const;
  Tensor evaluate(ir::Value value);
  bool can_compute(const ir::Node& node) const;
  /// The inputs that `value` needs and that have no value. Nothing if the host could not compute it even with them.
  std::optional<std::vector<std::size_t>> find_missing(ir::Value value) const;

  const ir::Program& program_;
  const std::vector<InputSignature>& inputs_;
  FoldBudget& budget_;
  ir::Evaluator evaluator_;
  std::map<ir::Value, Tensor> known_;
  std::vector<ir::Value> assumed_;
  std::map<ir::Value, std::int64_t> step_counts_;
  bool reads_inputs_ = true;
};

}  // namespace reprise::lowering
