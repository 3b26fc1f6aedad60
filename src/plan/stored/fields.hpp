#pragma once

#include <array>

#include "plan/stored/stored_model.hpp"

/// The keys and names of version 2 of plan.json, for both its writer and its reader. They are the format: a member may
/// be renamed, but its key may not.
namespace reprise::plan::fields {

template <class T, class Wanted>
concept Is = std::same_as<std::remove_const_t<T>, Wanted>;

// Each calls `field(key, member)` for the members that are stored.

void of(Is<ir::Range> auto& x, auto&& field) {
  field("least", x.least);
  field("most", x.most);
}
void of(Is<ir::Guards::Condition> auto& x, auto&& field) {
  field("size", x.size);
  field("relation", x.relation);
}
void of(Is<ir::Node> auto& x, auto&& field) {
  field("op", x.op);
  field("type", x.type);
  field("shape", x.shape);
  field("operands", x.operands);
  field("function", x.function);
  field("axis", x.axis);
  field("index", x.index);
  field("offset", x.offset);
  field("strides", x.strides);
  field("before", x.before);
  field("library_op", x.library_op);
  field("parameters", x.parameters);
  field("data", x.data);
}
void of(Is<lowering::Derivation> auto& x, auto&& field) {
  field("nodes", x.program.nodes);
  field("input_nodes", x.program.inputs);
  field("output_nodes", x.program.outputs);
  field("inputs", x.inputs);
  field("symbols_before", x.symbols_before);
  field("defines_symbols", x.defines_symbols);
  field("result", x.result);
}
void of(Is<onnx::ValueInfo> auto& x, auto&& field) {
  field("name", x.name);
  field("type", x.type);
  field("shape", x.shape);
  field("extents", x.symbols);
  field("has_rank", x.has_rank);
  field("has_type", x.has_type);
}
void of(Is<ops::InputSignature> auto& x, auto&& field) {
  field("type", x.type);
  field("shape", x.shape);
  field("ranges", x.ranges);
}
void of(Is<Link> auto& x, auto&& field) {
  field("input", x.input);
  field("output", x.output);
}
void of(Is<Update> auto& x, auto&& field) {
  field("link", x.link);
  field("kind", x.kind);
  field("type", x.type);
  field("shape", x.shape);
  field("axis", x.axis);
  field("lead", x.lead);
  field("rows", x.rows);
  field("spans", x.spans);
}
void of(Is<lowering::SlotInfo> auto& x, auto&& field) {
  field("role", x.role);
  field("type", x.type);
  field("shape", x.shape);
  field("place", x.place);
}
void of(Is<lowering::Compute> auto& x, auto&& field) {
  field("program", x.program);
  field("inputs", x.inputs);
  field("outputs", x.outputs);
}
void of(Is<lowering::Repeat::Rows> auto& x, auto&& field) {
  field("row", x.row);
  field("all", x.all);
}
void of(Is<lowering::Repeat> auto& x, auto&& field) {
  field("iterations", x.iterations);
  field("length", x.length);
  field("swaps", x.swaps);
  field("rows", x.rows);
  field("counter", x.counter);
}
void of(Is<lowering::Conditional> auto& x, auto&& field) {
  field("runs", x.kind);
  field("condition", x.condition);
  field("origin", x.origin);
  field("length", x.length);
}
void of(Is<lowering::Transfer> auto& x, auto&& field) {
  field("accumulator", x.accumulator);
  field("slot", x.slot);
}
void of(Is<lowering::Finish> auto& /*x*/, auto&& /*field*/) {}
void of(Is<lowering::ReadBack> auto& x, auto&& field) { field("slot", x.slot); }
void of(Is<lowering::Measure> auto& x, auto&& field) { field("accumulator", x.accumulator); }
void of(Is<lowering::LoopTest> auto& x, auto&& field) {
  field("accumulator", x.accumulator);
  field("limit", x.limit);
  field("condition", x.condition);
  field("rejoins", x.rejoins);
  field("assignments", x.assignments);
}
void of(Is<compiler::Buffer> auto& x, auto&& field) {
  field("kind", x.kind);
  field("bytes", x.bytes);
  field("live_bytes", x.live_bytes);
  field("offset", x.offset);
  field("streamed", x.streamed);
}
void of(Is<compiler::Launch> auto& x, auto&& field) {
  field("kind", x.kernel.kind);
  field("threads", x.kernel.threads);
  field("shared_bytes", x.kernel.shared_bytes);
  field("cluster", x.kernel.cluster);
  field("blocks", x.blocks);
  field("buffers", x.buffers);
  field("written", x.written);
  field("nodes", x.origins);
  field("matrix_unit", x.uses_matrix_unit);
  field("bytes", x.work.bytes);
  field("operations", x.work.operations);
  field("product_type", x.work.product_type);
}
void of(Is<compiler::IntegerArgument> auto& x, auto&& field) {
  field("value", x.value);
  field("bytes", x.bytes);
}
void of(Is<compiler::SizeWord> auto& x, auto&& field) {
  field("size", x.size);
  field("part", x.part);
}
void of(Is<compiler::KernelCall> auto& x, auto&& field) {
  field("kernel", x.function);
  field("integers", x.integers);
  field("words", x.words);
}
void of(Is<Program> auto& x, auto&& field) {
  field("buffers", x.schedule.buffers);
  field("inputs", x.schedule.inputs);
  field("outputs", x.schedule.outputs);
  field("launches", x.schedule.launches);
  field("calls", x.calls);
  field("arena_bytes", x.schedule.arena_bytes);
  field("live_bytes", x.schedule.live_bytes);
  field("may_be_skipped", x.schedule.may_be_skipped);
  field("elements", x.work.elements);
  field("multiply_adds", x.work.multiply_adds);
}
void of(Is<Segment> auto& x, auto&& field) {
  field("parent", x.parent);
  field("answer", x.parent_answer);
  field("symbols", x.lowered.assumptions.names);
  field("example", x.lowered.assumptions.example);
  field("ranges", x.lowered.assumptions.guards.ranges);
  field("conditions", x.lowered.assumptions.guards.conditions);
  field("derivations", x.lowered.assumptions.derivations);
  field("slots", x.lowered.slots);
  field("collects", x.lowered.collects);
  field("programs", x.programs);
  field("steps", x.lowered.steps);
  field("appends", x.lowered.appends);
  field("resets", x.lowered.resets);
  field("end", x.lowered.end);
  field("answer_defines_symbols", x.lowered.answer_defines_symbols);
  field("node", x.lowered.origin);
  field("updates", x.updates.all);
}

// The names of an enum's values or a variant's alternatives, in their order.

constexpr auto names(const ir::Guards::Relation& /*x*/) { return std::array{"not_negative", "zero", "not_zero"}; }
constexpr auto names(const Update::Kind& /*x*/) { return std::array{"keeps", "replaces", "appends", "overwrites"}; }
constexpr auto names(const compiler::SizeWord::Part& /*x*/) { return std::array{"low", "high", "multiplier", "shift"}; }
constexpr auto names(const lowering::SlotInfo::Role& /*x*/) {
  return std::array{"input", "output", "device", "read_back", "row", "random"};
}
constexpr auto names(const compiler::Buffer::Kind& /*x*/) {
  return std::array{"input", "output", "constant", "arena", "status"};
}
constexpr auto names(const lowering::Step& /*x*/) { return std::array{"compute", "repeat", "conditional"}; }
constexpr auto names(const lowering::Conditional::Kind& /*x*/) { return std::array{"if", "unless", "while"}; }
constexpr auto names(const decltype(lowering::Segment::end)& /*x*/) {
  return std::array{"finish", "read_back", "loop_test", "measure"};
}

template <class T>
concept Struct = requires(T& x) { of(x, [](const char*, auto&) {}); };
template <class T>
concept Plain = std::is_arithmetic_v<T> || std::same_as<T, std::string>;

}  // namespace reprise::plan::fields
