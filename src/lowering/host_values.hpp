#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/builder.hpp"
#include "ir/evaluator.hpp"
#include "ir/extract.hpp"
#include "ir/symbols.hpp"
#include "lowering/fold_budget.hpp"
#include "lowering/lower.hpp"

namespace reprise::lowering {

/// What the host knows during lowering: constants, sizes, values read back at cuts, and shape arithmetic on those and
/// on small inputs. It knows a value either exactly, or as formulas. The program's first inputs must be the model's.
class HostValues {
 public:
  HostValues(ir::Builder& builder, const std::vector<InputSignature>& inputs, FoldBudget& budget);

  /// Computes the value on the host, and assumes that it stays so. Returns nothing if only the device can compute it.
  std::optional<Tensor> find(ir::Value value);
  /// The inputs whose values would let find() compute `value`. Empty if no inputs would.
  std::vector<std::size_t> missing_for(ir::Value value);

  /// The formulas of a small integer value, if it needs no new symbol.
  std::optional<ir::Dims> formulas(ir::Value value);
  /// Whether the value can have formulas with no cut, and without tying the plan to an input's present value.
  bool can_follow(ir::Value value);
  /// Makes symbols, called `name`, for the parts of an int64 value that the host can compute but that have no formula.
  /// Returns the other parts, which must be read back and given to learn() before formulas() succeeds.
  std::vector<ir::Value> make_symbols_for(ir::Value value, const std::string& name);
  /// A symbol that starts each run of the open segment with the value of `size`, and that a back edge may assign.
  ir::Dim copy_of(const ir::Dim& size, const std::string& name, ir::Range range, bool is_bucket);

  /// These two record a value that was read back at a cut.
  void learn(ir::Value value, const Tensor& answer) { known_.emplace(value, answer); }
  void learn(ir::Value value, const ir::Dims& dims) { formulas_.emplace(value, ir::sizes_of(dims)); }
  /// Call this at a cut. Only a plan's first segment may read the inputs' values, so from now on they are device data.
  void stop_reading_inputs() { reads_inputs_ = false; }

  /// Whether the value depends on an input or another slot, and not on constants and sizes alone.
  bool reads_data(ir::Value value);
  /// What the host knows of values that are not constant, to put in their place in a program.
  ir::Substitutions substitutions() const { return {&known_, &formulas_}; }
  bool knows_only_constants() const { return known_.empty() && formulas_.empty(); }
  /// Those since the last call.
  Assumptions take_assumptions();

 private:
  bool can_compute(ir::Value value);
  /// The inputs that `value` needs and that have no value. Nothing if the host could not compute it even with them.
  std::optional<std::vector<std::size_t>> find_missing(ir::Value value);
  bool is_computable(ir::Value value);
  bool needs_input_values(ir::Value value);
  Tensor evaluate_constant(ir::Value value);
  const Derivation& derive(ir::Value value, bool defines_symbols);
  /// The values, in order, that the formulas of `value` are computed through. Those that have none go to `opaque`.
  std::vector<ir::Value> steps_to(ir::Value value, std::vector<ir::Value>& opaque);
  ir::Dims dims_at_hand(ir::Value value);

  ir::Builder& builder_;
  const ir::Program& program_ = builder_.program();
  ir::Symbols& symbols_ = *builder_.symbols();
  const std::vector<InputSignature>& inputs_;
  FoldBudget& budget_;
  ir::Evaluator constants_{program_};
  std::map<ir::Value, Tensor> known_;
  std::map<ir::Value, ir::Sizes> formulas_;
  std::vector<Derivation> derivations_;
  std::vector<bool> reads_data_;  ///< By value id.
  bool reads_inputs_ = true;
};

}  // namespace reprise::lowering
