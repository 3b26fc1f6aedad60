#pragma once

#include <algorithm>
#include <map>

#include "../support/onnx_writer.hpp"
#include "core/tensor.hpp"
#include "ir/evaluator.hpp"
#include "ir/extract.hpp"
#include "ir/verify.hpp"
#include "ops/lower.hpp"

namespace reprise::testing {

inline std::vector<ops::InputSignature> signature_of(const std::vector<Tensor>& inputs) {
  std::vector<ops::InputSignature> signature;
  signature.reserve(inputs.size());
  for (const Tensor& input : inputs) signature.push_back({input.type(), input.shape(), input});
  return signature;
}

/// Runs segments as a plan does. Where one rejoins, the model is lowered again up to there.
class HostRun {
 public:
  /// `before` sees each segment that is about to run.
  HostRun(const onnx::Model& model, const std::vector<Tensor>& inputs,
          std::function<void(const lowering::Segment&)> before = {})
      : inputs_{inputs}, before_{std::move(before)} {
    ops::NodeNames names;
    do {
      index_ = 0;
      infos_.clear();
      const ops::Follow on_segment = [&](const lowering::Segment& segment) { return follow(segment); };
      ops::lower(model, signature_of(inputs), names, on_segment, values_);
    } while (!is_done_);
  }

  std::vector<Tensor> outputs;

 private:
  std::optional<Tensor> follow(const lowering::Segment& segment) {
    const std::size_t first = infos_.size();
    infos_.insert(infos_.end(), segment.slots.begin(), segment.slots.end());
    symbol_counts_.resize(index_);
    symbol_counts_.push_back(segment.assumptions.example.size());
    if (index_++ < answers_.size()) return answers_[index_ - 1];
    if (before_) before_(segment);
    values_ = segment.assumptions.example;
    slots_.resize(first);
    for (const lowering::SlotInfo& info : segment.slots) {
      Tensor& slot = slots_.emplace_back(info.type, ir::most(info.shape));
      if (info.role == lowering::SlotInfo::Role::input)
        std::ranges::copy(inputs_[info.place].bytes(), slot.mutable_bytes().begin());
      if (info.role == lowering::SlotInfo::Role::output) outputs.push_back(live(slots_.size() - 1));
    }
    run(segment);
    is_done_ = segment.is_last();
    if (is_done_) return std::nullopt;
    answers_.resize(segment.rejoins().value_or(answers_.size()));
    answers_.push_back(answer(segment));
    segment.assign_symbols(values_);
    values_.resize(symbol_counts_[answers_.size() - 1]);
    return answers_.back();
  }

  /// A view of what this run uses of the slot.
  Tensor live(lowering::Slot slot) const {
    const auto owner = std::make_shared<Tensor>(slots_[slot]);
    return {owner->type(), ir::at(infos_[slot].shape, values_),
            owner->bytes().first(infos_[slot].live_bytes().at(values_)), owner};
  }

  void run(const lowering::Segment& segment) {
    for (const auto& [accumulator, slot] : segment.collects) {
      std::byte* to = slots_[slot].mutable_bytes().data();
      for (const Tensor& row : rows_[accumulator]) to = std::ranges::copy(row.bytes(), to).out;
    }
    const auto run_step = [&](const lowering::Compute& step, const lowering::Locate& locate,
                              std::span<const lowering::Iteration> iterations) {
      std::vector<std::int64_t> values = values_;
      if (!lowering::enter(iterations, values)) return;
      ir::verify(segment.programs[step.program]);
      const ir::Program program = ir::specialize(segment.programs[step.program], values);
      const auto memory = [&](lowering::Slot slot, ir::Value value) {
        const std::size_t bytes = bytes_of(program[value].type, program[value].size.fixed());
        return slots_[locate(slot).slot].mutable_bytes().subspan(locate(slot).offset, bytes);
      };
      ir::Evaluator evaluator{program, [&](std::int64_t index) {
                                const ir::Value input = program.inputs[index];
                                const ir::Node& node = program[input];
                                return clone({node.type, ir::fixed(node.shape), memory(step.inputs[index], input)});
                              }};
      for (std::size_t i = 0; i < step.outputs.size(); ++i) {
        const ir::Value output = program.outputs[i];
        std::ranges::copy(evaluator.evaluate(output).bytes(), memory(step.outputs[i], output).begin());
      }
    };
    lowering::for_each_run(segment.steps, infos_, run_step);
    for (const auto& [accumulator, slot] : segment.appends) rows_[accumulator].push_back(clone(live(slot)));
    for (const lowering::Accumulator accumulator : segment.resets) rows_[accumulator].clear();
  }

  Tensor answer(const lowering::Segment& segment) {
    if (const auto* read = std::get_if<lowering::ReadBack>(&segment.end)) return clone(live(read->slot));
    if (const auto* test = std::get_if<lowering::LoopTest>(&segment.end)) {
      rows_[test->accumulator].emplace_back();
      return tensor_of<bool>({}, {std::ssize(rows_[test->accumulator]) <= test->limit.at(values_) &&
                                  (!test->condition || slots_[*test->condition].values<bool>()[0])});
    }
    const std::vector<Tensor>& rows = rows_[std::get<lowering::Measure>(segment.end).accumulator];
    if (rows.empty()) return {ElementType::int64, {0}};
    Shape numbers{static_cast<std::int64_t>(rows[0].type()), std::ssize(rows)};
    numbers.insert(numbers.end(), rows[0].shape().begin(), rows[0].shape().end());
    return tensor_of({std::ssize(numbers)}, numbers);
  }

  const std::vector<Tensor>& inputs_;
  std::function<void(const lowering::Segment&)> before_;
  std::vector<Tensor> answers_;
  std::vector<std::int64_t> values_;
  std::vector<std::size_t> symbol_counts_;  ///< For each segment of the path.
  std::size_t index_ = 0;
  bool is_done_ = false;
  std::vector<lowering::SlotInfo> infos_;
  std::vector<Tensor> slots_;
  std::map<lowering::Accumulator, std::vector<Tensor>> rows_;
};

}  // namespace reprise::testing
