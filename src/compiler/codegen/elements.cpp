#include "compiler/codegen/elements.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "compiler/codegen/precision.hpp"
#include "core/element_type.hpp"
#include "ir/evaluator.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

std::string zero_of(ElementType type) { return fmt::format("{}{{}}", wide_name(type)); }

/// A position, split around one axis of a shape.
struct Around {
  Index outer;
  Index along;
  Index inner;
};

/// Without `has_outer`, the axis is the outermost that is longer than one.
Around split_around(IndexAlgebra& algebra, const Index& index, const Size& extent, const Size& stride, bool has_outer) {
  const auto [rest, inner] = algebra.divide(index, stride);
  if (!has_outer) return {0, rest, inner};
  const auto [outer, along] = algebra.divide(rest, extent);
  return {outer, along, inner};
}

Size size_before(const Sizes& shape, std::int64_t axis) { return product(std::span{shape}.first(axis)); }
Size size_after(const Sizes& shape, std::int64_t axis) { return product(std::span{shape}.subspan(axis + 1)); }

}  // namespace

std::string function_for(const ir::Node& node) {
  if (node.function == Function::cast) return fmt::format("rp::cast<{}>", stored_name(node.type));
  const bool is_extreme = node.function == Function::min || node.function == Function::max;
  if (is_extreme && !is_float(node.type) && node.type != ElementType::boolean)
    return fmt::format("rp::extreme<{}>", node.function == Function::max);
  return fmt::format("rp::{}", name_of(node.function));
}

void ElementWriter::provide(Value value, Expression elements) {
  provided_[value] = {rounded(value, std::move(elements))};
  origins_.insert(program_[value].origins.begin(), program_[value].origins.end());
}

void ElementWriter::hold(Value value, std::string pointer, std::function<Index(const Index&)> locate) {
  provided_.erase(value);
  held_[value] = {std::move(pointer), std::move(locate)};
}

void ElementWriter::remember(Value value, const Index& index, const Elements& elements) {
  known_[{value, index, ""}] = {elements, writer_.identity(elements.scope)};
}

void ElementWriter::open_arithmetic() {
  writer_.open();
  arithmetic_scope_ = writer_.innermost();
}

Elements ElementWriter::get(Value value, const Index& index, const Guard& guard) {
  if (const auto given = provided_.find(value); given != provided_.end()) return given->second;
  const std::tuple key{value, index, guard ? guard->text : ""};
  const auto found = known_.find(key);
  if (found != known_.end() && writer_.identity(found->second.elements.scope) == found->second.scope_identity) {
    return found->second.elements;
  }
  Elements elements = compute(value, index, guard);
  known_[key] = {elements, writer_.identity(elements.scope)};
  return elements;
}

Elements ElementWriter::get_or_zero(Value value, const Index& first, const Index& k, const Size& extent) {
  const ElementType type = program_[value].type;
  const auto confined = writer_.algebra().confine(k, extent);
  if (!confined) return {{zero_of(type)}};
  if (!confined->condition) return get(value, first + k);
  const Expression is_inside = writer_.holds(*confined->condition);
  const Elements elements = get(value, first + confined->index, is_inside);
  return elements.zero_if_unwanted ? elements : choose(type, is_inside, elements, {{zero_of(type)}});
}

Elements ElementWriter::compute(Value value, const Index& index, const Guard& guard) {
  const ir::Node& node = program_[value];
  if (const auto held = held_.find(value); held != held_.end())
    return load_from({held->second.pointer, writer_.innermost()}, node.type, held->second.locate(index), guard);
  const Placement placement = fusion_.placement[value];
  if (placement == Placement::folded && node.size == 1) {
    const std::optional<Size>& bits = sizes_.of(node).own;
    return bits ? literal(node.type, *bits) : literal(ir::Evaluator{program_}.evaluate(value));
  }
  if (placement != Placement::inlined && (value != group_.root || group_.is_copy)) return load(value, index, guard);
  // A broadcast is shared by all the nodes that need it, most of which are in other kernels.
  if (node.op != Op::view || node.size <= program_[node.operands[0]].size)
    origins_.insert(node.origins.begin(), node.origins.end());
  switch (node.op) {
    case Op::iota: return {writer_.define(wide_name(node.type), writer_.position(index))};
    case Op::view: return get(node.operands[0], writer_.algebra().through(sizes_.of(node), index), guard);
    case Op::map: return map(value, index, guard);
    case Op::pad: return pad(node, index, guard);
    case Op::concat: return concat(node, index, guard);
    case Op::gather: return gather(value, index, guard);
    default: fail(ErrorCode::internal, "a {} was left inside another value's kernel", name_of(node.op));
  }
}

Elements ElementWriter::literal(const Tensor& scalar) { return literal(scalar.type(), wide_bits(scalar)); }

Elements ElementWriter::literal(ElementType type, const Size& bits) {
  const std::string_view wide = wide_name(type);
  if (bits == 0) return {{zero_of(type)}, "", true};
  return {writer_.define(wide, {fmt::format("rp::literal<{}>({})", wide, writer_.integer(bits))})};
}

std::string ElementWriter::pointer_to(Value value) {
  std::vector<Value>& reads = kernel_.reads;
  const auto place = std::ranges::find(reads, value) - reads.begin();
  if (place == std::ssize(reads)) reads.push_back(value);
  return fmt::format("p{}", place);
}

Elements ElementWriter::load(Value value, const Index& index, const Guard& guard) {
  loads_.push_back({value, index});
  const std::size_t for_constants = loads_constants_early_ ? 0 : writer_.innermost();
  const bool is_constant = fusion_.placement[value] == Placement::folded;
  return load_from({pointer_to(value), is_constant ? for_constants : writer_.after_wait()}, program_[value].type, index,
                   guard);
}

Elements ElementWriter::load_from(const Expression& from, ElementType type, const Index& index, const Guard& guard) {
  const Expression at = writer_.position(index);
  const Expression wanted = guard.value_or(Expression{});
  std::string element = fmt::format("{}[{}]", from.text, at.text);
  if (guard) element = fmt::format("{} ? {} : {}{{}}", wanted.text, element, stored_name(type));
  const Expression each = combine(element, {at, wanted, from});
  if (wanted.lanes > 1 || !writer_.is_run(index, each.lanes, type)) {
    Elements result = collect(type, each);
    result.zero_if_unwanted = true;
    return result;
  }
  Elements result{each, writer_.new_name(), true};
  result.text = result.pack + "[l]";
  const std::string first = writer_.position(index - writer_.lane(result.lanes)).text;
  const std::string call =
      guard ? fmt::format("load_if<{}>({}, ", result.lanes, wanted.text) : fmt::format("load<{}>(", result.lanes);
  writer_.write(fmt::format("const auto {} = rp::{}{} + ({}));", result.pack, call, from.text, first), result.scope);
  result.unread = fmt::format("{} + ({}), {}", from.text, first, guard ? wanted.text : "true");
  return result;
}

Elements ElementWriter::collect(ElementType type, const Expression& stored_element) {
  if (stored_element.lanes == 1) {
    const std::string widened = fmt::format("rp::widen({})", stored_element.text);
    return {writer_.define(wide_name(type), combine(widened, {stored_element}))};
  }
  Elements result{stored_element, writer_.new_name()};
  result.text = result.pack + "[l]";
  writer_.write(
      fmt::format("RP_COLLECT({}, {}, {}, {});", stored_name(type), result.pack, result.lanes, stored_element.text),
      result.scope);
  return result;
}

std::string ElementWriter::stored(const Elements& elements, ElementType type) {
  return elements.pack.empty() ? fmt::format("rp::narrow<{}>({})", stored_name(type), elements.text)
                               : elements.pack + ".stored(l)";
}

Expression ElementWriter::rounded(Value value, Expression elements) {
  if (!program_[value].is_rounded) return elements;
  if (!to_round_) to_round_ = values_to_round(source_);
  if (to_round_->contains(value))
    elements.text = fmt::format("rp::cast<{}>({})", stored_name(program_[value].type), elements.text);
  return elements;
}

bool ElementWriter::is_computed_here(Value value) const {
  return is_computed_in(source_, value) && !provided_.contains(value) && !held_.contains(value);
}

std::optional<std::array<Elements, 2>> ElementWriter::get_factors(Value value, Index index, const Guard& guard) {
  const ir::Node& product = program_[under_views(program_, value)];
  if (product.op != Op::map || product.function != Function::fused_mul || product.is_rounded) return std::nullopt;
  for (; is_computed_here(value) && program_[value].op == Op::view; value = program_[value].operands[0])
    index = writer_.algebra().through(sizes_.of(program_[value]), index);
  if (!is_computed_here(value)) return std::nullopt;
  origins_.insert(product.origins.begin(), product.origins.end());
  return std::array{get(product.operands[0], index, guard), get(product.operands[1], index, guard)};
}

/// The erf in 1 + erf(x), which is the core of GELU however that is written.
std::optional<Value> ElementWriter::erf_plus_one(const ir::Node& sum) const {
  if (sum.function != Function::add) return std::nullopt;
  for (const std::size_t i : {0, 1}) {
    const Value erf = sum.operands[i];
    if (program_[erf].op != Op::map || program_[erf].function != Function::erf) continue;
    const Value other = under_views(program_, sum.operands[1 - i]);
    if (!is_computed_here(erf) || program_[erf].is_rounded || program_[other].size != 1 ||
        fusion_.placement[other] != Placement::folded) {
      continue;
    }
    const std::optional<Size>& own = sizes_.of(program_[other]).own;
    const Size bits = own ? *own : wide_bits(ir::Evaluator{program_}.evaluate(other));
    if (bits == std::bit_cast<std::int32_t>(1.0F)) return erf;
  }
  return std::nullopt;
}

Expression ElementWriter::call(const ir::Node& node, const Index& index, const Guard& guard) {
  constexpr std::array kQuick{Function::exp, Function::div, Function::sigmoid, Function::sqrt, Function::tanh};
  std::string function = function_for(node);
  std::span<const Value> inputs = node.operands;
  std::vector<Expression> operands;
  if (const std::optional<Value> erf = node.is_quick ? erf_plus_one(node) : std::nullopt) {
    function = "rp::quick_erf_plus_one";
    inputs = program_[*erf].operands;
    origins_.insert(program_[*erf].origins.begin(), program_[*erf].origins.end());
  } else if (node.is_quick && std::ranges::count(kQuick, node.function) > 0) {
    function = fmt::format("rp::quick_{}", name_of(node.function));
  } else if (const auto factors =
                 node.function == Function::add ? get_factors(inputs[0], index, guard) : std::nullopt) {
    function = "rp::fma";
    operands = {(*factors)[0], (*factors)[1]};
    inputs = inputs.subspan(1);
  }
  for (const Value operand : inputs) operands.push_back(get(operand, index, guard));
  std::string arguments;
  for (const Expression& operand : operands) arguments += (arguments.empty() ? "" : ", ") + operand.text;
  return combine(fmt::format("{}({})", function, arguments), operands);
}

Elements ElementWriter::map(Value value, const Index& index, const Guard& guard) {
  const ir::Node& node = program_[value];
  if (node.function == Function::copy) return get(node.operands[0], index, guard);
  Expression result = rounded(value, call(node, index, guard));
  if (is_float(node.type) && result.scope >= writer_.after_wait())
    result.scope = std::max(result.scope, arithmetic_scope_);
  return {writer_.define(wide_name(node.type), result)};
}

Guard ElementWriter::both(const Guard& a, const Guard& b) {
  if (!a || !b) return a ? a : b;
  return writer_.define("bool", combine(fmt::format("{} && {}", a->text, b->text), {*a, *b}));
}

Elements ElementWriter::choose(ElementType type, const Expression& first, const Elements& a, const Elements& b) {
  Elements result{combine(fmt::format("{} ? {} : {}", first.text, a.text, b.text), {first, a, b})};
  result.zero_if_unwanted = a.zero_if_unwanted && b.zero_if_unwanted;
  if (first.lanes > 1 || a.pack.empty() || b.pack.empty()) {
    result.text = writer_.define(wide_name(type), result).text;
    return result;
  }
  result.pack = writer_.new_name();
  result.text = result.pack + "[l]";
  writer_.write(fmt::format("const auto {} = rp::choose({}, {}, {});", result.pack, first.text, a.pack, b.pack),
                result.scope);
  return result;
}

Elements ElementWriter::pad(const ir::Node& node, const Index& index, const Guard& guard) {
  IndexAlgebra& algebra = writer_.algebra();
  const NodeSizes& whole = sizes_.of(node);
  const Sizes& source = shape(node.operands[0]);
  Elements fill = get(node.operands[1], 0);
  const bool fills_zero = fill.text == zero_of(node.type);
  fill.zero_if_unwanted = fills_zero;
  Index rest = index;
  Index inside = 0;
  Guard is_inside;
  Size stride = 1;
  for (std::size_t axis = source.size(); axis-- > 0; stride = stride * source[axis]) {
    const auto [outer, along] = axis == 0 ? IndexAlgebra::Division{0, rest} : algebra.divide(rest, whole.shape[axis]);
    rest = outer;
    const auto confined = source[axis] == whole.shape[axis] ? IndexAlgebra::Confined{along, std::nullopt}
                                                            : algebra.confine(along - whole.before[axis], source[axis]);
    if (!confined) return fill;
    inside = inside + confined->index * stride;
    if (confined->condition) is_inside = both(is_inside, writer_.holds(*confined->condition));
  }
  Elements elements = get(node.operands[0], inside, both(guard, is_inside));
  if (!is_inside || (fills_zero && elements.zero_if_unwanted)) return elements;
  return choose(node.type, *is_inside, elements, fill);
}

Elements ElementWriter::concat(const ir::Node& node, const Index& index, const Guard& guard) {
  if (std::optional<Elements> found = look_up(node, index, guard)) return std::move(*found);
  const Sizes& whole = sizes_.of(node).shape;
  const Size stride = size_after(whole, node.axis);
  const Around at =
      split_around(writer_.algebra(), index, whole[node.axis], stride, size_before(whole, node.axis) != 1);
  std::optional<Elements> result;
  Size start = 0;
  for (const Value part : node.operands) {
    const Size& extent = shape(part)[node.axis];
    const auto confined = writer_.algebra().confine(at.along - std::exchange(start, start + extent), extent);
    if (!confined) continue;
    const Guard is_here = confined->condition ? Guard{writer_.holds(*confined->condition)} : std::nullopt;
    const Elements elements =
        get(part, (at.outer * extent + confined->index) * stride + at.inner, both(guard, is_here));
    result = result && is_here ? choose(node.type, *is_here, elements, *result) : elements;
  }
  if (!result) fail(ErrorCode::internal, "an index lies in no part of a concat");
  return *result;
}

std::string ElementWriter::fault(Value value) { return "status, " + fault_number(value); }

std::string ElementWriter::fault_number(Value value) {
  kernel_.can_fault = true;
  const ir::Node& node = program_[value];
  return writer_.integer(sizes_.of(node).own.value_or(fault_of(node)));
}

Expression ElementWriter::check_index(const Expression& given, const Expression& extent, const Expression& blame,
                                      const Guard& guard) {
  const Expression wanted = guard.value_or(Expression{"true"});
  const Expression check = combine(
      fmt::format("rp::checked<Index>({}, {}, {}, status, {})", given.text, extent.text, wanted.text, blame.text),
      {given, extent, blame, wanted, {.scope = writer_.after_wait()}});
  if (check.scope >= arithmetic_scope_) return writer_.define("Index", check);
  // No load may pass a store, so the report comes after them all.
  writer_.write(fmt::format("RP_EACH (l, {}) {};", check.lanes, check.text), arithmetic_scope_);
  return writer_.define("Index",
                        combine(fmt::format("rp::wrapped<Index>({}, {})", given.text, extent.text), {given, extent}));
}

Elements ElementWriter::gather(Value value, const Index& index, const Guard& guard) {
  const ir::Node& node = program_[value];
  const Sizes& source = shape(node.operands[0]);
  const Size stride = size_after(source, node.axis);
  const Size& extent = source[node.axis];
  const Around at =
      split_around(writer_.algebra(), index, size(node.operands[1]), stride, size_before(source, node.axis) != 1);
  const Expression given = get(node.operands[1], at.along, guard);
  const Expression checked = check_index(given, {writer_.extent(extent)}, {fault_number(value)}, guard);
  return get(node.operands[0], (at.outer * extent + writer_.variable(checked, extent)) * stride + at.inner, guard);
}

std::string ElementWriter::pack(const Elements& elements, ElementType type, int lanes) {
  if (!elements.pack.empty()) return elements.pack;
  const std::string name = writer_.new_name();
  writer_.write(fmt::format("RP_LANES({}, {}, {}, {});", wide_name(type), name, lanes, elements.text));
  return fmt::format("rp::pack<{}>({})", stored_name(type), name);
}

/// Storing rounds anyway, so a last cast to 16 bits is left out.
Elements ElementWriter::get_to_store(Value value, const Index& index) {
  const ir::Node& node = program_[value];
  if (node.op != Op::map || node.function != Function::cast || !is_half(node.type) ||
      program_[node.operands[0]].type != ElementType::float32 || !is_computed_in(source_, value)) {
    return get(value, index);
  }
  origins_.insert(node.origins.begin(), node.origins.end());
  return {Expression{get(node.operands[0], index)}};
}

void ElementWriter::store_root(const Index& index, int lanes, const Guard& wanted) {
  const ElementType type = program_[group_.root].type;
  const Elements elements = get_to_store(group_.root, index);
  Index to = index;
  for (const ir::Node& view : group_.route) {
    to = writer_.algebra().through(sizes_.of(view), to);
    origins_.insert(view.origins.begin(), view.origins.end());
  }
  const std::string condition = wanted ? fmt::format("if ({}) ", wanted->text) : "";
  if (writer_.is_run(to, lanes, type)) {
    const std::string packed = pack(elements, type, lanes);
    writer_.write(fmt::format("{}rp::store(out + ({}), {});", condition,
                              writer_.position(to - writer_.lane(lanes)).text, packed));
  } else {
    kernel_.scatters = lanes > 1 || !group_.route.empty();
    writer_.write(fmt::format("{}RP_EACH (l, {}) out[{}] = {};", condition, lanes, writer_.position(to).text,
                              stored(elements, type)));
  }
}

Kernel ElementWriter::finish(std::string kind, int threads, const Size& blocks) {
  std::string parameters = fmt::format("{}* out", stored_name(program_[group_.root].type));
  for (const Value read : kernel_.reads)
    parameters += fmt::format(", const {}* {}", stored_name(program_[read].type), pointer_to(read));
  if (kernel_.can_fault) parameters += ", int* status";
  kernel_.launch.kernel = std::move(writer_).finish(std::move(kind), std::move(parameters), threads, sizes_);
  kernel_.launch.blocks = sizes_.actual(blocks);
  sizes_.formulas().blocks = blocks;
  kernel_.launch.origins.assign(origins_.begin(), origins_.end());
  return std::move(kernel_);
}

}  // namespace reprise::compiler
