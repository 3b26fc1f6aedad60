#include <algorithm>
#include <map>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/weights.hpp"
#include "compiler/schedule/tiling.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

// A matmul with so few columns, or so short a K, is always a reduction.
constexpr std::int64_t kThinColumns = 2;
constexpr std::int64_t kThinDepth = 4;

/// Split operands take the layout for FMAs, which chains and reductions read too, and load it as fast.
Mma mma_to_pack_for(const Target& target, ElementType type) { return mma_for(without_splitting(target), type); }

/// A view of `weights` in their stored layout. It may have more rows and a longer K, filled with zeros.
Value lay_out(ir::Builder& builder, Value weights, const Target& target) {
  const Shape shape = fixed(builder[weights].shape);
  const ElementType type = builder.type(weights);
  if (shape[2] <= kThinDepth) return weights;
  if (!has_gemm_kernels(type) || shape[1] <= kThinColumns) return builder.map(Function::copy, {weights});
  const std::int64_t batch = shape[0];
  const std::int64_t n = round_up(shape[1], kTileSize);
  const std::int64_t k = round_up(shape[2], mma_to_pack_for(target, type).k);
  // On a plain CPU one thread reduces a whole row, which takes twice as long in pieces. Its GEMM is as fast either way.
  const std::int64_t step = target.max_threads == 1 ? k : mma_to_pack_for(target, type).k;
  const Value tiles =
      builder.view(pad_end(builder, weights, {batch, n, k}, Function::add),
                   {batch, n / kTileSize, k / step, kTileSize, step}, {n * k, kTileSize * k, step, k, 1});
  return builder.reshape(builder.transpose(builder.map(Function::copy, {tiles}), {0, 1, 3, 2, 4}), {batch, n, k});
}

class Packer {
 public:
  Packer(Rewriter& rewriter, const Target& target) : rewriter_{rewriter}, target_{target} {}

  std::optional<Value> rewrite(Value value) {
    if (!has_stored_weights(value)) return std::nullopt;
    if (!laid_out_.contains(value)) lay_out_with_siblings(value);
    const ir::Node& node = program_[value];
    Value a = rewriter_(node.operands[0]);
    Value b = laid_out_.at(value);
    // A GEMM takes whole steps along K, and a reduction only what there is.
    if (const Size k = program_[node.operands[1]].shape[2]; is_thin(program_, node, target_)) {
      if (builder_[b].shape[2] != k) b = builder_.slice(b, 2, 0, k);
    } else {
      Sizes padded = builder_.shape(a);
      padded[2] += builder_[b].shape[2] - k;
      a = pad_end(builder_, a, padded, Function::add);
    }
    return builder_.contract(a, b);
  }

 private:
  bool has_stored_weights(Value value) const {
    return has_weights(program_, value) && is_weight(program_, program_[value].operands[1]);
  }

  /// Joins the weights as merge_siblings does, which with other shapes it might have done.
  void lay_out_with_siblings(Value matmul) {
    std::vector<Value> siblings = siblings_of(program_, uses_, program_[matmul].operands[0]);
    if (!std::ranges::all_of(siblings, [&](Value each) { return has_stored_weights(each); })) siblings = {matmul};
    std::vector<Value> parts;
    parts.reserve(siblings.size());
    for (const Value sibling : siblings) parts.push_back(rewriter_(program_[sibling].operands[1]));
    const Value whole = lay_out(builder_, parts.size() == 1 ? parts[0] : builder_.concat(parts, 1), target_);
    Size first = 0;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const Size count = builder_[parts[i]].shape[1];
      laid_out_[siblings[i]] = count == builder_[whole].shape[1] ? whole : builder_.slice(whole, 1, first, count);
      first += count;
    }
  }

  Rewriter& rewriter_;
  const Target& target_;
  ir::Builder& builder_ = rewriter_.builder();
  const ir::Program& program_ = rewriter_.program();
  Uses uses_{program_};
  std::map<Value, Value> laid_out_;  ///< By matmul.
};

}  // namespace

bool is_weight(const ir::Program& program, Value value) {
  constexpr std::int64_t kSmall = 1 << 16;
  return program[value].is_constant &&
         program[value].size.fixed() <= std::max(program[under_views(program, value)].size.fixed(), kSmall);
}

bool has_weights(const ir::Program& program, Value value) {
  const ir::Node& node = program[value];
  return node.op == Op::contract && !node.is_constant && program[node.operands[1]].is_constant;
}

std::vector<Value> siblings_of(const ir::Program& program, const Uses& uses, Value shared) {
  std::vector<Value> siblings;
  for (const Value user : uses.users(shared)) {
    if (has_weights(program, user)) siblings.push_back(user);
  }
  return siblings;
}

bool is_thin(const ir::Program& program, const ir::Node& matmul, const Target& target) {
  const ElementType type = program[matmul.operands[0]].type;
  // Matrix cores keep up with memory even on mostly empty tiles, so with them a few rows stay a GEMM.
  const bool has_few_rows = !mma_to_pack_for(target, type).uses_matrix_cores() && matmul.shape[1].most() <= 4;
  return !has_gemm_kernels(type) || has_few_rows || matmul.shape[2].most() <= kThinColumns ||
         program[matmul.operands[0]].shape[2].most() <= kThinDepth;
}

std::optional<std::int64_t> packed_step(const ir::Node& node) {
  const bool is_packed = node.is_constant && node.op == Op::map && node.function == Function::copy &&
                         node.shape.size() == 5 && node.shape[3] == kTileSize;
  return is_packed ? std::optional{node.shape[4].fixed()} : std::nullopt;
}

void pack_weights(Rewriter& rewriter, const Target& target) {
  if (std::ranges::count(rewriter.program().nodes, Op::contract, &ir::Node::op) == 0) return;
  Packer packer{rewriter, target};
  rewriter.apply([&](Value value) { return packer.rewrite(value); });
}

}  // namespace reprise::compiler
