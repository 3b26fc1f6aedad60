#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/codegen/tree.hpp"
#include "compiler/index.hpp"
#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

using code::Expr;
using code::Exprs;
using code::Stmt;

/// Collects the statements of one kernel. Each definition goes into the outermost scope that has all its operands, so
/// loads start as early as they can: those of constants even before the previous kernel has ended.
class KernelWriter {
 public:
  KernelWriter() : scopes_(1) {}

  IndexAlgebra& algebra() { return algebra_; }

  /// Opens a scope that is only a later part of its parent.
  void open() { open_scope({}); }
  /// The same, starting with `first`. What is hoisted out of the scope comes before that.
  void open_after(const Stmt& first);
  void open_loop(code::Loop kind, const Expr& counter, const Exprs& bounds);
  /// Opens the body of a lambda, which is defined as the variable `name`.
  void open_lambda(const Expr& name, const Exprs& parameters);
  void close();
  /// Opens the scope in which the previous kernel's results may be read.
  void await_previous();
  std::size_t innermost() const { return scopes_.size() - 1; }
  std::size_t after_wait() const { return after_wait_; }
  /// Differs for any two scopes, also of one depth.
  int identity(std::size_t scope) const { return scope < scopes_.size() ? scopes_[scope].identity : -1; }

  Expr new_variable(code::Type type) { return code::variable(type, "v", ++names_); }
  void write(Stmt statement, std::size_t scope) { scopes_[scope].body.push_back(std::move(statement)); }
  void write(Stmt statement) { write(std::move(statement), innermost()); }
  /// Gives `value` a variable, or the one that an equal value already has.
  Expr define(code::Type type, const Expr& value);

  /// A number that linking makes a literal, a kernel argument or a word.
  Expr integer(const Size& value);
  /// The same, for a position or an extent: a large one widens the kernel's index type.
  Expr extent(const Size& value);
  /// The same, for an extent that rp::quotient or rp::remainder divides by. A symbolic one is an rp::Divisor, which
  /// converts to its value.
  Expr divisor(const Size& value);
  /// Widens the index type, if need be, for a position that only a device template computes.
  void reaches(const Size& position);
  /// Makes `value`, which lies in [0, extent), a variable of the index algebra.
  Index variable(const Expr& value, const Size& extent);
  /// The same for a value of the innermost scope, such as a lambda's parameter.
  Index local(const Expr& value, const Size& extent) { return variable(value.within(innermost()), extent); }
  /// The variable `l` of expressions with this many lanes.
  Index lane(int lanes);
  Expr position(const Index& index);
  Expr holds(const IndexAlgebra::Bound& bound);
  /// Whether the lanes of `index` are consecutive elements of `type`, aligned for one vector access.
  bool is_vector(const Index& index, int lanes, ElementType type);

  KernelTemplate finish(std::string kind, const Exprs& pointers, int threads) &&;

 private:
  using Wrapper = std::function<Stmt(const Stmt& body)>;
  struct Scope {
    int identity = 0;
    Wrapper wrap;
    std::vector<Stmt> body;
  };

  void open_scope(Wrapper wrap) { scopes_.push_back({.identity = ++names_, .wrap = std::move(wrap)}); }
  const Expr& atom(AtomId id);
  std::size_t slot_for(const Size& value);

  IndexAlgebra algebra_;
  std::vector<Scope> scopes_;
  std::size_t after_wait_ = 0;
  int names_ = 0;
  std::map<AtomId, Expr> atoms_;
  std::map<int, Index> lanes_;
  std::map<std::tuple<Digest, code::Type, int>, Expr> defined_;  ///< By value, type and lanes.
  Sizes integers_;
  std::set<std::size_t> divisors_;
  std::int64_t reach_ = 0;  ///< The largest position.
};

/// Calls a function of src/kernels whose template argument is the index type.
inline Expr index_call(std::string_view function, const Exprs& arguments, code::Type result = code::kIndex) {
  return code::call(result, code::device_name(function, {code::kIndex}), arguments);
}

/// A call whose result is not used.
inline Stmt call_void(const Expr& function, const Exprs& arguments = {}) {
  return code::evaluate(code::call(code::kOpaque, function, arguments));
}

/// A variable that names a lambda, an object or a type.
inline Expr named(std::string_view name, std::int64_t number = -1) {
  return code::variable(code::kOpaque, name, number);
}

/// A lambda that gives `function(a, b)`, for reductions and scans.
Expr combiner_of(code::Type type, const Expr& function);

}  // namespace reprise::compiler
