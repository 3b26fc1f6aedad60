#pragma once

#include <algorithm>
#include <functional>
#include <optional>

#include "compiler/analysis.hpp"
#include "ir/builder.hpp"

namespace reprise::compiler {

/// Rewrites a program in place: a pass costs little more than the nodes that it adds.
class Rewriter {
 public:
  /// Gives the new value for an old one, or nothing to keep it.
  using Rule = std::function<std::optional<ir::Value>(ir::Value)>;

  explicit Rewriter(ir::Program program);

  /// Calls the rule for each value that is not constant, operands first. The rule may use any constant. Until this
  /// returns, old nodes keep their operands and references to nodes stay valid. Afterwards values are renumbered, and
  /// dead ones are gone.
  void apply(const Rule& rule);
  const ir::Program& program() const { return builder_.program(); }
  ir::Program finish() && { return std::move(builder_.program_); }

  ir::Builder& builder() { return builder_; }
  /// The replacement of a value that the rule has already seen. Its operands may still be old ones, unless it is a
  /// view.
  ir::Value operator()(ir::Value old) const { return renamed_[old.id]; }
  std::vector<ir::Value> operands(ir::Value old) const;
  /// Whether the new value `a` will come after `b`, which may be no value.
  bool is_later(ir::Value a, ir::Value b) const { return b.id < 0 || place_of(a) > place_of(b); }
  /// Until the rule returns, new nodes take their origins from all of these old ones.
  void stand_for(const std::vector<ir::Value>& olds);

 private:
  struct Editor : ir::Builder {
    using Builder::adopt;
    using Builder::forget;
    using Builder::origins_;
    using Builder::program_;
    using Builder::share;
  };

  std::size_t place_of(ir::Value value) const;
  ir::Value keep(ir::Value old);
  void list(ir::Value value);
  void renumber();

  Editor builder_;
  std::vector<ir::Value> renamed_;
  std::vector<ir::Value> order_;    ///< Of the new program, so far.
  std::vector<std::size_t> place_;  ///< In that order, of the old values and of those that earlier rules added.
  std::vector<ir::Node> spare_;
};

/// Applies `rule` to each node of `op` that `wants` accepts, passing its rewritten operands. Returns at once if there
/// is none.
template <class Wants, class Rule>
void rewrite_each(Rewriter& rewriter, ir::Op op, const Wants& wants, const Rule& rule) {
  const auto is_wanted = [&](const ir::Node& node) { return node.op == op && !node.is_constant && wants(node); };
  if (std::ranges::none_of(rewriter.program().nodes, is_wanted)) return;
  rewriter.apply([&](ir::Value value) -> std::optional<ir::Value> {
    const ir::Node& node = rewriter.program()[value];
    if (!is_wanted(node)) return std::nullopt;
    return rule(node, rewriter(node.operands.front()), rewriter(node.operands.back()));
  });
}

}  // namespace reprise::compiler
