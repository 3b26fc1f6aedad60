#include "compiler/schedule/chain_links.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/index.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

constexpr std::size_t kMostVisits = 512;

/// Follows one row of a layer down to the rows of `source` that it reads.
class RowWalk {
 public:
  RowWalk(const ir::Program& program, const std::set<Value>& between, Value source, Size batch)
      : program_{program}, between_{between}, source_{source}, batch_{std::move(batch)} {}

  std::optional<Link> from(Value result) {
    const Sizes& whole = shape(result);
    sequence_ = algebra_.variable(batch_);
    place_ = algebra_.variable(whole[1] / batch_);
    const Index row = sequence_ * (whole[1] / batch_) + place_;
    return visit(result, row * whole[2] + algebra_.variable(whole[2])) ? link_ : std::nullopt;
  }

 private:
  const Sizes& shape(Value value) const { return program_[value].shape; }

  bool visit(Value value, const Index& index) {
    if (value == source_) return note(algebra_.divide(index, shape(value)[2]).quotient);
    if (!between_.contains(value) || !seen_.emplace(value, index).second) return true;
    if (seen_.size() > kMostVisits) return false;
    const ir::Node& node = program_[value];
    switch (node.op) {
      case Op::view: return visit(node.operands[0], algebra_.through(node, index));
      case Op::map: return std::ranges::all_of(node.operands, [&](Value operand) { return visit(operand, index); });
      case Op::pad: return visit_pad(node, index);
      case Op::contract: {
        const Size& depth = shape(node.operands[0])[2];
        const Index row = algebra_.divide(index, shape(value)[2]).quotient;
        return visit(node.operands[0], row * depth + algebra_.variable(depth));
      }
      default: return false;
    }
  }

  bool visit_pad(const ir::Node& node, Index rest) {
    if (between_.contains(node.operands[1])) return false;
    const Sizes& source = shape(node.operands[0]);
    Index inside = 0;
    Size stride = 1;
    for (std::size_t axis = source.size(); axis-- > 0; stride = stride * source[axis]) {
      const auto [outer, along] = axis == 0 ? IndexAlgebra::Division{0, rest} : algebra_.divide(rest, node.shape[axis]);
      rest = outer;
      const auto confined = algebra_.confine(along - node.before[axis], source[axis]);
      if (!confined) return true;
      inside = inside + confined->index * stride;
    }
    return visit(node.operands[0], inside);
  }

  /// What `index` is wherever it is used.
  Index unconfined(const Index& index) const {
    Index result = index;
    for (const auto& [id, weight] : index.terms) {
      const Atom& atom = algebra_.atom(id);
      if (atom.kind != Atom::Kind::confined || !algebra_.depends_on(atom.operand, place_)) continue;
      Index term;
      term.terms[id] = weight;
      result = result - term + unconfined(atom.operand) * weight;
    }
    return result;
  }

  bool note(const Index& row) {
    const Size length = shape(source_)[1] / batch_;
    const Index place = row - sequence_ * length;
    const IndexAlgebra::Range range = algebra_.range(place);
    if (batch_ != 1 && !(range.low.least() >= 0 && is_below(range.high, length))) return false;
    const Index distance = unconfined(place) - place_;
    if (algebra_.depends_on(distance, place_) || algebra_.depends_on(distance, sequence_)) return false;
    const auto [low, high] = algebra_.range(distance);
    if (!low.is_fixed() || !high.is_fixed()) return false;
    if (!link_) link_ = Link{.low = low.fixed(), .high = high.fixed()};
    link_->low = std::min(link_->low, low.fixed());
    link_->high = std::max(link_->high, high.fixed());
    link_->step = std::gcd(link_->step, distance.constant.content());
    for (const auto& term : distance.terms) link_->step = std::gcd(link_->step, term.second.content());
    return true;
  }

  const ir::Program& program_;
  const std::set<Value>& between_;
  Value source_;
  Size batch_;
  IndexAlgebra algebra_;
  Index sequence_;
  Index place_;
  std::set<std::pair<Value, Index>> seen_;
  std::optional<Link> link_;
};

}  // namespace

LayerReader::LayerReader(const ir::Program& program, const Fusion& fusion, std::vector<ChainLayer> layers)
    : program_{program}, fusion_{fusion}, layers_{std::move(layers)} {
  for (const ChainLayer& layer : layers_) results_.insert(layer.result);
}

bool LayerReader::is_inlined(Value value) const {
  return fusion_.placement[value] == Placement::inlined && !results_.contains(value);
}

/// With `value` itself, and what is loaded.
std::set<Value> LayerReader::computed_for(Value value) const {
  std::set<Value> found{value};
  for (std::vector<Value> pending{value}; !pending.empty();) {
    const ir::Node& node = program_[pending.back()];
    pending.pop_back();
    for (const Value operand : node.operands) {
      if (found.insert(operand).second && is_inlined(operand)) pending.push_back(operand);
    }
  }
  return found;
}

/// One layer's values that are made of another's result, with that result.
std::set<Value> LayerReader::between(std::size_t to, std::size_t from) const {
  std::set<Value> found;
  const auto is_found = [&](Value operand) { return found.contains(operand); };
  for (const Value value : computed_for(layers_[to].result)) {
    const bool is_computed = value == layers_[to].result || is_inlined(value);
    if (value == layers_[from].result || (is_computed && std::ranges::any_of(program_[value].operands, is_found)))
      found.insert(value);
  }
  return found;
}

std::optional<Link> LayerReader::link(std::size_t to, std::size_t from, const Size& batch) const {
  const std::set<Value> values = between(to, from);
  std::optional<Link> link = RowWalk{program_, values, layers_[from].result, batch}.from(layers_[to].result);
  if (link) {
    link->from = from;
    link->to = to;
  }
  return link;
}

std::int64_t LayerReader::depth(std::size_t layer) const {
  const Value operand = program_[layers_[layer].matmul].operands[0];
  const ir::Node& node = program_[operand];
  if (node.op != Op::pad || !is_inlined(operand)) return node.shape[2].most();
  const ir::Node& fill = program_[node.operands[1]];
  const bool is_zero =
      fill.op == Op::constant && std::ranges::all_of(fill.data->bytes(), [](std::byte b) { return b == std::byte{0}; });
  return (is_zero ? node.before[2] + program_[node.operands[0]].shape[2] : node.shape[2]).most();
}

int LayerReader::operand_cost(std::size_t layer) const {
  const Value operand = program_[layers_[layer].matmul].operands[0];
  if (!is_inlined(operand)) return 0;
  int cost = 0;
  for (const Value value : computed_for(operand)) {
    const ir::Node& node = program_[value];
    using enum ir::Function;
    const bool is_slow = (node.function >= sqrt && node.function <= atanh) ||
                         (node.function >= div && node.function <= pow) || node.function == swish;
    if (node.op == Op::map && is_inlined(value)) cost += is_slow ? 12 : 1;
    if (node.op == Op::gather && is_inlined(value)) cost += 12;
  }
  return cost;
}

}  // namespace reprise::compiler
