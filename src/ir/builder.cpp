#include "ir/builder.hpp"
#include "core/tensor.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <utility>

#include "core/element_type.hpp"
#include "core/shape.hpp"
#include "ir/library_op.hpp"

namespace reprise::ir {
namespace {

Digest key_of(const Node& node, const Program& program) {
  const std::array lists{&node.shape, &node.strides, &node.before, &node.parameters};
  std::size_t most = 9 + 2 * node.operands.size();
  for (const Sizes* list : lists) most += 1 + 2 * list->size();
  thread_local std::vector<std::uint64_t> words;
  if (words.size() < most) words.resize(most);
  std::uint64_t* const first = words.data();
  std::uint64_t* next = first;
  const auto add = [&](auto... values) { ((*next++ = static_cast<std::uint64_t>(values)), ...); };
  // Short keys hash faster, so a field that is zero or empty adds no words. A bit in the first word says which fields
  // are present.
  add(static_cast<unsigned>(node.op) | static_cast<unsigned>(node.type) << 8 |
      static_cast<unsigned>(node.function) << 16 | static_cast<unsigned>(node.zero_empty_rows) << 24);
  std::uint64_t bit = std::uint64_t{1} << 32;
  const auto add_unless_zero = [&](auto value) {
    if (value != 0) add(value);
    *first |= value != 0 ? bit : 0;
    bit <<= 1;
  };
  const bool is_fixed = has_fixed_sizes(node);
  const auto add_size = [&](const Size& size) {
    if (is_fixed) return add(size.constant());
    const Digest digest = size.is_fixed() ? Digest{.low = static_cast<std::uint64_t>(size.constant())} : size.digest();
    add(digest.high, digest.low);
  };
  for (const std::int64_t field : {node.axis, node.index, is_fixed ? node.offset.constant() : 0})
    add_unless_zero(field);
  add_unless_zero(node.identity.high);
  add_unless_zero(node.identity.low);
  for (const Sizes* list : lists) {
    add_unless_zero(list->size());
    std::ranges::for_each(*list, add_size);
  }
  if (!is_fixed) {
    *first |= bit;
    add_size(node.offset);
  }
  if (node.op == Op::library_op) add(digest_of(std::as_bytes(std::span{node.library_op->name})).low);
  for (const Value operand : node.operands) add(program[operand].key.high, program[operand].key.low);
  return digest_of(std::as_bytes(std::span{first, next}));
}

void add_origins(Node& node, const std::vector<int>& origins) {
  // The list is searched for each new origin, and any number of ONNX nodes may compute the same value, so cap its
  // length.
  constexpr std::size_t kMostOrigins = 1024;
  if (node.is_constant) return;
  for (const int origin : origins) {
    if (node.origins.size() == kMostOrigins) return;
    if (std::ranges::find(node.origins, origin) == node.origins.end()) node.origins.push_back(origin);
  }
}

std::size_t arity_of(Function function) {
  if (function == Function::select) return 3;
  return function >= Function::add ? 2 : 1;
}

void check_domain(Function function, ElementType type) {
  const bool integers_only =
      function == Function::bit_not || (function >= Function::bit_and && function <= Function::shift_right);
  if (is_float(type) ? integers_only : takes_only_floats(function))
    fail(ErrorCode::invalid_model, "{} does not take {}", name_of(function), name_of(type));
}

template <class T>
T saturate(double value) {
  if constexpr (std::is_same_v<T, bool> || std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else if constexpr (std::is_integral_v<T>) {
    using Range = std::numeric_limits<T>;
    if (value >= static_cast<double>(Range::max())) return Range::max();
    return value > static_cast<double>(Range::lowest()) ? static_cast<T>(value) : Range::lowest();
  } else {
    return T{static_cast<float>(value)};
  }
}

Tensor scalar_tensor(ElementType type, double value) {
  Tensor tensor{type, {}};
  visit_type(type, [&]<class T>(std::type_identity<T>) { tensor.mutable_values<T>()[0] = saturate<T>(value); });
  return tensor;
}

}  // namespace

Tensor identity_of(Function function, ElementType type) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  switch (function) {
    case Function::add: return scalar_tensor(type, 0);
    case Function::mul: return scalar_tensor(type, 1);
    case Function::min: return scalar_tensor(type, kInfinity);
    case Function::max: return scalar_tensor(type, type == ElementType::boolean ? 0 : -kInfinity);
    default: fail(ErrorCode::internal, "{} is not a reduction", name_of(function));
  }
}

Program Builder::finish(std::vector<Value> outputs) && {
  program_.outputs = std::move(outputs);
  return std::move(program_);
}

void Builder::adopt(Program program) {
  program_ = std::move(program);
  keeps_references_ = true;
}

void Builder::forget() {
  std::ranges::fill(known_, Value{});
  outgrown_.clear();
}

Value& Builder::entry_for(const Digest& key) {
  if (known_.size() <= 2 * program_.nodes.size()) {
    for (const Value value : std::exchange(known_, std::vector<Value>(std::bit_ceil(4 * program_.nodes.size() + 64)))) {
      if (value.id >= 0) entry_for(program_[value].key) = value;
    }
  }
  for (std::size_t place = key.low;; ++place) {
    Value& entry = known_[place & (known_.size() - 1)];
    if (entry.id < 0 || program_[entry].key == key) return entry;
  }
}

Value Builder::unchanged(Value x) {
  if (program_[x].op == Op::view) add_origins(program_.nodes[x.id], origins_);
  return x;
}

Value Builder::share(Value value) {
  Value& entry = entry_for(program_[value].key);
  if (entry.id < 0) entry = value;
  if (entry != value) add_origins(program_.nodes[entry.id], program_[value].origins);
  return entry;
}

Value Builder::add(Node&& node) {
  if (symbols_ != nullptr) {
    for (Sizes* list : {&node.shape, &node.strides, &node.before, &node.parameters}) *list = current(std::move(*list));
    node.offset = current(node.offset);
  }
  node.size = checked_count(node.shape);
  // An empty result becomes an empty constant, so later passes never see an operation on zero elements.
  if (node.size == 0 && node.op != Op::input && node.op != Op::constant) return empty(node.type, node.shape);
  node.is_constant = node.op != Op::input && node.op != Op::scores && node.op != Op::kept && has_fixed_sizes(node) &&
                     std::ranges::all_of(node.operands, [&](Value operand) { return program_[operand].is_constant; });
  node.key = key_of(node, program_);
  Value& entry = entry_for(node.key);
  std::vector<Node>& nodes = program_.nodes;
  if (entry.id < 0) {
    if (keeps_references_ && nodes.size() == nodes.capacity()) {
      const std::vector<Node>& old = outgrown_.emplace_back(std::exchange(nodes, {}));
      nodes.reserve(2 * old.size());
      nodes.assign(old.begin(), old.end());
    }
    // Grow in large steps: nodes are slow to move, and most models have hundreds.
    if (nodes.size() == nodes.capacity() && nodes.size() < 1024)
      nodes.reserve(std::max<std::size_t>(16, 8 * nodes.size()));
    node.origins.clear();
    nodes.push_back(std::move(node));
    entry = {static_cast<std::int32_t>(nodes.size() - 1)};
  }
  add_origins(nodes[entry.id], origins_);
  return entry;
}

Value Builder::input(ElementType type, Sizes shape) {
  const Value value =
      add({.op = Op::input, .type = type, .shape = std::move(shape), .index = std::ssize(program_.inputs)});
  program_.inputs.push_back(value);
  return value;
}

Value Builder::add_constant(const Tensor& data, Digest identity) {
  return add(
      {.op = Op::constant, .type = data.type(), .shape = sizes_of(data.shape()), .data = data, .identity = identity});
}

/// Its other extents may be symbolic, and those are zero in its data.
Value Builder::empty(ElementType type, Sizes shape) {
  const auto zero = std::ranges::find_if(shape, [&](const Size& extent) { return is_equal(extent, 0); });
  *zero = 0;
  shape = current(std::move(shape));
  Shape fixed_part;
  for (const Size& extent : shape) fixed_part.push_back(extent.is_fixed() ? extent.fixed() : 0);
  const Tensor data{type, std::move(fixed_part)};
  return add(
      {.op = Op::constant, .type = type, .shape = std::move(shape), .data = data, .identity = digest_of(data.bytes())});
}

Value Builder::constant(const Tensor& data) { return add_constant(data, digest_of(data.bytes())); }

Value Builder::weight(const Tensor& data) {
  // Equal small constants should be one node, wherever they are stored.
  if (data.bytes().size() <= 64) return constant(data);
  return add_constant(data, {.low = reinterpret_cast<std::uintptr_t>(data.bytes().data())});
}

Value Builder::scalar(ElementType type, double value) { return constant(scalar_tensor(type, value)); }

Value Builder::full(ElementType type, Sizes shape, double value) {
  return broadcast(scalar(type, value), std::move(shape));
}

Value Builder::product_term(Value a, Value b) {
  return map(is_float(type(a)) ? Function::fused_mul : Function::mul, {a, b});
}

Value Builder::size(const Size& value) {
  const Size now = current(value);
  if (!now.is_fixed()) return add({.op = Op::size, .type = ElementType::int64, .offset = now});
  Tensor number{ElementType::int64, {}};
  number.mutable_values<std::int64_t>()[0] = now.fixed();
  return constant(number);
}

Value Builder::table(const Sizes& values) {
  const Sizes now = current(values);
  if (is_fixed(now)) return constant(clone(reprise::view(fixed(now), {std::ssize(now)})));
  std::vector<Value> parts;
  for (const Size& value : now) parts.push_back(reshape(size(value), {1}));
  return concat(std::move(parts), 0);
}

Value Builder::iota(const Size& extent) { return add({.op = Op::iota, .type = ElementType::int64, .shape = {extent}}); }

Value Builder::add_map(Function function, ElementType type, std::vector<Value> operands) {
  // If every operand is broadcast along an axis, compute the map once and broadcast its result instead.
  Sizes needed = shape(operands[0]);
  const Sizes& whole = program_[operands[0]].shape;
  for (std::size_t axis = 0; axis < whole.size() && function != Function::copy; ++axis) {
    const auto repeats = [&](Value x) { return program_[x].op == Op::view && program_[x].strides[axis] == 0; };
    if (whole[axis] != 1 && std::ranges::all_of(operands, repeats)) needed[axis] = 1;
  }
  std::optional<Sizes> repeated;
  if (needed != whole) {
    repeated = whole;
    for (Value& operand : operands) operand = view(operand, needed, dense_strides(*repeated));
  }
  const Value result = add(
      {.op = Op::map, .type = type, .shape = std::move(needed), .operands = std::move(operands), .function = function});
  return repeated ? broadcast(result, std::move(*repeated)) : result;
}

Value Builder::map(Function function, std::vector<Value> operands) {
  if (operands.size() != arity_of(function) || function == Function::cast) {
    fail(ErrorCode::internal, "wrong operands for {}", name_of(function));
  }
  const ElementType operand_type = type(operands.back());
  check_domain(function, operand_type);
  Sizes common = shape(operands[0]);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const ElementType expected = function == Function::select && i == 0 ? ElementType::boolean : operand_type;
    if (type(operands[i]) != expected) {
      fail(ErrorCode::invalid_model, "{} got {} where it needs {}", name_of(function), name_of(type(operands[i])),
           name_of(expected));
    }
    if (const Sizes& own = program_[operands[i]].shape; own != common) common = common_shape(common, own);
  }
  for (Value& operand : operands) {
    if (program_[operand].shape != common) operand = broadcast(operand, common);
  }
  const bool is_test =
      function == Function::is_nan || (function >= Function::equal && function <= Function::less_equal);
  if (function == Function::bit_cast)
    return add_map(function, is_float(operand_type) ? ElementType::uint32 : ElementType::float32, std::move(operands));
  return add_map(function, is_test ? ElementType::boolean : operand_type, std::move(operands));
}

Value Builder::cast(Value x, ElementType to) { return type(x) == to ? x : add_map(Function::cast, to, {x}); }

Value Builder::gather(Value data, Value indices, std::int64_t axis) {
  Sizes result = shape(data);
  if (axis < 0 || axis >= rank(data))
    fail(ErrorCode::invalid_model, "shape {} has no axis {} to gather along", text_of(result), axis);
  if (is_float(type(indices)))
    fail(ErrorCode::invalid_model, "indices must be integers, not {}", name_of(type(indices)));
  if (is_equal(result[axis], 0) && program_[indices].size != 0) {
    fail(ErrorCode::invalid_model, "cannot gather along the empty axis {} of shape {}", axis, text_of(result));
  }
  const Size extent = result[axis];
  const Sizes picked = shape(indices);
  result.insert(result.erase(result.begin() + axis), picked.begin(), picked.end());
  indices = cast(indices, ElementType::int64);
  if (const Node& node = program_[indices]; node.op == Op::constant && node.size == 1) {
    const std::int64_t index = node.data->values<std::int64_t>()[0];
    if (index < 0 ? !is_less(index, -extent) : is_less(index, extent))
      return reshape(slice(data, axis, index < 0 ? extent + index : index, 1), result);
  }
  return add({.op = Op::gather, .type = type(data), .shape = result, .operands = {data, indices}, .axis = axis});
}

Value Builder::reduce(Function function, Value x, Axes axes, bool keep_axes) {
  const Sizes whole = shape(x);
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end() || (!axes.empty() && (axes[0] < 0 || axes.back() >= rank(x)))) {
    fail(ErrorCode::invalid_model, "axes {} are not distinct axes of shape {}", to_string(axes), text_of(whole));
  }
  Axes order;
  Sizes kept;
  Sizes result;

  Size length = 1;
  for (std::int64_t axis = 0; axis < rank(x); ++axis) {
    const bool reduced = std::ranges::binary_search(axes, axis);
    if (reduced) {
      length *= whole[axis];
    } else {
      order.push_back(axis);
      kept.push_back(whole[axis]);
    }
    if (!reduced || keep_axes) result.push_back(reduced ? 1 : whole[axis]);
  }
  if (is_equal(length, 0)) return broadcast(constant(identity_of(function, type(x))), result);
  // min and max see their 16-bit float operands rounded. That must hold for a reduction of one element too.
  const bool rounds = is_half(type(x)) && (function == Function::min || function == Function::max);
  if (length == 1) return reshape(rounds ? map(function, {x, x}) : x, result);
  order.insert(order.end(), axes.begin(), axes.end());
  Sizes rows = kept;
  rows.push_back(length);
  const Value operand = reshape(transpose(x, order), rows);
  return reshape(add({.op = Op::reduce, .type = type(x), .shape = kept, .operands = {operand}, .function = function}),
                 result);
}

Value Builder::contract(Value a, Value b) {
  const Sizes& left = program_[a].shape;
  const Sizes& right = program_[b].shape;
  if (left.size() != 3 || right.size() != 3 || !may_be_equal(left[0], right[0]) || !may_be_equal(left[2], right[2])) {
    fail(ErrorCode::invalid_model, "cannot contract {} with {}: the inner dimensions differ", text_of(left),
         text_of(right));
  }
  if (type(a) != type(b) || type(a) == ElementType::boolean) {
    fail(ErrorCode::invalid_model, "cannot multiply {} by {}", name_of(type(a)), name_of(type(b)));
  }
  const Sizes result{left[0], left[1], right[1]};
  if (is_equal(left[2], 0)) return full(contracted_type(type(a)), result, 0);
  return add({.op = Op::contract, .type = contracted_type(type(a)), .shape = result, .operands = {a, b}});
}

Value Builder::keep(Value x) {
  return program_[x].is_constant ? add({.op = Op::kept, .type = type(x), .shape = shape(x), .operands = {x}}) : x;
}

Value Builder::library_op(const LibraryOp& library_op, ElementType type, Sizes shape, std::vector<Value> operands,
                          Sizes parameters) {
  return add({.op = Op::library_op,
              .type = type,
              .shape = std::move(shape),
              .operands = std::move(operands),
              .library_op = &library_op,
              .parameters = std::move(parameters)});
}

Value Builder::rebuild(const Node& node, std::vector<Value> operands) {
  switch (node.op) {
    case Op::input: return input(node.type, node.shape);
    case Op::size: return size(node.offset);
    case Op::map: return add_map(node.function, node.type, std::move(operands));
    case Op::view: return view(operands[0], node.shape, node.strides, node.offset);
    default: break;
  }
  if (node.op == Op::constant && node.data->size() == 0) return empty(node.type, node.shape);
  Node copy = node;
  copy.operands = std::move(operands);
  return add(std::move(copy));
}

}  // namespace reprise::ir
