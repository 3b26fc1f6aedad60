#include <algorithm>

#include "compiler/attention_band.hpp"
#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/attention_tiling.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

/// What an attention's logits are made of.
struct LogitParts {
  Value scores;
  std::optional<Value> sides;  ///< Of its band.
  std::set<Value> steps;       ///< The values on the way from the scores to the logits.
};

LogitParts parts_of(const ir::Program& program, Value logits) {
  std::set<Value> seen;
  for (std::set<Value> pending{logits}; !pending.empty();) {
    const Value value = pending.extract(std::prev(pending.end())).value();
    const ir::Node& node = program[value];
    seen.insert(value);
    if (node.op == ir::Op::map || node.op == ir::Op::view) pending.insert(node.operands.begin(), node.operands.end());
  }
  LogitParts parts;
  for (const Value value : seen) {
    const ir::Node& node = program[value];
    if (node.op == ir::Op::scores && node.axis == AttentionBand::kSideAxis) {
      parts.sides = value;
      continue;
    }
    const auto is_step = [&](Value operand) { return parts.steps.contains(operand); };
    if (node.op == ir::Op::scores) parts.scores = value;
    if (node.op == ir::Op::scores || std::ranges::any_of(node.operands, is_step)) parts.steps.insert(value);
  }
  if (parts.steps.empty()) fail(ErrorCode::internal, "the logits of an attention have no scores");
  return parts;
}

/// A stored tensor that the logits read.
struct LogitOperand {
  Value value;
  std::vector<Value> views;  ///< From the logits to it.

  Index index_for(const ir::Program& program, IndexAlgebra& algebra, Index logit) const {
    for (const Value view : views) logit = algebra.through(program[view], logit);
    return logit;
  }
};

/// Those that they reach through a few maps and views.
std::vector<LogitOperand> operands_of(const GroupInProgram& source, Value logits) {
  constexpr std::size_t kMostVisits = 96;
  std::vector<LogitOperand> found;
  std::vector<LogitOperand> paths{{logits}};
  for (std::size_t i = 0; i < std::min(paths.size(), kMostVisits); ++i) {
    LogitOperand path = paths[i];
    const ir::Node& node = source.program[path.value];
    if (source.fusion.placement[path.value] != Placement::inlined) {
      if (node.size != 1) found.push_back(path);
    } else if (node.op == ir::Op::map || node.op == ir::Op::view) {
      if (node.op == ir::Op::view) path.views.push_back(path.value);
      for (const Value operand : node.operands) paths.push_back({operand, path.views});
    }
  }
  return found;
}

/// The operand that is worth prefetching: floats, with an element for each query and key.
std::optional<LogitOperand> bias_among(const ir::Program& program, const std::vector<LogitOperand>& operands,
                                       const Sizes& shape) {
  IndexAlgebra algebra;
  const Index query = algebra.variable(shape[1]);
  const Index key = algebra.variable(shape[2]);
  const Index logit = (algebra.variable(shape[0]) * shape[1] + query) * shape[2] + key;
  for (const LogitOperand& operand : operands) {
    const ElementType type = program[operand.value].type;
    const Index index = operand.index_for(program, algebra, logit);
    if ((is_half(type) || type == ElementType::float32) && algebra.depends_on(index, query) &&
        algebra.depends_on(index, key)) {
      return operand;
    }
  }
  return std::nullopt;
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

std::string_view template_of(AttentionKind kind, ElementType type) {
  if (kind == AttentionKind::wgmma) return is_half(type) ? "WgmmaAttention" : "FloatWgmmaAttention";
  return kind == AttentionKind::plain ? "PlainAttention" : "FlashAttention";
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
        mma_{mma_of(target, sizes.type, tiling.kind)},
        kernel_{source,
                target,
                mma_,
                tiling.rows(),
                tiling.columns,
                tiling.key_splits * tiling.waves,
                sizes.last_keys > sizes.first_keys,
                tiling.cluster},
        keys_{elements_.shape(node_.operands[1])},
        reach_{round_up(keys_[1], tiling.keys_per_iteration())},
        steps_{ceil_div(sizes.key_width, kernel_.step())} {}

  /// Whether keys and values are plain vector loads.
  bool probe() && {
    define_rows("k", node_.operands[1], 0, reach_);
    define_values();
    return are_loads_plain_;
  }

  Kernel write(const LogitParts& parts, const std::optional<LogitOperand>& bias) && {
    const Expr block = kernel_.declare_block(template_of(tiling_.kind, sizes_.type), config(parts), {key_band()},
                                             shared_bytes_of(target_, sizes_, tiling_));
    writer_.await_previous();
    const Exprs lambdas{define_rows("q", node_.operands[0], kernel_.first_row(), tiling_.rows()),
                        define_rows("k", node_.operands[1], 0, reach_), define_values(), define_bias(bias),
                        define_logits(parts, bias)};
    Kernel kernel = kernel_.finish("attention", call_void(code::member(block, "attend"), lambdas));
    kernel.launch.kernel.resident = tiling_.resident;
    return kernel;
  }

 private:
  std::vector<code::Field> config(const LogitParts& parts) const {
    std::vector<code::Field> fields{{"Mma", kernel_.mma_type()},
                                    {"kWaves", tiling_.waves},
                                    {"kKeys", tiling_.keys_per_iteration() / tiling_.key_splits},
                                    {"kSteps", steps_},
                                    {"kColumns", tiling_.columns},
                                    {"kZeroEmptyRows", node_.zero_empty_rows},
                                    {"kHasLow", band_.has_low},
                                    {"kHasHigh", band_.has_high},
                                    {"kIsSoftBand", band_.is_soft}};
    if (tiling_.is_plain()) return fields;
    fields.insert(fields.end(), {{"kKeySplits", tiling_.key_splits},
                                 {"kBlocks", tiling_.cluster},
                                 {"kQueryTiles", tiling_.query_tiles},
                                 {"kStages", tiling_.stages},
                                 {"kReadsSides", parts.sides.has_value()},
                                 {"kIsExact", !is_half(sizes_.type) && !mma_.is_tf32},
                                 {"kSkipsMaskedKeys", tiling_.skips_masked_keys}});
    return fields;
  }

  Expr key_band() {
    // The kernel compiler cannot see a symbol's range, and would keep the loop over the keys.
    Exprs arguments{writer_.extent(keys_[1]), keys_[1].most() > tiling_.keys_per_iteration()};
    if (band_) {
      const Index& first = kernel_.first_row();
      arguments.insert(arguments.end(), {writer_.position(Index{node_.shape[1] - 1} - first),
                                         band_.has_low ? writer_.position(first + band_.low) : 0,
                                         band_.has_high ? writer_.position(first + band_.high) : 0});
    }
    return code::call(code::kOpaque, code::device_name("KeyBand", {named("Config")}), arguments);
  }

  void open_loader(std::string_view name) { writer_.open_lambda(named(name), {position_, chunk_}); }
  Index vector_below(const Size& reach) {
    return writer_.local(chunk_, reach / kVectorLength) * kVectorLength + writer_.lane(kVectorLength);
  }
  /// A copy that is asynchronous is skipped unless `exists`.
  void close_loader(const Elements& loaded, const Guard& exists = {}) {
    are_loads_plain_ = are_loads_plain_ && loaded.source;
    if (defers_loads_ && loaded.source) {
      const Expr wanted = exists ? code::both(loaded.source->wanted, *exists) : loaded.source->wanted;
      const Expr type = code::device_name("DeferredLoad", {code::stored(node_.type)});
      writer_.write(code::return_value(code::braces({loaded.source->address, wanted}, type)));
    } else {
      writer_.write(code::return_value(elements_.pack(loaded, node_.type, kVectorLength)));
    }
    writer_.close();
  }

  Expr define_rows(std::string_view name, Value operand, const Index& first, const Size& count) {
    const Sizes& shape = elements_.shape(operand);
    open_loader(name);
    const Index given = first + writer_.local(position_, count);
    const Index row = writer_.algebra().clamp(given, shape[1]);
    const Index vector = vector_below(steps_ * kernel_.step());
    close_loader(elements_.get_or_zero(operand, (kernel_.batch() * shape[1] + row) * shape[2], vector, shape[2]),
                 defers_loads_ && row != given ? Guard{writer_.holds({given, shape[1]})} : Guard{});
    return named(name);
  }

  /// Values past the last key load as zero. Repeating the last one could multiply an infinity by a weight of zero.
  Expr define_values() {
    const Sizes& shape = elements_.shape(node_.operands[2]);
    const bool is_plain = tiling_.is_plain();
    open_loader("v");
    // The plain kernel loads vectors along the keys, and flash attention along the columns.
    const Index one = writer_.local(position_, is_plain ? tiling_.columns : reach_);
    const Index vector = vector_below(is_plain ? reach_ : tiling_.columns);
    const Index column = writer_.algebra().clamp(kernel_.first_column() + (is_plain ? one : vector), shape[1]);
    close_loader(elements_.get_or_zero(node_.operands[2], (kernel_.batch() * shape[1] + column) * shape[2],
                                       is_plain ? vector : one, shape[2]));
    return named("v");
  }

  /// The logits that a lambda's `position` and `chunk` stand for.
  Index logit_vector() {
    const Sizes& shape = elements_.shape(node_.operands[3]);
    const Index row = writer_.algebra().clamp(kernel_.first_row() + writer_.local(position_, tiling_.rows()), shape[1]);
    return (kernel_.batch() * shape[1] + row) * shape[2] + writer_.algebra().clamp(vector_below(reach_), shape[2]);
  }

  Expr define_bias(const std::optional<LogitOperand>& bias) {
    open_loader("bias");
    Expr loaded = 0;
    if (bias) {
      const Elements elements =
          elements_.get(bias->value, bias->index_for(program_, writer_.algebra(), logit_vector()));
      loaded = elements_.pack(elements, program_[bias->value].type, kVectorLength);
    }
    writer_.write(code::return_value(loaded));
    writer_.close();
    return named("bias");
  }

  Expr define_logits(const LogitParts& parts, const std::optional<LogitOperand>& bias) {
    const Expr scores = code::variable(code::array(code::kFloat, kVectorLength), "scores");
    const Expr sides = code::variable(code::array(code::kFloat, kVectorLength), "sides");
    const Expr loaded =
        code::variable(bias ? code::vector(program_[bias->value].type, kVectorLength) : code::kInt, "loaded");
    const Expr lane = code::lane(kVectorLength);
    writer_.open_lambda(named("logits"), {position_, chunk_, scores, sides, loaded});
    const std::size_t scope = writer_.innermost();
    const Index index = logit_vector();
    elements_.provide(parts.scores, scores[lane].within(scope));
    if (parts.sides) elements_.provide(*parts.sides, sides[lane].within(scope));
    if (bias) {
      elements_.remember(bias->value, bias->index_for(program_, writer_.algebra(), index),
                         {loaded.within(scope)[lane], loaded.within(scope)});
    }
    const Elements logits = elements_.get(node_.operands[3], index);
    writer_.write(code::each_lane(kVectorLength, code::assign(scores[lane], logits.value)));
    writer_.close();
    return named("logits");
  }

  const ir::Program& program_;
  const ir::Node& node_;
  const Target& target_;
  AttentionSizes sizes_;
  AttentionTiling tiling_;
  AttentionBand band_ = AttentionBand::of(node_);
  Mma mma_;
  TileKernel kernel_;
  KernelWriter& writer_ = kernel_.writer();
  ElementWriter& elements_ = kernel_.elements();
  const Sizes& keys_;
  Size reach_;
  std::int64_t steps_;
  bool defers_loads_ = tiling_.kind == AttentionKind::wgmma && is_half(sizes_.type);
  bool are_loads_plain_ = true;
  Expr position_ = code::variable(code::kInt, "position");
  Expr chunk_ = code::variable(code::kInt, "chunk");
};

/// About how many keys a query sees.
std::int64_t keys_seen(const AttentionBand& band, const Size& query, const Size& keys) {
  const std::int64_t end = band.has_high ? std::min((query + band.high + 1).most(), keys.most()) : keys.most();
  const std::int64_t begin = band.has_low ? std::max<std::int64_t>((query + band.low).most(), 0) : 0;
  return std::max<std::int64_t>(end - begin, 1);
}

}  // namespace

Kernel generate_attention(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  const Sizes& keys = source.program[node.operands[1]].shape;
  const LogitParts parts = parts_of(source.program, node.operands[3]);
  const std::vector<LogitOperand> operands = operands_of(source, node.operands[3]);
  const std::optional<LogitOperand> bias = bias_among(source.program, operands, source.program[node.operands[3]].shape);
  const AttentionBand band = AttentionBand::of(node);
  AttentionSizes sizes{.type = node.type,
                       .heads = node.shape[0].most(),
                       .queries = node.shape[1].most(),
                       .keys = keys[1].most(),
                       .key_width = keys[2].fixed(),
                       .value_width = node.shape[2].fixed(),
                       .first_keys = keys_seen(band, 0, keys[1]),
                       .last_keys = keys_seen(band, node.shape[1] - 1, keys[1]),
                       .band_edges = int{band.has_low} + int{band.has_high},
                       .bias_bytes = bias ? static_cast<int>(bytes_of(source.program[bias->value].type)) : 0,
                       .loads_masks = operands.size() > (bias ? 1U : 0U),
                       .may_skip = !band && is_half(node.type) && may_hide_keys(source.program, parts.steps)};
  if (target.has_wgmma && is_half(node.type)) sizes.has_plain_keys = AttentionWriter{source, target, sizes, {}}.probe();
  const std::string subject =
      fmt::format("attention {} {}x{}x{}x{}x{}", mma_for(target, node.type).is_tf32 ? "tf32" : name_of(node.type),
                  sizes.heads, sizes.queries, sizes.keys, sizes.key_width, sizes.value_width);
  std::vector<AttentionTiling> tilings = rank_attention_tilings(target, sizes);
  if (!band.is_soft) add_cluster_tilings(target, sizes, tilings);
  const AttentionTiling tiling = choose(target, subject, tilings);
  return AttentionWriter{source, target, sizes, tiling}.write(parts, bias);
}

}  // namespace reprise::compiler
