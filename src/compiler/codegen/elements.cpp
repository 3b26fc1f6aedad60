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

Expr zero_of(ElementType type) { return code::zero(code::wide(type)); }
Expr status_pointer() { return code::variable(code::pointer(ElementType::int32), "status"); }

/// The elements that the variable `vector` holds.
Elements elements_of(const Expr& vector) { return {vector[code::lane(vector.type().lanes)], vector}; }

/// The faster, approximate form of `function` in src/kernels/core/quick.hpp, or nothing.
std::string_view quick_form_of(Function function) {
  switch (function) {
    case Function::exp: return "quick_exp";
    case Function::div: return "quick_div";
    case Function::sigmoid: return "quick_sigmoid";
    case Function::sqrt: return "quick_sqrt";
    case Function::tanh: return "quick_tanh";
    default: return {};
  }
}

/// The bits of a tensor's first element in its wide type, as rp::literal takes them.
std::int64_t wide_bits(const Tensor& scalar) {
  return visit_type(scalar.type(), [&]<class T>(std::type_identity<T>) -> std::int64_t {
    const T element = scalar.values<T>()[0];
    if constexpr (std::is_same_v<T, double>) {
      return std::bit_cast<std::int64_t>(element);
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<std::int64_t>(element);
    } else {
      return std::bit_cast<std::int32_t>(static_cast<float>(element));
    }
  });
}

/// The model's nodes that a group computes, ascending.
std::vector<int> origins_of(const GroupInProgram& source) {
  std::set<int> origins;
  for (const Value value : values_in(source)) {
    const ir::Node& node = source.program[value];
    // A broadcast is shared by many model nodes, most of them in other kernels.
    const bool is_broadcast = node.op == Op::view && node.size.most() > source.program[node.operands[0]].size.most();
    if (is_computed_in(source, value) && !is_broadcast) origins.insert(node.origins.begin(), node.origins.end());
  }
  for (const ir::Node& view : source.group.route) origins.insert(view.origins.begin(), view.origins.end());
  return {origins.begin(), origins.end()};
}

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

Expr function_for(const ir::Node& node) {
  if (node.function == Function::cast || node.function == Function::bit_cast)
    return code::device_name(name_of(node.function), {code::stored(node.type)});
  const bool is_extreme = node.function == Function::min || node.function == Function::max;
  if (is_extreme && !is_float(node.type) && node.type != ElementType::boolean)
    return code::device_name("extreme", {node.function == Function::max});
  return code::device_name(name_of(node.function));
}

void ElementWriter::provide(Value value, const Expr& elements) { provided_[value] = {rounded(value, elements)}; }

void ElementWriter::hold(Value value, Expr pointer, std::function<Index(const Index&)> locate) {
  provided_.erase(value);
  held_[value] = {std::move(pointer), std::move(locate)};
}

void ElementWriter::remember(Value value, const Index& index, const Elements& elements) {
  known_[{value, index, Digest{}}] = {elements, writer_.identity(elements.value.scope)};
}

void ElementWriter::open_arithmetic() {
  writer_.open();
  arithmetic_scope_ = writer_.innermost();
}

Elements ElementWriter::get(Value value, const Index& index, const Guard& guard) {
  if (const auto given = provided_.find(value); given != provided_.end()) return as_loaded(value, given->second);
  const std::tuple key{value, index, guard ? guard->digest : Digest{}};
  const auto found = known_.find(key);
  if (found != known_.end() && writer_.identity(found->second.elements.value.scope) == found->second.scope_identity) {
    return found->second.elements;
  }
  Elements elements = as_loaded(value, compute(value, index, guard));
  known_[key] = {elements, writer_.identity(elements.value.scope)};
  return elements;
}

/// If a kernel computes one of its results from another, it must use the bits that other kernels will load.
Elements ElementWriter::as_loaded(Value value, Elements elements) {
  const ElementType type = program_[value].type;
  if (group_.side_results.empty() || !group_.stores(value) || !is_half(type) || elements.vector) return elements;
  const code::Type wide = code::wide(type);
  return {writer_.define(wide, code::call(wide, code::device_name("cast", {code::stored(type)}), {elements.value}))};
}

Elements ElementWriter::get_or_zero(Value value, const Index& first, const Index& k, const Size& extent) {
  const ElementType type = program_[value].type;
  const auto confined = writer_.algebra().confine(k, extent);
  if (!confined) return {zero_of(type)};
  if (!confined->condition) return get(value, first + k);
  const Expr is_inside = writer_.holds(*confined->condition);
  const Elements elements = get(value, first + confined->index, is_inside);
  return elements.zero_if_unwanted ? elements : choose(type, is_inside, elements, {zero_of(type)});
}

Elements ElementWriter::compute(Value value, const Index& index, const Guard& guard) {
  const ir::Node& node = program_[value];
  if (const auto held = held_.find(value); held != held_.end())
    return load_from(held->second.pointer.within(writer_.innermost()), node.type, held->second.locate(index), guard);
  const Placement placement = fusion_.placement[value];
  if (placement == Placement::folded && node.size == 1) return literal(ir::Evaluator{program_}.evaluate(value));
  if (!is_computed_in(source_, value)) return load(value, index, guard);
  switch (node.op) {
    case Op::iota: return {writer_.define(code::wide(node.type), writer_.position(index))};
    case Op::size: return {writer_.define(code::wide(node.type), writer_.integer(node.offset))};
    case Op::view: return get(node.operands[0], writer_.algebra().through(node, index), guard);
    case Op::map: return map(value, index, guard);
    case Op::pad: return pad(node, index, guard);
    case Op::concat: return concat(node, index, guard);
    case Op::gather: return gather(value, index, guard);
    case Op::update: return update(node, index, guard);
    default: fail(ErrorCode::internal, "a {} was left inside another value's kernel", name_of(node.op));
  }
}

Elements ElementWriter::literal(const Tensor& scalar) {
  const ElementType type = scalar.type();
  const std::int64_t bits = wide_bits(scalar);
  if (bits == 0) return {.value = zero_of(type), .zero_if_unwanted = true};
  const code::Type wide = code::wide(type);
  return {writer_.define(wide, code::call(wide, code::device_name("literal", {wide}), {writer_.integer(bits)}))};
}

Expr ElementWriter::pointer_to(Value value) {
  std::vector<Value>& reads = kernel_.reads;
  const auto place = std::ranges::find(reads, value) - reads.begin();
  if (place == std::ssize(reads)) reads.push_back(value);
  return code::variable(code::const_pointer(program_[value].type), "p", place);
}

Index ElementWriter::along(const std::vector<ir::Node>& views, Index index) {
  for (const ir::Node& view : views) index = writer_.algebra().through(view, index);
  return index;
}

Elements ElementWriter::load(Value value, const Index& index, const Guard& guard) {
  if (const auto slice = fusion_.slices.find(value); slice != fusion_.slices.end())
    return load(slice->second.whole, along(slice->second.route, index), guard);
  loads_.push_back({value, index});
  const std::size_t for_constants = loads_constants_early_ ? 0 : writer_.innermost();
  const bool is_constant = fusion_.placement[value] == Placement::folded;
  return load_from(pointer_to(value).within(is_constant ? for_constants : writer_.after_wait()), program_[value].type,
                   index, guard);
}

Elements ElementWriter::load_from(const Expr& from, ElementType type, const Index& index, const Guard& guard) {
  Expr each = from[writer_.position(index)];
  if (guard) each = code::select(*guard, each, code::zero(code::stored(type)));
  if ((guard && guard->lanes > 1) || !writer_.is_vector(index, each.lanes, type)) {
    Elements result = collect(type, each);
    result.zero_if_unwanted = true;
    return result;
  }
  const Expr vector = writer_.new_variable(code::vector(type, each.lanes)).within(each.scope);
  const Expr address = from + writer_.position(index - writer_.lane(each.lanes));
  const Expr loaded = guard ? code::call(vector.type(), code::device_name("load_if", {each.lanes}), {*guard, address})
                            : code::call(vector.type(), code::device_name("load", {each.lanes}), {address});
  writer_.write(code::define(vector, loaded), each.scope);
  Elements result = elements_of(vector);
  result.zero_if_unwanted = true;
  result.source = {address, guard ? *guard : Expr{true}};
  return result;
}

Elements ElementWriter::collect(ElementType type, const Expr& stored_element) {
  if (stored_element.lanes == 1)
    return {writer_.define(code::wide(type), code::call(code::wide(type), "widen", {stored_element}))};
  const Expr vector = writer_.new_variable(code::vector(type, stored_element.lanes)).within(stored_element.scope);
  writer_.write(code::define(vector, stored_element), vector.scope);
  return elements_of(vector);
}

Expr ElementWriter::stored(const Elements& elements, ElementType type) {
  const code::Type result = code::stored(type);
  if (!elements.vector) return code::call(result, code::device_name("narrow", {result}), {elements.value});
  return code::call(result, code::member(*elements.vector, "stored"), {code::lane(elements.value.lanes)});
}

Expr ElementWriter::rounded(Value value, const Expr& elements) {
  if (!program_[value].is_rounded) return elements;
  if (!to_round_) to_round_ = values_to_round(source_);
  if (!to_round_->contains(value)) return elements;
  const ElementType type = program_[value].type;
  return code::call(code::wide(type), code::device_name("cast", {code::stored(type)}), {elements});
}

bool ElementWriter::is_computed_here(Value value) const {
  return fusion_.placement[value] == Placement::inlined && !provided_.contains(value) && !held_.contains(value);
}

std::optional<std::array<Elements, 2>> ElementWriter::get_factors(Value value, Index index, const Guard& guard) {
  const ir::Node& product = program_[under_views(program_, value)];
  if (product.op != Op::map || product.function != Function::fused_mul || product.is_rounded) return std::nullopt;
  for (; is_computed_here(value) && program_[value].op == Op::view; value = program_[value].operands[0])
    index = writer_.algebra().through(program_[value], index);
  if (!is_computed_here(value)) return std::nullopt;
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
    if (wide_bits(ir::Evaluator{program_}.evaluate(other)) == std::bit_cast<std::int32_t>(1.0F)) return erf;
  }
  return std::nullopt;
}

Expr ElementWriter::call(const ir::Node& node, const Index& index, const Guard& guard) {
  Expr function;
  std::span<const Value> inputs = node.operands;
  Exprs operands;
  if (const std::optional<Value> erf = node.is_quick ? erf_plus_one(node) : std::nullopt) {
    function = code::device_name("quick_erf_plus_one");
    inputs = program_[*erf].operands;
  } else if (node.is_quick && !quick_form_of(node.function).empty()) {
    function = code::device_name(quick_form_of(node.function));
  } else if (const std::optional<Quantisation> parts =
                 quantisation_of(program_, node, [&](Value step) { return is_computed_here(step); })) {
    function = code::device_name("quantise", {code::stored(node.type)});
    const Expr scale = get(parts->scale, index, guard).value;
    const Expr reciprocal = writer_.define(code::kFloat, code::convert(code::kFloat, 1) / scale);
    operands = {get(parts->x, index, guard).value, scale, reciprocal, get(parts->zero, index, guard).value};
    inputs = {};
  } else if (const auto factors =
                 node.function == Function::add ? get_factors(inputs[0], index, guard) : std::nullopt) {
    function = code::device_name("fma");
    operands = {(*factors)[0].value, (*factors)[1].value};
    inputs = inputs.subspan(1);
  } else {
    function = function_for(node);
  }
  for (const Value operand : inputs) operands.push_back(get(operand, index, guard).value);
  return code::call(code::wide(node.type), function, operands);
}

Elements ElementWriter::map(Value value, const Index& index, const Guard& guard) {
  const ir::Node& node = program_[value];
  if (node.function == Function::copy) return get(node.operands[0], index, guard);
  Expr result = rounded(value, call(node, index, guard));
  if (is_float(node.type) && result.scope >= writer_.after_wait())
    result.scope = std::max(result.scope, arithmetic_scope_);
  return {writer_.define(code::wide(node.type), result)};
}

Guard ElementWriter::both(const Guard& a, const Guard& b) {
  if (!a || !b) return a ? a : b;
  return writer_.define(code::kBool, code::both(*a, *b));
}

/// The fill is set before the load, so that nothing waits for the load until its elements are used.
Elements ElementWriter::fill_around(const Expr& is_inside, const Elements& codes, const Expr& fill) {
  FilledSource filled = codes.filled ? *codes.filled : FilledSource{codes.source.value(), zero_of(ElementType::int8)};
  filled.load.wanted = code::both(is_inside, filled.load.wanted);
  filled.fill = code::select(is_inside, filled.fill, fill);
  const int lanes = codes.value.lanes;
  const Expr loaded = code::call(code::vector(ElementType::int8, lanes), code::device_name("load_or", {lanes}),
                                 {filled.load.wanted, filled.load.address, filled.fill});
  const Expr vector = writer_.new_variable(loaded.type()).within(std::max(loaded.scope, codes.value.scope));
  writer_.write(code::define(vector, loaded), vector.scope);
  Elements result = elements_of(vector);
  result.filled = std::move(filled);
  return result;
}

Elements ElementWriter::choose(ElementType type, const Expr& first, const Elements& a, const Elements& b) {
  if (type == ElementType::int8 && (a.source || a.filled) && a.value.lanes % 4 == 0 && first.lanes == 1 &&
      b.value.lanes == 1) {
    return fill_around(first, a, b.value);
  }
  const Expr chosen = code::select(first, a.value, b.value);
  Elements result;
  if (first.lanes > 1 || !a.vector || !b.vector) {
    result.value = writer_.define(code::wide(type), chosen);
  } else {
    const Expr vector = writer_.new_variable(a.vector->type()).within(chosen.scope);
    Expr either = code::call(vector.type(), "choose", {first, *a.vector, *b.vector});
    result = elements_of(vector);
    // With one load from the chosen address, nothing waits for it until its elements are used.
    if (a.source && b.source) {
      result.source = {code::select(first, a.source->address, b.source->address),
                       code::select(first, a.source->wanted, b.source->wanted)};
      either = code::call(vector.type(), code::device_name("load_if", {a.value.lanes}),
                          {result.source->wanted, result.source->address});
    }
    writer_.write(code::define(vector, either), chosen.scope);
  }
  result.zero_if_unwanted = a.zero_if_unwanted && b.zero_if_unwanted;
  return result;
}

Elements ElementWriter::pad(const ir::Node& node, const Index& index, const Guard& guard) {
  IndexAlgebra& algebra = writer_.algebra();
  const Sizes& source = shape(node.operands[0]);
  Elements fill = get(node.operands[1], 0);
  const bool fills_zero = fill.value.is_zero();
  fill.zero_if_unwanted = fills_zero;
  Index rest = index;
  Index inside = 0;
  Guard is_inside;
  Size stride = 1;
  for (std::size_t axis = source.size(); axis-- > 0; stride = stride * source[axis]) {
    const auto [outer, along] = axis == 0 ? IndexAlgebra::Division{0, rest} : algebra.divide(rest, node.shape[axis]);
    rest = outer;
    const auto confined = source[axis] == node.shape[axis] ? IndexAlgebra::Confined{along, std::nullopt}
                                                           : algebra.confine(along - node.before[axis], source[axis]);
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
  const Sizes& whole = node.shape;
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

/// What the kernel reports if an index of this gather is out of range.
Expr ElementWriter::fault_number(Value value) {
  kernel_.can_fault = true;
  const ir::Node& node = program_[value];
  return writer_.integer(node.origins.empty() ? 1 : node.origins[0] + 1);
}

Expr ElementWriter::check_index(const Expr& given, const Expr& extent, const Expr& blame, const Guard& guard) {
  const Expr check = index_call("checked", {given, extent, guard ? *guard : Expr{true}, status_pointer(), blame})
                         .within(writer_.after_wait());
  if (check.scope >= arithmetic_scope_) return writer_.define(code::kIndex, check);
  // A failed check stores to the status, and loads cannot be moved past a store. So the check comes after the loads.
  writer_.write(code::each_lane(check.lanes, code::evaluate(check)), arithmetic_scope_);
  return writer_.define(code::kIndex, index_call("wrapped", {given, extent}));
}

Elements ElementWriter::gather(Value value, const Index& index, const Guard& guard) {
  const ir::Node& node = program_[value];
  const Sizes& source = shape(node.operands[0]);
  const Size stride = size_after(source, node.axis);
  const Size& extent = source[node.axis];
  const Around at =
      split_around(writer_.algebra(), index, size(node.operands[1]), stride, size_before(source, node.axis) != 1);
  const Expr given = get(node.operands[1], at.along, guard).value;
  const Expr bound = writer_.extent(extent);
  const Expr checked = check_index(given, bound, fault_number(value), guard);
  return get(node.operands[0], (at.outer * extent + writer_.variable(checked, extent)) * stride + at.inner, guard);
}

Elements ElementWriter::update(const ir::Node& node, const Index& index, const Guard& guard) {
  const Size stride = size_after(node.shape, node.axis);
  const Size& count = shape(node.operands[1])[node.axis];
  const Around at =
      split_around(writer_.algebra(), index, node.shape[node.axis], stride, size_before(node.shape, node.axis) != 1);
  // These need no guard, so a loop over the rows loads them only once.
  const Index outer = writer_.algebra().clamp(at.outer, size(node.operands[2]));
  const auto bound = [&](std::size_t i) {
    return writer_.define(code::kIndex, code::convert(code::kIndex, get(node.operands[i], outer).value));
  };
  const Expr row = writer_.define(code::kIndex, writer_.position(at.along));
  const Expr offset = writer_.define(code::kIndex, row - bound(2));
  const Expr taken = writer_.define(code::kIndex, index_call("min", {bound(3) - bound(2), writer_.extent(count)}));
  const Expr is_new = writer_.define(code::kBool, code::both(code::less(-1, offset), code::less(offset, taken)));
  const Expr is_old = writer_.define(
      code::kBool, ir::Tail(node.index) == ir::Tail::kept ? code::equal(is_new, false) : code::less(offset, 0));
  const Index source = writer_.variable(index_call("confined", {offset, writer_.extent(count)}), count);
  Elements added = get(node.operands[1], (at.outer * count + source) * stride + at.inner, both(guard, is_new));
  Elements old = get(node.operands[0], index, both(guard, is_old));
  if (old.value.is_zero() && added.zero_if_unwanted) return added;
  if (!old.zero_if_unwanted) old = choose(node.type, is_old, old, {zero_of(node.type)});
  return choose(node.type, is_new, added, old);
}

Expr ElementWriter::pack(const Elements& elements, ElementType type, int lanes) {
  if (elements.vector) return *elements.vector;
  const Expr values = writer_.new_variable(code::array(code::wide(type), lanes));
  writer_.write(code::define(values, elements.value));
  return code::call(code::vector(type, lanes), code::device_name("pack", {code::stored(type)}), {values});
}

/// Storing rounds anyway, so a last cast to 16 bits is left out.
Elements ElementWriter::get_to_store(Value value, const Index& index) {
  const ir::Node& node = program_[value];
  if (node.op != Op::map || node.function != Function::cast || !is_half(node.type) ||
      program_[node.operands[0]].type != ElementType::float32 || !is_computed_in(source_, value)) {
    return get(value, index);
  }
  return {get(node.operands[0], index).value};
}

Expr ElementWriter::side_output(std::size_t i) const {
  return code::variable(code::pointer(program_[group_.side_results[i]].type), "out", static_cast<std::int64_t>(i));
}

bool ElementWriter::store(const Expr& pointer, ElementType type, const Elements& elements, const Index& to, int lanes,
                          const Guard& wanted) {
  if (!writer_.is_vector(to, lanes, type)) {
    const Stmt store = code::assign(pointer[writer_.position(to)], stored(elements, type));
    writer_.write(guarded(wanted, code::each_lane(lanes, store)));
    return false;
  }
  const Expr packed = pack(elements, type, lanes);
  const Expr address = pointer + writer_.position(to - writer_.lane(lanes));
  writer_.write(guarded(wanted, call_void(code::device_name("store"), {address, packed})));
  return true;
}

void ElementWriter::store_root(const Index& index, int lanes, const Guard& wanted) {
  const Elements elements = get_to_store(group_.root, index);
  if (!store(output(), program_[group_.root].type, elements, along(group_.route, index), lanes, wanted))
    kernel_.scatters = lanes > 1 || !group_.route.empty();
  for (std::size_t i = 0; i < group_.side_results.size(); ++i) {
    const Value value = group_.side_results[i];
    store(side_output(i), program_[value].type, get_to_store(value, index), index, lanes, wanted);
  }
}

Kernel ElementWriter::finish(std::string kind, int threads, const Size& blocks) {
  Exprs pointers{output()};
  for (std::size_t i = 0; i < group_.side_results.size(); ++i) pointers.push_back(side_output(i));
  kernel_.launch.written = pointers.size();
  for (const Value read : kernel_.reads) pointers.push_back(pointer_to(read));
  if (kernel_.can_fault) pointers.push_back(status_pointer());
  kernel_.launch.kernel = std::move(writer_).finish(std::move(kind), pointers, threads);
  kernel_.launch.blocks = blocks;
  kernel_.launch.origins = origins_of(source_);
  return std::move(kernel_);
}

}  // namespace reprise::compiler
