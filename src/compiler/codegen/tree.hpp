#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "core/hash.hpp"
#include "reprise/element_type.hpp"

/// Generated device code, as an immutable typed tree. Only printer.cpp turns it into text. Every name given to a node
/// must outlive it, as a string literal does.
namespace reprise::compiler::code {

struct Type {
  enum class Kind : std::uint8_t {
    opaque,  ///< Void, a lambda, or an object of a device template.
    index,   ///< The kernel's `Index`: int, or a 64-bit integer if its positions need that.
    scalar,
    pointer,
    const_pointer,
    vector,  ///< An rp::Pack: `lanes` consecutive elements as they are stored.
  };

  Kind kind = Kind::opaque;
  std::uint8_t lanes = 0;
  ElementType element = ElementType::int32;
  int array_length = 0;  ///< If not 0, the type is an array of the above.

  auto operator<=>(const Type&) const = default;
};

/// The type that holds `element` in memory.
constexpr Type stored(ElementType element) { return {Type::Kind::scalar, 0, element}; }
/// The type that `element` is computed in: float for the 16-bit floats.
Type wide(ElementType element);
constexpr Type pointer(ElementType element) { return {Type::Kind::pointer, 0, element}; }
constexpr Type const_pointer(ElementType element) { return {Type::Kind::const_pointer, 0, element}; }
constexpr Type vector(ElementType element, int lanes) {
  return {Type::Kind::vector, static_cast<std::uint8_t>(lanes), element};
}
constexpr Type array(Type of, int length) { return {of.kind, of.lanes, of.element, length}; }

inline constexpr Type kOpaque;
inline constexpr Type kIndex{Type::Kind::index};
inline constexpr Type kBool = stored(ElementType::boolean);
inline constexpr Type kInt = stored(ElementType::int32);
inline constexpr Type kUnsigned = stored(ElementType::uint32);
inline constexpr Type kFloat = stored(ElementType::float32);

/// The function below that makes each kind of node says what it means.
// clang-format off
enum class Kind : std::uint8_t {
  none,
  // Expressions.
  constant, integer, divisor, zero, variable, block_index, thread_index, convert, binary, select, subscript, call,
  member, braces, lambda, part,
  // What names a type or a template.
  type, device_name, nested, field,
  // Statements.
  sequence, evaluate, define, declare, declare_shared, construct, alias, configure, assign, return_value, when, loop,
  barrier, read_integer,
};
// clang-format on

/// A node holds its children by value, in one shared array. So a leaf costs no allocation, and a copy is shallow.
struct Node {
  Kind kind = Kind::none;
  Type type;
  std::uint32_t child_count = 0;
  std::string_view name;
  std::int64_t number = 0;
  std::shared_ptr<const Node[]> child_array;

  std::span<const Node> children() const { return {child_array.get(), child_count}; }
};

/// Two trees are equal if their structure is.
struct Tree {
  Node root;
  Digest digest;  ///< Of the whole structure. It is the same in every process.

  bool operator==(const Tree& other) const { return digest == other.digest; }
};

/// One value, or one for each lane `l` of a thread's vector. A new expression takes the largest `scope` and `lanes` of
/// its operands.
struct Expr : Tree {
  Expr() = default;
  /// A compile-time constant.
  template <std::integral T>
  Expr(T value) : Expr{std::same_as<T, bool> ? kBool : kInt, static_cast<std::int64_t>(value)} {}
  /// A type as a template argument.
  Expr(Type type);

  Type type() const { return root.type; }
  bool is_zero() const { return root.kind == Kind::zero; }
  /// The same expression, which may not be moved out of `inner`.
  Expr within(std::size_t inner) const;

  /// An element of an array or behind a pointer, or a vector's element in its wide type.
  Expr operator[](const Expr& position) const;
  friend Expr operator+(const Expr& a, const Expr& b) { return binary(a.type(), "+", a, b); }
  friend Expr operator-(const Expr& a, const Expr& b) { return binary(a.type(), "-", a, b); }
  friend Expr operator*(const Expr& a, const Expr& b) { return binary(a.type(), "*", a, b); }
  friend Expr operator/(const Expr& a, const Expr& b) { return binary(a.type(), "/", a, b); }
  static Expr binary(Type result, std::string_view symbol, const Expr& a, const Expr& b);

  std::size_t scope = 0;  ///< The outermost of KernelWriter's scopes in which it may be used.
  int lanes = 1;

 private:
  Expr(Type type, std::int64_t value);
};

using Exprs = std::vector<Expr>;

struct Stmt : Tree {};

// Expressions.

/// Entry `slot` of KernelTemplate::integers. Linking makes a fixed one a literal or a kernel argument.
Expr integer(std::size_t slot);
/// One of KernelTemplate::divisors, as an rp::Divisor.
Expr divisor(std::size_t slot);
Expr zero(Type type);
/// Is called `name`, followed by `number` unless that is negative.
Expr variable(Type type, std::string_view name, std::int64_t number = -1);
/// The variable `l`, which define() and each_lane() run over `lanes` values.
Expr lane(int lanes);
/// Counts the blocks of one generated kernel, also after horizontal fusion.
Expr block_index();
Expr thread_index();
Expr convert(Type type, const Expr& value);
Expr less(const Expr& a, const Expr& b);
Expr equal(const Expr& a, const Expr& b);
Expr both(const Expr& a, const Expr& b);
/// Evaluates only the branch that it takes.
Expr select(const Expr& condition, const Expr& a, const Expr& b);
/// A function, type or template of src/kernels.
Expr device_name(std::string_view name, const Exprs& template_arguments = {});
/// `owner::name`.
Expr nested(const Expr& owner, std::string_view name, const Exprs& template_arguments = {});
/// `object.name`.
Expr member(const Expr& object, std::string_view name, const Exprs& template_arguments = {});
Expr call(Type result, const Expr& function, const Exprs& arguments = {});
/// Calls a function of src/kernels.
Expr call(Type result, std::string_view function, const Exprs& arguments = {});
/// `type{elements}`. Without a type, the parameter or member that takes it gives one.
Expr braces(const Exprs& elements, const Expr& type = {});
/// A function whose parameters are variables. A whole kernel is one too.
Expr lambda(const Exprs& parameters, const Stmt& body);
/// A kernel as a lambda inside another, whose integers from `first_integer` on are its own. It takes its block index as
/// an extra first argument.
Expr part(const Expr& kernel, std::size_t first_integer);

// Statements.

/// Opens no C++ scope.
Stmt sequence(const std::vector<Stmt>& statements);
Stmt evaluate(const Expr& value);
/// An array is filled with `value` for each lane, and so is a vector unless `value` is a vector. Others are constant.
Stmt define(const Expr& variable, const Expr& value);
Stmt declare(const Expr& variable);
Stmt declare_shared(const Expr& variable);
/// Defines an object of a device template.
Stmt construct(const Expr& variable, const Expr& type, const Exprs& arguments = {});
Stmt alias(const Expr& name, const Expr& type);

/// A named constant or type in a device template's configuration.
struct Field {
  std::string_view name;
  Expr value;
};
/// Defines the struct `name`, which a device template takes as its configuration.
Stmt configure(const Expr& name, const std::vector<Field>& fields);

Stmt assign(const Expr& target, const Expr& value);
Stmt return_value(const Expr& value);
Stmt when(const Expr& condition, const Stmt& body);

/// The loop macros of src/kernels/core/platform.hpp.
enum class Loop {
  unrolled,  ///< Its bound is a count, as for the next two.
  rolled,
  plain,              ///< The kernel compiler may unroll it.
  strided,            ///< Its bounds are the start, the end and the stride.
  strided_in_pieces,  ///< The same, then a piece's iterations and what to evaluate after each piece.
};
Stmt loop(Loop kind, const Expr& counter, const Exprs& bounds, const Stmt& body);
Stmt each_lane(int lanes, const Stmt& body);
/// __syncthreads().
Stmt barrier();
/// Reads a symbolic integer from the kernel's words. It must come before any use of that integer.
Stmt read_integer(std::size_t slot);

}  // namespace reprise::compiler::code
