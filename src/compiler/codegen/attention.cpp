#include <algorithm>

#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/attention_tiling.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

/// The values on the way from an attention's scores to its logits. The scores are the first of them.
std::set<Value> made_of_scores(const ir::Program& program, Value logits) {
  std::set<Value> seen;
  for (std::set<Value> pending{logits}; !pending.empty();) {
    const Value value = pending.extract(std::prev(pending.end())).value();
    const ir::Node& node = program[value];
    seen.insert(value);
    if (node.op == ir::Op::map || node.op == ir::Op::view) pending.insert(node.operands.begin(), node.operands.end());
  }
  std::set<Value> found;
  for (const Value value : seen) {
    const auto is_found = [&](Value operand) { return found.contains(operand); };
    if (program[value].op == ir::Op::scores || std::ranges::any_of(program[value].operands, is_found))
      found.insert(value);
  }
  if (found.empty()) fail(ErrorCode::internal, "the logits of an attention have no scores");
  return found;
}

/// Whether the kernel can find masked keys without computing scores: it tries a score of zero, and a logit of minus
/// infinity must then mean that every finite score gives that. This holds if the scores are not scaled or rounded after
/// anything has been added to them.
bool may_hide_keys(const ir::Program& program, const std::set<Value>& steps) {
  using enum ir::Function;
  bool has_select = false;
  bool is_shifted = false;
  for (const Value step : steps) {
    const ir::Node& node = program[step];
    if (node.op != ir::Op::map) continue;
    const ir::Function function = node.function;
    const bool shifts = function == add || function == sub;
    const bool keeps_value =
        function == select || function == copy || (function == cast && node.type == ElementType::float32);
    const bool keeps_zero = function == mul || function == tanh || (function == cast && is_float(node.type)) ||
                            (function == div && !steps.contains(node.operands[1]));
    if (!shifts && !keeps_value && (!keeps_zero || is_shifted)) return false;
    has_select = has_select || function == select;
    is_shifted = is_shifted || shifts;
  }
  return has_select;
}

/// Attention has no TF32 kernel.
Mma mma_of(Target target, ElementType type) {
  target.allows_tf32 = false;
  return mma_for(target, type);
}

class AttentionWriter {
 public:
  AttentionWriter(const GroupInProgram& source, const Target& target, const AttentionSizes& sizes,
                  const AttentionTiling& tiling)
      : program_{source.program},
        node_{program_[source.group.anchors[0]]},
        target_{target},
        sizes_{sizes},
        tiling_{tiling},
        kernel_{source,        target,         mma_of(target, sizes.type),
                tiling.rows(), tiling.columns, tiling.key_splits * tiling.waves},
        keys_{elements_.shape(node_.operands[1])},
        reach_{round_up(keys_[1], tiling.keys_per_iteration())},
        steps_{ceil_div(sizes.key_width, kernel_.step())} {}

  Kernel write(Value scores) && {
    Exprs arguments{writer_.extent(keys_[1])};
    // The kernel compiler cannot see a symbol's range, and would keep the loop over the keys.
    if (!keys_[1].is_fixed()) arguments.emplace_back(keys_[1].most() > tiling_.keys_per_iteration());
    const Expr block =
        kernel_.declare_block(tiling_.is_plain ? "PlainAttention" : "FlashAttention", config(), arguments,
                              tiling_.is_plain ? 0 : shared_bytes_of(target_, sizes_, tiling_));
    writer_.await_previous();
    const Exprs lambdas{define_rows("q", node_.operands[0], kernel_.first_row(), tiling_.rows()),
                        define_rows("k", node_.operands[1], 0, reach_), define_values(), define_logits(scores)};
    return kernel_.finish("attention", call_void(code::member(block, "attend"), lambdas));
  }

 private:
  std::vector<code::Field> config() const {
    std::vector<code::Field> fields{{"Mma", kernel_.mma_type()},
                                    {"kWaves", tiling_.waves},
                                    {"kKeys", tiling_.keys_per_iteration() / tiling_.key_splits},
                                    {"kSteps", steps_},
                                    {"kColumns", tiling_.columns},
                                    {"kZeroEmptyRows", node_.zero_empty_rows}};
    if (tiling_.is_plain) return fields;
    fields.insert(fields.end(), {{"kKeySplits", tiling_.key_splits},
                                 {"kQueryTiles", tiling_.query_tiles},
                                 {"kStages", tiling_.stages},
                                 {"kSkipsMaskedKeys", tiling_.skips_masked_keys}});
    return fields;
  }

  void open_loader(std::string_view name) { writer_.open_lambda(named(name), {position_, chunk_}); }
  Index vector_below(const Size& reach) {
    return writer_.local(chunk_, reach / kVectorLength) * kVectorLength + writer_.lane(kVectorLength);
  }
  void close_loader(const Elements& loaded) {
    writer_.write(code::return_value(elements_.pack(loaded, node_.type, kVectorLength)));
    writer_.close();
  }

  Expr define_rows(std::string_view name, Value operand, const Index& first, const Size& count) {
    const Sizes& shape = elements_.shape(operand);
    open_loader(name);
    const Index row = writer_.algebra().clamp(first + writer_.local(position_, count), shape[1]);
    const Index vector = vector_below(steps_ * kernel_.step());
    close_loader(elements_.get_or_zero(operand, (kernel_.batch() * shape[1] + row) * shape[2], vector, shape[2]));
    return named(name);
  }

  /// Values past the last key load as zero. Repeating the last one could multiply an infinity by a weight of zero.
  Expr define_values() {
    const Sizes& shape = elements_.shape(node_.operands[2]);
    open_loader("v");
    // The plain kernel loads vectors along the keys, and flash attention along the columns.
    const Index one = writer_.local(position_, tiling_.is_plain ? tiling_.columns : reach_);
    const Index vector = vector_below(tiling_.is_plain ? reach_ : tiling_.columns);
    const Index column = writer_.algebra().clamp(kernel_.first_column() + (tiling_.is_plain ? one : vector), shape[1]);
    close_loader(elements_.get_or_zero(node_.operands[2], (kernel_.batch() * shape[1] + column) * shape[2],
                                       tiling_.is_plain ? vector : one, shape[2]));
    return named("v");
  }

  Expr define_logits(Value scores) {
    const Value logits = node_.operands[3];
    const Sizes& shape = elements_.shape(logits);
    const Expr row_in_block = code::variable(code::kInt, "row");
    const Expr values = code::variable(code::array(code::kFloat, kVectorLength), "scores");
    const Expr value = values[code::lane(kVectorLength)];
    writer_.open_lambda(named("logits"), {row_in_block, chunk_, values});
    elements_.provide(scores, value.within(writer_.innermost()));
    const Index row =
        writer_.algebra().clamp(kernel_.first_row() + writer_.local(row_in_block, tiling_.rows()), shape[1]);
    const Index key = writer_.algebra().clamp(vector_below(reach_), shape[2]);
    const Elements vector = elements_.get(logits, (kernel_.batch() * shape[1] + row) * shape[2] + key);
    writer_.write(code::each_lane(kVectorLength, code::assign(value, vector.value)));
    writer_.close();
    return named("logits");
  }

  const ir::Program& program_;
  const ir::Node& node_;
  const Target& target_;
  AttentionSizes sizes_;
  AttentionTiling tiling_;
  TileKernel kernel_;
  KernelWriter& writer_ = kernel_.writer();
  ElementWriter& elements_ = kernel_.elements();
  const Sizes& keys_;
  Size reach_;
  std::int64_t steps_;
  Expr position_ = code::variable(code::kInt, "position");
  Expr chunk_ = code::variable(code::kInt, "chunk");
};

}  // namespace

Kernel generate_attention(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  const Sizes& keys = source.program[node.operands[1]].shape;
  const std::set<Value> steps = made_of_scores(source.program, node.operands[3]);
  const AttentionSizes sizes{.type = node.type,
                             .heads = node.shape[0].most(),
                             .queries = node.shape[1].most(),
                             .keys = keys[1].most(),
                             .key_width = keys[2].fixed(),
                             .value_width = node.shape[2].fixed(),
                             .may_skip = may_hide_keys(source.program, steps)};
  const std::string subject = fmt::format("attention {} {}x{}x{}x{}x{}", name_of(node.type), sizes.heads, sizes.queries,
                                          sizes.keys, sizes.key_width, sizes.value_width);
  const AttentionTiling tiling = choose(target, subject, rank_attention_tilings(target, sizes));
  return AttentionWriter{source, target, sizes, tiling}.write(*steps.begin());
}

}  // namespace reprise::compiler
