#pragma once

#include <map>

#include "ir/evaluator.hpp"
#include "lowering/fold_budget.hpp"
#include "lowering/lower.hpp"

namespace reprise::ops {

/// The values that the host knows while it lowers: constants, answers, and shape arithmetic on those and on small
/// inputs. The program's first inputs must be the model's.
class HostValues {
 public:
  HostValues(const ir::Program& program, const std::vector<InputSignature>& inputs, FoldBudget& budget);

  /// Nothing if the value is the device's to compute.
  std::optional<Tensor> find(ir::Value value);
  /// The inputs without a value, if those are all that keeps find() from computing `value`.
  std::vector<std::size_t> missing_for(ir::Value value) const;
  /// Notes that `number` counts the steps of a loop, of which there are at most `count`.
  void note_steps(ir::Value number, std::int64_t count);
  /// If `value` follows from one such number alone, shows `visit` what it is in each step, and gives the number.
  /// Gives nothing as soon as `visit` gives false.
  std::optional<ir::Value> for_each_step(ir::Value value, const std::function<bool(const Tensor&)>& visit);
  /// Notes an answer.
  void learn(ir::Value value, const Tensor& answer);
  /// For the first cut: what a plan assumes cannot depend on the path, so after it inputs are data.
  void stop_reading_inputs();

  /// Every value that was asked for and is no constant.
  const std::map<ir::Value, Tensor>& known() const { return known_; }
  Assumptions assumptions() const;

 private:
  Tensor input_value(std::int64_t index) const;
  Tensor evaluate(ir::Value value);
  bool can_compute(const ir::Node& node) const;
  /// Nothing if the value is data, whatever is given.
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

}  // namespace reprise::ops
