// Follows an input's positions through a lowered model. Nothing is compiled or run.
#include "reprise/reach.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "runtime/loaded_model.hpp"
#include "runtime/signature.hpp"
#include "runtime/span_tracer.hpp"

namespace reprise {
namespace {

using ir::Span;
using ir::Spans;
using Role = lowering::SlotInfo::Role;

/// Finds each element's position along one axis.
struct Axis {
  Axis(const Shape& shape, std::int64_t axis, std::string_view name) {
    const std::int64_t rank = std::max<std::int64_t>(std::ssize(shape), 1);
    if (axis < -rank || axis >= rank)
      fail(ErrorCode::invalid_argument, "'{}' is {}, and has no axis {}", name, to_string(shape), axis);
    if (shape.empty()) return;
    extent = shape[(axis + rank) % rank];
    stride = dense_strides(shape)[(axis + rank) % rank];
  }

  std::int32_t position_of(std::int64_t element) const { return static_cast<std::int32_t>(element / stride % extent); }

  std::int64_t extent = 1;
  std::int64_t stride = 1;
};

lowering::Slot slot_of(const lowering::Segment& segment, Role role, std::size_t place) {
  const auto is_it = [&](const lowering::SlotInfo& slot) { return slot.role == role && slot.place == place; };
  return std::ranges::find_if(segment.slots, is_it) - segment.slots.begin();
}

}  // namespace

Reach Model::reach(const ReachQuery& query) const {
  loaded_->require_source("finding an output's reach");
  std::vector<std::string> named;
  for (const TensorInfo& each : optional_inputs()) {
    if (each.name == query.input || query.shapes.contains(each.name) || query.values.contains(each.name) ||
        std::ranges::count(query.state, each.name) != 0) {
      named.push_back(each.name);
    }
  }
  const std::shared_ptr<runtime::LoadedModel> variant = runtime::LoadedModel::with_inputs(loaded_, named);
  ops::NodeNames names;
  lowering::Segment segment;
  ops::lower(variant->model, runtime::signature_of(variant->inputs, query.shapes, query.values), names,
             [&](lowering::Segment first) {
               segment = std::move(first);
               return std::nullopt;
             });
  if (const lowering::Conditional* conditional = lowering::find_conditional(segment.steps);
      conditional != nullptr || !segment.is_last()) {
    const std::string& node = names.all().at(conditional != nullptr ? conditional->origin : segment.origin);
    throw Error{ErrorCode::unsupported, fmt::format("node {}: a shape or a branch depends on data", node), {}, node};
  }

  runtime::SpanTracer tracer{segment, !query.state.empty()};
  const auto input_named = [&](const std::string& name) {
    return tracer.spans_of(slot_of(segment, Role::input, runtime::place_of(variant->inputs, name, "input")));
  };
  for (const std::string& name : query.state) std::ranges::fill(input_named(name).all(), Span::of_state());
  const Spans input = input_named(query.input);
  const Axis from{input.shape(), query.input_axis, query.input};
  for (std::int64_t i = 0; Span & span : input.all()) span.first = span.last = from.position_of(i++);
  for (const auto& [name, value] : query.values)
    tracer.provide(slot_of(segment, Role::input, runtime::place_of(variant->inputs, name, "input")), value);
  tracer.run();

  const Spans& output =
      tracer.spans_of(slot_of(segment, Role::output, runtime::place_of(outputs(), query.output, "output")));
  const Axis to{output.shape(), query.output_axis, query.output};
  std::vector<Span> spans(to.extent);
  for (std::int64_t i = 0; const Span& span : output.all()) spans[to.position_of(i++)] |= span;
  Reach reach;
  for (const Span& span : spans)
    reach.spans.push_back(span.is_empty() ? std::nullopt : std::optional{Reach::Span{span.first, span.last}});
  if (const std::optional<int> origin = tracer.widest_origin()) reach.widest_node = names.all().at(*origin);
  return reach;
}

}  // namespace reprise
