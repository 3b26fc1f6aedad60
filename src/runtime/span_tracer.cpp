#include "runtime/span_tracer.hpp"

#include <algorithm>

#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"
#include "ir/builder.hpp"
#include "ir/clocks.hpp"
#include "ir/extract.hpp"
#include "ir/strides.hpp"
#include "ops/lower.hpp"

namespace reprise::runtime {
namespace {

using ir::Span;
using ir::Spans;

/// A span takes 8 bytes, so these keep a trace to about a gigabyte and a few seconds.
constexpr std::int64_t kMostSpansInValue = 1 << 26;
constexpr std::int64_t kMostSpansRead = std::int64_t{1} << 31;

std::int32_t widest(const Spans& spans) {
  std::int32_t width = 0;
  for (const Span& span : spans.all()) width = std::max(width, span.width());
  return width;
}

}  // namespace

ir::Value SpanTracer::Frame::source_of(ir::Value x) const {
  while (program[x].op == ir::Op::view) x = program[x].operands[0];
  return x;
}

const Spans& SpanTracer::spans_of(lowering::Slot slot) {
  if (!slots_[slot]) slots_[slot].emplace(counted(segment_.slots[slot].shape));
  return *slots_[slot];
}

void SpanTracer::run() {
  std::vector<std::int64_t> values = segment_.assumptions.example;
  const auto run_step = [&](const lowering::Compute& step, const lowering::Locate& locate,
                            std::span<const lowering::Iteration> iterations) {
    lowering::enter(iterations, values);
    const ir::Program& general = segment_.programs[step.program];
    std::optional<ir::Program> fixed;
    if (!std::ranges::all_of(general.nodes, ir::has_fixed_sizes)) fixed = ir::specialize(general, values);
    const ir::Program& program = fixed ? *fixed : general;
    Frame frame{program, std::vector<std::optional<Spans>>(program.nodes.size()),
                std::vector<bool>(program.nodes.size()), ir::Evaluator{program}};
    frame.has_counter = fixed.has_value();
    for (std::size_t i = 0; i < step.inputs.size(); ++i) load(frame, program.inputs[i], locate(step.inputs[i]));
    trace(frame);
    for (std::size_t i = 0; i < step.outputs.size(); ++i) store(frame, program.outputs[i], locate(step.outputs[i]));
  };
  lowering::for_each_run(segment_.steps, segment_.slots, run_step);
}

Shape SpanTracer::counted(const ir::Sizes& sizes) {
  Shape shape = ir::fixed(sizes);
  const std::int64_t size = element_count(shape);
  spans_read_ += size;
  if (size > kMostSpansInValue || spans_read_ > kMostSpansRead)
    fail(ErrorCode::unsupported, "with these shapes, the model has too many elements to trace its reach");
  return shape;
}

std::span<Span> SpanTracer::part(const lowering::SlotAddress& address, std::int64_t size) {
  return spans_of(address.slot).all().subspan(address.offset / bytes_of(segment_.slots[address.slot].type), size);
}

void SpanTracer::load(Frame& frame, ir::Value input, const lowering::SlotAddress& address) {
  const ir::Node& node = frame.program[input];
  if (slots_[address.slot]) {
    frame.spans[input.id].emplace(
        Tensor{ElementType::uint64, ir::fixed(node.shape), std::as_bytes(part(address, node.size.fixed())), nullptr});
  } else if (const auto known = known_.find(address.slot);
             known != known_.end() && known->second.shape() == ir::fixed(node.shape)) {
    frame.evaluator.provide(input, known->second);
    frame.is_known[input.id] = true;
  }
}

void SpanTracer::store(Frame& frame, ir::Value output, const lowering::SlotAddress& address) {
  const ir::Node& node = frame.program[output];
  known_.erase(address.slot);
  if (frame.is_traced(output)) {
    std::ranges::copy(listed(frame, output).all(), part(address, node.size.fixed()).begin());
  } else if (slots_[address.slot]) {
    std::ranges::fill(part(address, node.size.fixed()), Span{});
  } else if (frame.is_known[output.id] && !is_float(node.type) && node.size.fixed() <= ops::kMaxShapeInput &&
             node.shape == segment_.slots[address.slot].shape) {
    provide(address.slot, frame.evaluator.evaluate(output));
  }
}

Spans SpanTracer::listed(const Frame& frame, ir::Value x) {
  if (frame.spans[x.id]) return *frame.spans[x.id];
  const ir::Node& node = frame.program[x];
  if (!frame.is_traced(x)) return Spans{counted(node.shape)};
  counted(node.shape);
  return ir::trace_node(node, {listed(frame, node.operands[0])}, {});
}

Spans SpanTracer::rows(const Frame& frame, ir::Value x) {
  const ir::Program& program = frame.program;
  const std::int64_t length = program[x].shape.back().fixed();
  const Shape shape = counted({program[x].size / length});
  if (!frame.is_traced(x)) return Spans{shape};
  while (ir::is_reshape(program, program[x])) x = program[x].operands[0];
  if (program[x].op == ir::Op::view) {
    if (std::optional<Spans> hulls = ir::hulls_in_view(program[x], listed(frame, program[x].operands[0]), length))
      return *hulls;
  }
  return listed(frame, x);
}

void SpanTracer::trace(Frame& frame) {
  const std::vector<ir::Node>& nodes = frame.program.nodes;
  std::vector<std::size_t> last_use(nodes.size());
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    for (const ir::Value x : nodes[id].operands) last_use[frame.source_of(x).id] = id;
  }
  for (const ir::Value x : frame.program.outputs) last_use[frame.source_of(x).id] = nodes.size();
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const ir::Node& node = nodes[id];
    if (node.op == ir::Op::input) continue;
    frame.is_known[id] = std::ranges::all_of(node.operands, [&](ir::Value x) -> bool { return frame.is_known[x.id]; });
    if (node.op == ir::Op::view || std::ranges::none_of(node.operands, [&](ir::Value x) { return frame.is_traced(x); }))
      continue;
    counted(node.shape);
    const bool has_known_indices = node.op == ir::Op::gather && frame.is_known[node.operands[1].id];
    frame.spans[id] = has_known_indices ? trace_gather(frame, node) : trace_other(frame, node);
    for (const ir::Value x : node.operands) {
      if (const ir::Value source = frame.source_of(x); last_use[source.id] == id) frame.spans[source.id].reset();
    }
  }
}

Spans SpanTracer::trace_gather(Frame& frame, const ir::Node& node) {
  const Spans data = listed(frame, node.operands[0]);
  Spans result = ir::trace_node(node, {data}, frame.evaluator.evaluate(node.operands[1]));
  // This is a loop's first step along the axis. With no state, it starts from a constant as a recurrent cell does.
  const bool may_be_step = !has_state_ && (frame.has_counter || !frame.program[node.operands[1]].is_constant);
  if (may_be_step && frame.program[node.operands[1]].size == 1 && hull(result.all()).first == 0 &&
      hull(result.all()).last < hull(data.all()).last) {
    for (Span& span : result.all()) span.first = span.first == 0 ? -1 : span.first;
  }
  return result;
}

Spans SpanTracer::trace_other(Frame& frame, const ir::Node& node) {
  const bool folds_rows = node.op == ir::Op::reduce || node.op == ir::Op::contract;
  std::vector<Spans> operands;
  std::int32_t widest_read = 0;
  for (const ir::Value x : node.operands) {
    operands.push_back(folds_rows ? rows(frame, x) : listed(frame, x));
    if (const std::optional<Spans>& source = frame.spans[frame.source_of(x).id]) {
      counted(ir::sizes_of(source->shape()));
      widest_read = std::max(widest_read, widest(*source));
    }
  }
  Spans result = ir::trace_node(node, operands, {});
  for (const ir::Value x : node.operands) {
    if (node.op == ir::Op::map && frame.is_known[x.id]) ir::widen_by_clock(result, frame.program, x, frame.evaluator);
  }
  if (const std::int32_t widening = widest(result) - widest_read; widening > most_widening_ && !node.origins.empty()) {
    most_widening_ = widening;
    widest_origin_ = node.origins.front();
  }
  return result;
}

}  // namespace reprise::runtime
