#include "host.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/element_type.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"
#include "ir/evaluator.hpp"
#include "ir/host_math.hpp"
#include "ir/verify.hpp"
#include "onnx/reader.hpp"

namespace reprise::testing {

namespace {

std::vector<ops::InputSignature> signature_of(const std::vector<Tensor>& inputs) {
  std::vector<ops::InputSignature> signature;
  signature.reserve(inputs.size());
  for (const Tensor& input : inputs) signature.push_back({input.type(), input.shape(), input});
  return signature;
}

/// Runs segments as a plan does. Where one rejoins, the model is lowered again up to there.
class HostRun {
 public:
  HostRun(const onnx::Model& model, const std::vector<Tensor>& inputs) : inputs_{inputs} {
    ops::NodeNames names;
    do {
      index_ = 0;
      infos_.clear();
      ops::lower(model, signature_of(inputs), names, [&](const ops::Segment& segment) { return follow(segment); });
    } while (!is_done_);
  }

  std::vector<Tensor> outputs;

 private:
  std::optional<Tensor> follow(const ops::Segment& segment) {
    const std::size_t first = infos_.size();
    infos_.insert(infos_.end(), segment.slots.begin(), segment.slots.end());
    if (index_++ < answers_.size()) return answers_[index_ - 1];
    slots_.resize(first);
    for (const ops::SlotInfo& info : segment.slots) {
      Tensor& slot = slots_.emplace_back(info.type, info.shape);
      if (info.role == ops::SlotInfo::Role::input)
        std::ranges::copy(inputs_[info.place].bytes(), slot.mutable_bytes().begin());
      if (info.role == ops::SlotInfo::Role::output) outputs.push_back(slot);
    }
    run(segment);
    is_done_ = segment.is_last();
    if (is_done_) return std::nullopt;
    answers_.resize(segment.rejoins().value_or(answers_.size()));
    return answers_.emplace_back(answer(segment));
  }

  void run(const ops::Segment& segment) {
    for (const auto& [tally, slot] : segment.collects) {
      std::byte* to = slots_[slot].mutable_bytes().data();
      for (const Tensor& row : rows_[tally]) to = std::ranges::copy(row.bytes(), to).out;
    }
    ops::for_each_run(segment.steps, infos_, [&](const ops::Compute& step, const ops::Locate& locate) {
      const ir::Program& program = segment.programs[step.program];
      ir::verify(program);
      const auto memory = [&](ops::Slot slot) {
        return slots_[locate(slot).slot].mutable_bytes().subspan(locate(slot).offset, infos_[slot].bytes());
      };
      ir::Evaluator evaluator{program, [&](std::int64_t index) {
                                const ir::Node& node = program[program.inputs[index]];
                                return copy_of({node.type, node.shape, memory(step.inputs[index])});
                              }};
      for (std::size_t i = 0; i < step.outputs.size(); ++i)
        std::ranges::copy(evaluator.evaluate(program.outputs[i]).bytes(), memory(step.outputs[i]).begin());
    });
    for (const auto& [tally, slot] : segment.appends) rows_[tally].push_back(copy_of(slots_[slot]));
    for (const ops::Tally tally : segment.resets) rows_[tally].clear();
  }

  Tensor answer(const ops::Segment& segment) {
    if (const auto* read = std::get_if<ops::ReadBack>(&segment.end)) return copy_of(slots_[read->slot]);
    if (const auto* turn = std::get_if<ops::Turn>(&segment.end)) {
      rows_[turn->tally].emplace_back();
      return tensor_of<bool>({}, {std::ssize(rows_[turn->tally]) <= turn->limit &&
                                  (!turn->condition || slots_[*turn->condition].values<bool>()[0])});
    }
    const std::vector<Tensor>& rows = rows_[std::get<ops::Measure>(segment.end).tally];
    if (rows.empty()) return ints({});
    Shape numbers{static_cast<std::int64_t>(rows[0].type()), std::ssize(rows)};
    numbers.insert(numbers.end(), rows[0].shape().begin(), rows[0].shape().end());
    return ints(numbers);
  }

  static Tensor copy_of(const Tensor& tensor) {
    Tensor copy{tensor.type(), tensor.shape()};
    std::ranges::copy(tensor.bytes(), copy.mutable_bytes().begin());
    return copy;
  }

  const std::vector<Tensor>& inputs_;
  std::vector<Tensor> answers_;
  std::size_t index_ = 0;
  bool is_done_ = false;
  std::vector<ops::SlotInfo> infos_;
  std::vector<Tensor> slots_;
  std::map<ops::Tally, std::vector<Tensor>> rows_;
};

}  // namespace

Lowered lower_first(const onnx::Model& model, const std::vector<ops::InputSignature>& inputs) {
  ops::require_supported(model);
  Lowered lowered;
  ops::NodeNames names;
  lowered.read_inputs = ops::lower(model, inputs, names, [&](const ops::Segment& segment) {
                          for (const ir::Program& program : segment.programs) ir::verify(lowered.program = program);
                          lowered.is_cut = !segment.is_last();
                          return std::nullopt;
                        }).inputs;
  lowered.node_names = names.all();
  return lowered;
}

Lowered lower_for(const onnx::Model& model, const std::vector<Tensor>& inputs) {
  return lower_first(model, signature_of(inputs));
}

std::vector<Tensor> run_on_host(const onnx::Model& model, const std::vector<Tensor>& inputs) {
  ops::require_supported(model);
  return HostRun{model, inputs}.outputs;
}

std::vector<Tensor> run_on_host(const OnnxGraph& graph, const std::vector<Tensor>& inputs, std::int64_t opset) {
  return run_on_host(onnx::read_model_bytes(graph.model(opset)), inputs);
}

onnx::Model one_node(const std::string& op, const std::vector<Tensor>& inputs,
                     const std::vector<OnnxAttribute>& attributes, std::int64_t opset, int outputs) {
  OnnxGraph graph;
  OnnxGraph::Names input_names;
  OnnxGraph::Names output_names;
  for (const Tensor& input : inputs) {
    graph.input(input_names.emplace_back("x" + std::to_string(input_names.size())), input.type(), {});
  }
  for (int i = 0; i < outputs; ++i) graph.output(output_names.emplace_back("y" + std::to_string(i)));
  return onnx::read_model_bytes(graph.node_of(op, input_names, output_names, attributes).model(opset));
}

Tensor run_node(const std::string& op, const std::vector<Tensor>& inputs, const std::vector<OnnxAttribute>& attributes,
                std::int64_t opset) {
  return run_on_host(one_node(op, inputs, attributes, opset), inputs)[0];
}

Tensor floats(Shape shape, const std::vector<float>& values) { return tensor_of(std::move(shape), values); }
Tensor ints(Shape shape, const std::vector<std::int64_t>& values) { return tensor_of(std::move(shape), values); }
Tensor ints(const std::vector<std::int64_t>& values) { return tensor_of({std::ssize(values)}, values); }
Tensor zeros(Shape shape) { return {ElementType::float32, std::move(shape)}; }

::testing::AssertionResult matches(const Tensor& actual, const Tensor& expected, double rtol, double atol) {
  using ::testing::AssertionFailure;
  if (actual.type() != expected.type() || actual.shape() != expected.shape()) {
    return AssertionFailure() << fmt::format("got {} {}, expected {} {}", name_of(actual.type()),
                                             to_string(actual.shape()), name_of(expected.type()),
                                             to_string(expected.shape()));
  }
  if (is_nibble(actual.type())) return matches(unpacked(actual), unpacked(expected));
  const Tensor got = ir::host::cast(actual, ElementType::float64);
  const Tensor wanted = ir::host::cast(expected, ElementType::float64);
  const std::size_t width = bytes_of(actual.type());
  const std::span<const double> a = got.values<double>();
  const std::span<const double> b = wanted.values<double>();
  for (std::size_t i = 0; i < a.size(); ++i) {
    const bool near = a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i])) ||
                      (std::isfinite(b[i]) && std::abs(a[i] - b[i]) <= atol + rtol * std::abs(b[i]));
    if (is_float(actual.type())
            ? near
            : std::ranges::equal(actual.bytes().subspan(i * width, width), expected.bytes().subspan(i * width, width)))
      continue;
    return AssertionFailure() << fmt::format("element {} is {}, expected {}", i, a[i], b[i]);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace reprise::testing
