#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/codegen/sizes.hpp"
#include "compiler/schedule/schedule.hpp"

namespace reprise::compiler {

/// Text that gives one value, or one for each lane `l`.
struct Expression {
  std::string text;
  std::size_t scope = 0;  ///< The outermost scope in which it may be used.
  int lanes = 1;
};

/// The device type that holds `type` in memory, and the one that it is computed in.
std::string_view stored_name(ElementType type);
std::string_view wide_name(ElementType type);

/// The statements of one kernel. Each goes into the outermost scope that has all it depends on, so loads start as early
/// as they can: those of constants even before the previous kernel has ended.
class KernelWriter {
 public:
  KernelWriter() : scopes_(1) {}

  IndexAlgebra& algebra() { return algebra_; }

  /// A scope is a loop, a lambda, or, with no text around it, just a later part of its parent.
  void open(std::string head = {}, std::string tail = {});
  void close();
  /// Opens the scope in which the previous kernel's results may be read.
  void await_previous();
  std::size_t innermost() const { return scopes_.size() - 1; }
  std::size_t after_wait() const { return after_wait_; }
  /// Differs for any two scopes, also of one depth.
  int identity(std::size_t scope) const { return scope < scopes_.size() ? scopes_[scope].identity : -1; }

  std::string new_name();
  void write(std::string_view statement, std::size_t scope);
  void write(std::string_view statement) { write(statement, innermost()); }
  /// Names `value`, computing it once.
  Expression define(std::string_view type, const Expression& value);

  /// A placeholder for `value`.
  std::string integer(const Size& value);
  /// The same, for a position or an extent: large ones widen the kernel's index type.
  std::string extent(const Size& value);
  /// Widens the index type, if need be, for a position that is not in the text.
  void reaches(const Size& position) { reaches_.insert(position); }
  /// Binds a new variable to `value`, which lies in [0, extent).
  Index variable(const Expression& value, const Size& extent);
  Index variable(std::string text, const Size& extent) {
    return variable(Expression{std::move(text), innermost()}, extent);
  }
  /// The variable `l` of expressions with this many lanes.
  Index lane(int lanes);
  Expression position(const Index& index);
  Expression holds(const IndexAlgebra::Bound& bound);
  /// Whether the lanes of `index` are consecutive elements of `type`, aligned for one wide access.
  bool is_run(const Index& index, int lanes, ElementType type);

  KernelTemplate finish(std::string kind, std::string parameters, int threads, KernelSizes& sizes) &&;

 private:
  struct Scope {
    int identity = 0;
    std::string head;
    std::string body;
    std::string tail;
  };

  const Expression& atom(AtomId id);

  IndexAlgebra algebra_;
  std::vector<Scope> scopes_;
  std::size_t after_wait_ = 0;
  int names_ = 0;
  std::map<AtomId, Expression> atoms_;
  std::map<int, Index> lanes_;
  std::map<std::string, Expression> defined_;
  Sizes integers_;
  std::set<Size> reaches_;
};

/// `text`, which uses `parts`.
Expression combine(std::string text, const std::vector<Expression>& parts);

}  // namespace reprise::compiler
