#include "plan/stored/stored_model.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/tensor.hpp"

namespace reprise::plan {
namespace {

/// A stored segment, as if it had been lowered for the run whose symbols have `values`.
Segment copy_for_run(const Plan& stored, SegmentId id, std::vector<std::int64_t> values,
                     const std::vector<Link>& state) {
  Segment segment = stored.segments.at(id);
  segment.children.clear();
  segment.stored_as = id;
  segment.lowered.assumptions.example = std::move(values);
  if (!segment.is_last()) return segment;
  if (stored.state.empty()) segment.updates = plan_updates(segment.lowered, true, state, {});
  std::ranges::sort(segment.updates.all, {},
                    [&](const Update& update) { return std::ranges::find(state, update.link.input, &Link::input); });
  return segment;
}

/// Checking assumptions changes them, so that is done on a copy that has nothing else.
Plan guards_of(const Plan& stored, SegmentId id, bool with_children) {
  Plan guards{.signature = stored.signature};
  const auto add = [&](SegmentId each) {
    const lowering::Segment& lowered = stored.segments.at(each).lowered;
    guards.segments[each].lowered = {.assumptions = lowered.assumptions,
                                     .answer_defines_symbols = lowered.answer_defines_symbols};
  };
  add(id);
  if (with_children) guards.segments[id].children = stored.segments.at(id).children;
  for (const auto& [key, child] : guards.segments[id].children) add(child);
  return guards;
}

}  // namespace

Plan StoredModel::plan_for(const std::vector<ops::InputSignature>& signature, const std::vector<Link>& state) const {
  const auto shape_of = [&](std::size_t place) -> const Shape& { return signature[place].shape; };
  const auto value_of = [&](std::size_t place) -> const Tensor& {
    if (signature[place].value) return *signature[place].value;
    fail(ErrorCode::invalid_argument, "in {}, the input '{}' decides a shape, so it needs a value", name,
         ends.graph.inputs[place].name);
  };
  std::vector<std::int64_t> values;
  const auto found = std::ranges::find_if(plans, [&](const Plan& each) {
    return std::ranges::equal(each.signature, signature, {}, &ops::InputSignature::type, &ops::InputSignature::type) &&
           guards_of(each, kFirstSegment, false).serves(shape_of, value_of, values);
  });
  if (found == plans.end()) {
    std::string given;
    for (std::size_t place = 0; place < signature.size(); ++place)
      given += fmt::format("{}'{}' {}", place > 0 ? ", " : "", ends.graph.inputs[place].name,
                           reprise::to_string(shape_of(place)));
    const bool reads_values = !plans.front().assumptions().inputs().empty();
    fail(ErrorCode::invalid_argument, "{} has no plan for {}{}. It holds {}", name, given,
         reads_values ? " with these values" : "", holds);
  }
  Plan plan = plan_for(*found, state);
  plan.segments.at(kFirstSegment).lowered.assumptions.example = values;
  for (std::size_t place = 0; place < signature.size(); ++place) {
    const std::optional<Tensor>& value = signature[place].value;
    plan.signature[place].shape = signature[place].shape;
    if (value && value->size() <= ops::kMaxShapeInput) plan.signature[place].value = clone(*value);
  }
  return plan;
}

Plan StoredModel::plan_for(const Plan& stored, const std::vector<Link>& state) const {
  const auto is_same = [](const Link& a, const Link& b) { return a.input == b.input && a.output == b.output; };
  if (!stored.state.empty() && !std::ranges::is_permutation(stored.state, state, is_same))
    fail(ErrorCode::invalid_argument, "{} was compiled for other state than this session's. It holds {}", name, holds);
  Plan plan{.signature = stored.signature, .state = state, .node_names = stored.node_names};
  plan.stored_as = &stored - plans.data();
  plan.add(copy_for_run(stored, kFirstSegment, stored.assumptions().example, state));
  return plan;
}

SegmentId StoredModel::extend(Plan& plan, SegmentId from, const Tensor& answer, ir::SymbolValues values,
                              const Builder::OnSegment& on_segment) const {
  const Plan& stored = plans[plan.stored_as];
  std::vector<std::int64_t> symbols{values.begin(), values.end()};
  for (std::optional<Tensor> next = answer; next;) {
    const SegmentId parent = plan.segments.at(from).stored_as;
    const std::optional<SegmentId> child = guards_of(stored, parent, true).follow(parent, *next, symbols);
    if (!child) {
      const lowering::Segment& cut = stored.segments.at(parent).lowered;
      const std::string& node = stored.node_name(cut.origin);
      const std::string size = cut.answer_defines_symbols
                                   ? ", " + fmt::format("the size {}", fmt::join(next->values<std::int64_t>(), "x"))
                                   : "";
      throw Error{
          ErrorCode::invalid_argument,
          fmt::format("node {}: {} has no branch for what the data led to{}. It holds {}", node, name, size, holds),
          {},
          node};
    }
    Segment segment = copy_for_run(stored, *child, symbols, plan.state);
    const std::optional<std::size_t> rejoins = segment.lowered.rejoins();
    const bool ends_path = rejoins || segment.is_last();
    segment.parent = from;
    segment.continues_as = rejoins ? plan.path_to(from)[*rejoins] : plan.next_id;
    from = plan.add(std::move(segment));
    next = on_segment(from);
    if (ends_path) break;
  }
  return from;
}

void StoredModel::refuse(std::string_view what) const {
  fail(ErrorCode::unsupported, "{} takes the ONNX model, and {} is a compiled one. It holds {}", what, name, holds);
}

}  // namespace reprise::plan
