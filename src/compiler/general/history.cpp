#include "compiler/general/history.hpp"

#include <algorithm>

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

std::vector<Digest> constant_keys(const ir::Program& program) {
  std::vector<Digest> keys;
  for (const ir::Node& node : program.nodes) {
    if (node.is_constant) keys.push_back(node.key);
  }
  std::ranges::sort(keys);
  return keys;
}

/// One number becomes a literal. The passes leave constant products as they are, and so unfit for a kernel.
bool can_unfold(const ir::Node& node) {
  const bool is_layout = node.op == Op::map && node.function == ir::Function::copy;
  return node.size > 1 && node.op != Op::constant && node.op != Op::contract && !is_layout;
}

}  // namespace

Variation& History::variation_of(const ir::Program& program) {
  Hasher hasher;
  int last = -1;
  for (const Value input : program.inputs) hasher.add(program[input].type).add(program[input].shape.size());
  for (const Value output : program.outputs) {
    hasher.add(program[output].type).add(program[output].shape.size());
    for (const int origin : program[output].origins) last = std::max(last, origin);
  }
  return variations_[hasher.add(program.inputs.size()).add(last).digest()];
}

Variation::News Variation::note(const ir::Program& program) {
  Hasher hasher;
  for (const Value output : program.outputs) hasher.add(program[output].key);
  if (!first_key_) {
    first_key_ = hasher.digest();
    first_ = program;
  }
  News news{.is_first = hasher.digest() == *first_key_, .varies_more = !settled_};
  std::map<int, int> counts;
  for (const ir::Node& node : program.nodes) {
    if (node.op != Op::contract) continue;
    const int origin = node.origins.empty() ? -1 : node.origins[0];
    const ir::Node& a = program[node.operands[0]];
    const Extents now{node.shape[a.is_constant ? 2 : 1], node.shape[a.is_constant ? 1 : 2], a.shape[2]};
    const Extents& known = contractions_.try_emplace({origin, counts[origin]++}, now).first->second;
    for (std::size_t i = 0; i < now.size(); ++i) {
      if (now.at(i) != known.at(i) && varying_.emplace(origin, static_cast<Extent>(i)).second) news.varies_more = true;
    }
  }
  return news;
}

bool Variation::varies(const ir::Node& contraction, Extent extent) const {
  const auto has = [&](int origin) { return varying_.contains({origin, extent}); };
  return contraction.origins.empty() ? has(-1) : std::ranges::any_of(contraction.origins, has);
}

void Variation::settle_constants(const ir::Program& a, const ir::Program& b) {
  if (!settled_)
    std::ranges::set_intersection(constant_keys(a), constant_keys(b), std::back_inserter(settled_.emplace()));
}

void Variation::unfold_the_rest(ir::Program& program) const {
  PerValue<bool> is_read{program};
  for (const Value output : program.outputs) is_read[output] = true;
  for (Value value{static_cast<std::int32_t>(program.nodes.size() - 1)}; value.id >= 0; --value.id) {
    ir::Node& node = program.nodes[value.id];
    if (!is_read[value] || node.op == Op::kept) continue;
    // A view is never folded.
    if (node.is_constant && node.op != Op::view) {
      if (!can_unfold(node) || std::ranges::binary_search(settled_.value(), node.key)) continue;
      node.is_constant = false;
    }
    for (const Value operand : node.operands) is_read[operand] = true;
  }
}

}  // namespace reprise::compiler
