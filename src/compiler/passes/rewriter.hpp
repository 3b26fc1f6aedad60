#pragma once

#include <functional>
#include <optional>

#include "compiler/analysis.hpp"
#include "ir/builder.hpp"

namespace reprise::compiler {

/// Copies a program into a builder, letting a rule replace nodes on the way. Constants go first, so a rule may use any.
class Rewriter {
 public:
  /// Gives the new value for an old one, or nothing to have it copied.
  using Rule = std::function<std::optional<ir::Value>(Rewriter&, ir::Value)>;

  static ir::Program apply(const ir::Program& program, const Rule& rule);

  ir::Builder& builder() { return builder_; }
  /// The new value for an old one that has been passed.
  ir::Value operator()(ir::Value old) const { return renamed_[old]; }
  std::vector<ir::Value> operands(ir::Value old) const;
  /// New nodes stand for all of these old ones, until the rule returns.
  void stand_for(const std::vector<ir::Value>& olds);

 private:
  explicit Rewriter(const ir::Program& program) : program_{program}, renamed_{program} {}

  const ir::Program& program_;
  ir::Builder builder_;
  PerValue<ir::Value> renamed_;
};

}  // namespace reprise::compiler
