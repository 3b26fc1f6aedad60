#include "compiler/codegen/tree.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/element_type.hpp"
#include "core/error.hpp"

namespace reprise::compiler::code {
namespace {

/// Makes a node from its children, with its digest and the scope and lanes that follow from theirs.
class Builder {
 public:
  explicit Builder(Kind kind, Type type = kOpaque, std::string_view name = {}, std::int64_t number = 0) {
    result_.root = {.kind = kind, .type = type, .name = name, .number = number};
    mix(std::array{static_cast<std::uint8_t>(kind), static_cast<std::uint8_t>(type.kind), type.lanes,
                   static_cast<std::uint8_t>(type.element)});
    mix(type.array_length);
    mix(number);
    mix(name.empty() ? Digest{} : digest_of(std::as_bytes(std::span{name})));
  }

  template <class... Children>
  Expr expression(const Children&... children) {
    if (const std::size_t count = (count_of(children) + ... + 0); count > 0)
      children_ = std::make_shared<Node[]>(count);
    (add(children), ...);
    result_.root.child_array = std::move(children_);
    result_.digest = digest();
    return std::move(result_);
  }

  template <class... Children>
  Stmt statement(const Children&... children) {
    return {expression(children...)};
  }

 private:
  static std::size_t count_of(const Tree& /*child*/) { return 1; }
  template <class T>
  static std::size_t count_of(const std::vector<T>& children) {
    return children.size();
  }

  void add(const Tree& child) {
    children_[result_.root.child_count++] = child.root;
    mix(child.digest);
  }
  void add(const Expr& child) {
    add(static_cast<const Tree&>(child));
    result_.scope = std::max(result_.scope, child.scope);
    result_.lanes = std::max(result_.lanes, child.lanes);
  }
  template <class T>
  void add(const std::vector<T>& children) {
    for (const T& child : children) add(child);
  }

  Digest digest() const { return digest_of(std::span{hashed_}.first(hashed_bytes_)); }
  /// Unlike Hasher, this does not allocate. A full buffer is replaced by its digest.
  template <class T>
  void mix(const T& value) {
    if (hashed_bytes_ + sizeof value > hashed_.size()) {
      const Digest so_far = digest();
      std::memcpy(hashed_.data(), &so_far, sizeof so_far);
      hashed_bytes_ = sizeof so_far;
    }
    std::memcpy(hashed_.data() + hashed_bytes_, &value, sizeof value);
    hashed_bytes_ += sizeof value;
  }

  Expr result_;
  std::shared_ptr<Node[]> children_;
  std::array<std::byte, 96> hashed_{};
  std::size_t hashed_bytes_ = 0;
};

const Expr& condition_of(const Expr& value) {
  if (value.type() != kBool) fail(ErrorCode::internal, "a condition in generated code is not a bool");
  return value;
}

Type element_of(Type type) {
  if (type.array_length > 0) return array(type, 0);
  if (type.kind == Type::Kind::vector) return wide(type.element);
  if (type.kind == Type::Kind::pointer || type.kind == Type::Kind::const_pointer) return stored(type.element);
  fail(ErrorCode::internal, "generated code takes an element of a value that has none");
}

}  // namespace

Type wide(ElementType element) { return is_half(element) ? kFloat : stored(element); }

Expr::Expr(Type type, std::int64_t value) : Expr{Builder{Kind::constant, type, {}, value}.expression()} {}
Expr::Expr(Type type) : Expr{Builder{Kind::type, type}.expression()} {}

Expr Expr::within(std::size_t inner) const {
  Expr result = *this;
  result.scope = std::max(scope, inner);
  return result;
}

Expr Expr::operator[](const Expr& position) const {
  return Builder{Kind::subscript, element_of(type())}.expression(*this, position);
}

Expr Expr::binary(Type result, std::string_view symbol, const Expr& a, const Expr& b) {
  return Builder{Kind::binary, result, symbol}.expression(a, b);
}

Expr integer(std::size_t slot) {
  return Builder{Kind::integer, kIndex, {}, static_cast<std::int64_t>(slot)}.expression();
}

Expr divisor(std::size_t slot) {
  return Builder{Kind::divisor, kIndex, {}, static_cast<std::int64_t>(slot)}.expression();
}

Expr zero(Type type) { return Builder{Kind::zero, type}.expression(); }

Expr variable(Type type, std::string_view name, std::int64_t number) {
  return Builder{Kind::variable, type, name, number}.expression();
}

Expr lane(int lanes) {
  Expr result = variable(kInt, "l");
  result.lanes = lanes;
  return result;
}

Expr block_index() { return Builder{Kind::block_index, kUnsigned}.expression(); }
Expr thread_index() { return Builder{Kind::thread_index, kUnsigned}.expression(); }
Expr convert(Type type, const Expr& value) { return Builder{Kind::convert, type}.expression(value); }
Expr less(const Expr& a, const Expr& b) { return Expr::binary(kBool, "<", a, b); }
Expr equal(const Expr& a, const Expr& b) { return Expr::binary(kBool, "==", a, b); }
Expr both(const Expr& a, const Expr& b) { return Expr::binary(kBool, "&&", condition_of(a), condition_of(b)); }

Expr select(const Expr& condition, const Expr& a, const Expr& b) {
  return Builder{Kind::select, a.type()}.expression(condition_of(condition), a, b);
}

Expr device_name(std::string_view name, const Exprs& template_arguments) {
  return Builder{Kind::device_name, kOpaque, name}.expression(template_arguments);
}

Expr nested(const Expr& owner, std::string_view name, const Exprs& template_arguments) {
  return Builder{Kind::nested, kOpaque, name}.expression(owner, template_arguments);
}

Expr member(const Expr& object, std::string_view name, const Exprs& template_arguments) {
  return Builder{Kind::member, kOpaque, name}.expression(object, template_arguments);
}

Expr call(Type result, const Expr& function, const Exprs& arguments) {
  return Builder{Kind::call, result}.expression(function, arguments);
}

Expr call(Type result, std::string_view function, const Exprs& arguments) {
  return call(result, device_name(function), arguments);
}

Expr braces(const Exprs& elements, const Expr& type) { return Builder{Kind::braces}.expression(type, elements); }
Expr lambda(const Exprs& parameters, const Stmt& body) { return Builder{Kind::lambda}.expression(body, parameters); }

Expr part(const Expr& kernel, std::size_t first_integer) {
  return Builder{Kind::part, kOpaque, {}, static_cast<std::int64_t>(first_integer)}.expression(kernel);
}

Stmt sequence(const std::vector<Stmt>& statements) { return Builder{Kind::sequence}.statement(statements); }
Stmt evaluate(const Expr& value) { return Builder{Kind::evaluate}.statement(value); }
Stmt define(const Expr& variable, const Expr& value) { return Builder{Kind::define}.statement(variable, value); }
Stmt declare(const Expr& variable) { return Builder{Kind::declare}.statement(variable); }
Stmt declare_shared(const Expr& variable) { return Builder{Kind::declare_shared}.statement(variable); }

Stmt construct(const Expr& variable, const Expr& type, const Exprs& arguments) {
  return Builder{Kind::construct}.statement(variable, type, arguments);
}

Stmt alias(const Expr& name, const Expr& type) { return Builder{Kind::alias}.statement(name, type); }

Stmt configure(const Expr& name, const std::vector<Field>& fields) {
  Exprs members;
  members.reserve(fields.size());
  for (const Field& field : fields)
    members.push_back(Builder{Kind::field, kOpaque, field.name}.expression(field.value));
  return Builder{Kind::configure}.statement(name, members);
}

Stmt assign(const Expr& target, const Expr& value) { return Builder{Kind::assign}.statement(target, value); }
Stmt return_value(const Expr& value) { return Builder{Kind::return_value}.statement(value); }

Stmt when(const Expr& condition, const Stmt& body) {
  return Builder{Kind::when}.statement(condition_of(condition), body);
}

Stmt loop(Loop kind, const Expr& counter, const Exprs& bounds, const Stmt& body) {
  return Builder{Kind::loop, kOpaque, {}, static_cast<std::int64_t>(kind)}.statement(body, counter, bounds);
}

Stmt each_lane(int lanes, const Stmt& body) { return loop(Loop::unrolled, lane(lanes), {lanes}, body); }
Stmt barrier() { return Builder{Kind::barrier}.statement(); }

Stmt read_integer(std::size_t slot) {
  return Builder{Kind::read_integer, kOpaque, {}, static_cast<std::int64_t>(slot)}.statement();
}

}  // namespace reprise::compiler::code
