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

/// What lies between an attention's scores, which are the first, and its logits.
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

/// Whether the logits hold a mask, and a score of zero shows where: if its logit is minus infinity, so is that of
/// every finite score. That holds if scores are only scaled until something is added to them, and not rounded after.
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

class AttentionWriter {
 public:
  AttentionWriter(const GroupInProgram& source, const Target& target, const AttentionSizes& sizes,
                  const AttentionTiling& tiling)
      : program_{source.program},
        node_{program_[source.group.anchors[0]]},
        target_{target},
        sizes_{sizes},
        tiling_{tiling},
        kernel_{source, target, tiling.rows(), tiling.columns, tiling.key_splits * tiling.waves},
        keys_{elements_.shape(node_.operands[1])},
        reach_{elements_.sizes().ceil_div(keys_[1], tiling.keys_per_iteration()) * tiling.keys_per_iteration()},
        steps_{ceil_div(sizes.key_width, kernel_.step())} {}

  Kernel write(Value scores) && {
    const std::string block =
        tiling_.is_plain
            ? fmt::format("rp::Attention<{}, {}, {}, {}, {}, {}>", kernel_.unit(), tiling_.waves,
                          tiling_.keys_per_iteration(), steps_, tiling_.columns / kTileSize, node_.zero_empty_rows)
            : fmt::format("rp::TeamAttention<{}, {}, {}, {}, {}, {}, {}, {}, {}, {}>", stored_name(node_.type),
                          tiling_.key_splits, tiling_.waves, tiling_.query_tiles, tiling_.key_groups, tiling_.stages,
                          steps_, tiling_.columns, tiling_.skips_masked_keys, node_.zero_empty_rows);
    kernel_.declare_block(block, keys_[1], tiling_.is_plain ? 0 : shared_bytes_of(target_, sizes_, tiling_));
    writer_.await_previous();
    define_rows("q", node_.operands[0], kernel_.first_row(), tiling_.rows());
    define_rows("k", node_.operands[1], 0, reach_);
    define_values();
    define_logits(scores);
    return kernel_.finish("attention", "block.attend(q, k, v, logits);");
  }

 private:
  void open_loader(std::string_view name) {
    writer_.open(fmt::format("const auto {} = [&](int position, int chunk) RP_INLINE {{", name), "};");
  }
  Index run_below(const Size& reach) {
    return writer_.variable("chunk", reach / kVectorLength) * kVectorLength + writer_.lane(kVectorLength);
  }
  void close_loader(const Elements& run) {
    writer_.write(fmt::format("return {};", elements_.pack(run, node_.type, kVectorLength)));
    writer_.close();
  }

  void define_rows(std::string_view name, Value operand, const Index& first, const Size& count) {
    const Sizes& shape = elements_.shape(operand);
    open_loader(name);
    const Index row = writer_.algebra().clamp(first + writer_.variable("position", count), shape[1]);
    const Index run = run_below(steps_ * kernel_.step());
    close_loader(elements_.get_or_zero(operand, (kernel_.batch() * shape[1] + row) * shape[2], run, shape[2]));
  }

  /// Past the last key they are zero, since its weight of zero would turn a repeated infinity into NaN.
  void define_values() {
    const Sizes& shape = elements_.shape(node_.operands[2]);
    open_loader("v");
    // The plain kernel takes runs of keys, and the other runs of columns.
    const Index one = writer_.variable("position", tiling_.is_plain ? tiling_.columns : reach_);
    const Index run = run_below(tiling_.is_plain ? reach_ : tiling_.columns);
    const Index column = writer_.algebra().clamp(kernel_.first_column() + (tiling_.is_plain ? one : run), shape[1]);
    close_loader(elements_.get_or_zero(node_.operands[2], (kernel_.batch() * shape[1] + column) * shape[2],
                                       tiling_.is_plain ? run : one, shape[2]));
  }

  void define_logits(Value scores) {
    const Value logits = node_.operands[3];
    const Sizes& shape = elements_.shape(logits);
    writer_.open("const auto logits = [&](int row, int chunk, float (&scores)[8]) RP_INLINE {", "};");
    elements_.provide(scores, {"scores[l]", writer_.innermost(), kVectorLength});
    const Index row = writer_.algebra().clamp(kernel_.first_row() + writer_.variable("row", tiling_.rows()), shape[1]);
    const Index key = writer_.algebra().clamp(run_below(reach_), shape[2]);
    const Elements run = elements_.get(logits, (kernel_.batch() * shape[1] + row) * shape[2] + key);
    writer_.write(fmt::format("RP_EACH (l, {}) scores[l] = {};", kVectorLength, run.text));
    writer_.close();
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
};

}  // namespace

Kernel generate_attention(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  KernelSizes fixed;
  KernelSizes& sizes = source.sizes != nullptr ? *source.sizes : fixed;
  const Sizes& result = sizes.of(node).shape;
  const Sizes& keys = sizes.of(source.program[node.operands[1]]).shape;
  const std::set<Value> steps = made_of_scores(source.program, node.operands[3]);
  // Keys that vary mostly grow, and each turn over them waits for memory.
  const std::int64_t fewest_keys = keys[1].is_fixed() ? 1 : result[1].is_fixed() ? 256 : 128;
  const AttentionSizes typical{.type = node.type,
                               .heads = sizes.typical(result[0]),
                               .queries = sizes.typical(result[1]),
                               .keys = std::max(sizes.typical(keys[1]), fewest_keys),
                               .key_width = keys[2].fixed(),
                               .value_width = result[2].fixed(),
                               .may_skip = may_hide_keys(source.program, steps)};
  const std::string subject = fmt::format("attention {} {}x{}x{}x{}x{}", name_of(node.type), typical.heads,
                                          typical.queries, typical.keys, typical.key_width, typical.value_width);
  const AttentionTiling tiling = choose(target, subject, rank_attention_tilings(target, typical));
  return AttentionWriter{source, target, typical, tiling}.write(*steps.begin());
}

}  // namespace reprise::compiler
