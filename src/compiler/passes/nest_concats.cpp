#include <map>

#include "compiler/passes/passes.hpp"

namespace reprise::compiler {

void nest_concats(Rewriter& rewriter) {
  using ir::Value;
  const ir::Program& program = rewriter.program();
  // Each concat so far by its axis and its parts, with those of nested concats spelt out.
  std::map<std::pair<std::int64_t, std::vector<Value>>, Value> known;
  rewriter.apply([&](Value value) -> std::optional<Value> {
    constexpr std::size_t kMostParts = 128;
    const ir::Node& node = program[value];
    if (node.op != ir::Op::concat || node.size.most() < kLargeConcat) return std::nullopt;
    std::vector<Value> parts;
    const auto add_parts = [&](const auto& self, Value concat) -> void {
      for (const Value part : program[concat].operands) {
        const bool is_nested = program[part].op == ir::Op::concat && program[part].axis == node.axis;
        if (parts.size() > kMostParts) return;
        is_nested ? self(self, part) : parts.push_back(part);
      }
    };
    add_parts(add_parts, value);
    if (parts.size() > kMostParts) return std::nullopt;
    known.try_emplace({node.axis, parts}, value);
    std::vector<Value> rest;
    while (parts.size() > 2) {
      rest.insert(rest.begin(), rewriter(parts.back()));
      parts.pop_back();
      const auto prefix = known.find({node.axis, parts});
      if (prefix == known.end()) continue;
      if (prefix->second == node.operands[0] && rest.size() + 1 == node.operands.size()) break;
      rest.insert(rest.begin(), rewriter(prefix->second));
      return rewriter.builder().concat(rest, node.axis);
    }
    return std::nullopt;
  });
}

}  // namespace reprise::compiler
