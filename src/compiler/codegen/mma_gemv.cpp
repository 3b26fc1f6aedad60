#include <fmt/format.h>

#include <algorithm>

#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/gemv_tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

/// The operands of ir::kPackedMatmul. A contract has the first two.
enum GemvOperand : std::uint8_t { kGemvRows, kGemvWeights, kGemvScales, kGemvZeros, kGemvBias, kGemvChosen };

class GemvWriter {
 public:
  GemvWriter(const GroupInProgram& source, const Target& target, const GemvProblem& problem, const GemvTiling& tiling)
      : source_{source},
        program_{source.program},
        matmuls_{std::span{source.group.anchors}.first(problem.matrices)},
        node_{program_[matmuls_[0]]},
        problem_{problem},
        tiling_{tiling},
        threads_{tiling.waves() * target.wave_size},
        kernel_{source, target, mma_for(target, node_.type), problem.rows, kTileSize * tiling.tiles, tiling.waves()} {}

  Kernel write() && {
    const Expr block = kernel_.declare_block("MmaGemv", config(), {}, tiling_.shared_bytes(problem_));
    const bool waits_first = std::ranges::any_of(matmuls_, [&](Value each) { return needs_run(program_[each]); });
    if (waits_first) writer_.await_previous();
    Exprs weights;
    for (const Value matmul : matmuls_) weights.push_back(define_weights(program_[matmul], std::ssize(weights)));
    writer_.write(call_void(code::member(block, "preload"), {weights.front(), weights.back()}));
    if (!waits_first) writer_.await_previous();
    for (const Value reduction : std::span{source_.group.anchors}.subspan(matmuls_.size())) reduce(reduction);
    const Expr rows = problem_.is_staged() ? stage(block) : define_rows();
    kernel_.provide_results([this](const Index& column, const TileKernel::Accumulators& read) {
      for (std::int64_t i = 0; i < std::ssize(matmuls_); ++i)
        elements_.provide(matmuls_[i], with_bias(program_[matmuls_[i]], column, read(i * kTileSize * tiling_.tiles)));
    });
    return kernel_.finish(is_packed() ? "packed_product" : "contraction",
                          call_void(code::member(block, "multiply"), {rows, weights.front(), weights.back()}));
  }

 private:
  bool is_packed() const { return problem_.bits < 16; }
  std::int64_t vectors() const { return problem_.steps() * 64 / problem_.bits; }

  /// Whether the loader reads anything but constants.
  bool needs_run(const ir::Node& matmul) const {
    for (std::set<Value> pending{matmul.operands.begin() + 1, matmul.operands.end()}; !pending.empty();) {
      const Value next = pending.extract(std::prev(pending.end())).value();
      if (source_.fusion.placement[next] == Placement::folded) continue;
      if (source_.fusion.placement[next] != Placement::inlined || program_[next].op == ir::Op::gather) return true;
      pending.insert(program_[next].operands.begin(), program_[next].operands.end());
    }
    return false;
  }

  /// The float16 scales that a matmul's are a widened view of, and the views between.
  std::optional<std::pair<Value, std::vector<ir::Node>>> narrow_scales(const ir::Node& matmul) const {
    std::vector<ir::Node> views;
    Value value = matmul.operands[kGemvScales];
    for (; source_.fusion.placement[value] == Placement::inlined; value = program_[value].operands[0]) {
      if (program_[value].op == ir::Op::view) {
        views.push_back(program_[value]);
      } else if (!widens(program_, program_[value])) {
        return std::nullopt;
      }
    }
    const bool is_narrow = program_[value].type == ElementType::float16 && program_[value].op == ir::Op::kept;
    return is_narrow ? std::optional{std::pair{value, views}} : std::nullopt;
  }

  bool has_narrow_scales() const {
    return std::ranges::all_of(matmuls_, [&](Value each) { return narrow_scales(program_[each]).has_value(); });
  }

  Expr unit_type() const {
    if (!is_packed()) return code::vector(node_.type, kVectorLength);
    return code::device_name("PackedUnit", {has_narrow_scales() ? code::stored(ElementType::float16) : code::kFloat});
  }

  std::vector<code::Field> config() const {
    return {{"Mma", kernel_.mma_type()},      {"Unit", unit_type()},
            {"kBits", problem_.bits},         {"kRows", problem_.rows},
            {"kMatrices", problem_.matrices}, {"kTiles", tiling_.tiles},
            {"kSplitK", tiling_.split_k},     {"kDepth", tiling_.depth},
            {"kSteps", problem_.steps()},     {"kIsStaged", problem_.is_staged()}};
  }

  /// The number of a column among those of all the matrices.
  Index in_all_matrices(const ir::Node& matmul, const Index& column) {
    const Size& matrices = elements_.shape(matmul.operands[kGemvWeights])[0];
    if (matrices == 1) return column;
    const Expr chosen = elements_.get(matmul.operands[kGemvChosen], kernel_.batch()).value;
    return writer_.variable(code::convert(code::kIndex, chosen), matrices) * node_.shape[2] + column;
  }

  /// A unit past the last repeats that one, and meets zeros.
  Expr packed_unit(const ir::Node& matmul, const Index& column, const Index& given) {
    const Value codes = matmul.operands[kGemvWeights];
    const Size units = elements_.shape(matmul.operands[kGemvScales])[2] / 2;
    const Index unit = column * units + writer_.algebra().clamp(given, units);
    const int lanes = 16 / static_cast<int>(bytes_of(program_[codes].type));
    const Elements loaded = elements_.get(codes, unit * lanes + writer_.lane(lanes));
    if (!loaded.source) fail(ErrorCode::internal, "the weights of a packed matmul are not stored");
    Exprs scales;
    Exprs zeros;
    for (const Index& word : {unit * 2, unit * 2 + 1}) {
      // Widening a scale here would wait for its load.
      const auto narrow = has_narrow_scales() ? narrow_scales(matmul) : std::nullopt;
      scales.push_back(narrow ? elements_.load_constant(narrow->first, elements_.along(narrow->second, word))
                              : elements_.get(matmul.operands[kGemvScales], word).value);
      zeros.push_back(elements_.get(matmul.operands[kGemvZeros], word).value);
    }
    const Expr words = code::call(code::kOpaque, "load_words", {loaded.source->address});
    return code::braces({words, code::braces(scales), code::braces(zeros)}, unit_type());
  }

  Expr define_weights(const ir::Node& matmul, std::int64_t number) {
    Expr name = named("weights", number);
    const Expr place = code::variable(code::kInt, "column");
    const Expr unit = code::variable(code::kInt, "unit");
    writer_.open_lambda(name, {place, unit});
    const Index own = kernel_.first_column() + writer_.local(place, kTileSize * tiling_.tiles);
    const Index column = in_all_matrices(matmul, writer_.algebra().clamp(own, node_.shape[2]));
    const Index at = writer_.local(unit, 4 * problem_.steps());
    if (is_packed()) {
      writer_.write(code::return_value(packed_unit(matmul, column, at)));
    } else {
      const Elements loaded = elements_.get_or_zero(matmul.operands[kGemvWeights], column * problem_.length,
                                                    at * kVectorLength + writer_.lane(kVectorLength), problem_.length);
      writer_.write(code::return_value(elements_.pack(loaded, node_.type, kVectorLength)));
    }
    writer_.close();
    return name;
  }

  Expr with_bias(const ir::Node& matmul, const Index& column, const Expr& sums) {
    if (!is_packed()) return sums;
    const Expr bias = elements_.get(matmul.operands[kGemvBias], in_all_matrices(matmul, column)).value;
    return bias.is_zero() ? sums : sums + bias;
  }

  /// Calls `body(vector, is_wanted)` for this thread's share of `count` vectors.
  template <class Body>
  void for_own_vectors(std::int64_t count, const Body& body) {
    for (std::int64_t first = 0; first < count; first += threads_) {
      const Index vector = kernel_.thread() + first;
      body(writer_.algebra().clamp(vector, count), first + threads_ > count ? writer_.holds({vector, count}) : Guard{});
    }
  }

  void reduce(Value reduction) {
    const Value terms = program_[reduction].operands[0];
    const Expr partials = writer_.new_variable(code::array(code::kFloat, kVectorLength));
    const Expr partial = partials[code::lane(kVectorLength)];
    writer_.write(code::define(partials, 0));
    for_own_vectors(elements_.size(terms).fixed() / kVectorLength, [&](const Index& vector, const Guard& wanted) {
      const Index index = vector * kVectorLength + writer_.lane(kVectorLength);
      const auto factors = elements_.get_factors(terms, index);
      const Expr next = factors ? code::call(code::kFloat, "fma", {(*factors)[0].value, (*factors)[1].value, partial})
                                : partial + elements_.get(terms, index).value;
      writer_.write(guarded(wanted, code::each_lane(kVectorLength, code::assign(partial, next))));
    });
    const Expr combiner = combiner_of(code::kFloat, function_for(program_[reduction]));
    const Expr totals = writer_.new_variable(code::array(code::kFloat, 1));
    writer_.write(code::define(
        totals, code::call(code::kFloat, code::device_name("fold", {kVectorLength}), {partials, combiner})));
    writer_.write(call_void(code::device_name("combine_team", {threads_, 1, 1}), {totals, combiner}));
    elements_.provide(reduction, totals[0].within(writer_.innermost()));
  }

  Expr row_vector(const Index& row, const Index& vector) {
    const Sizes& shape = elements_.shape(node_.operands[kGemvRows]);
    const Elements elements =
        elements_.get_or_zero(node_.operands[kGemvRows], (kernel_.batch() * shape[1] + row) * shape[2],
                              vector * kVectorLength + writer_.lane(kVectorLength), shape[2]);
    return elements_.pack(elements, node_.type, kVectorLength);
  }

  /// Returns a stand-in for the loader of rows.
  Expr stage(const Expr& block) {
    std::vector<Stmt> stores;
    for_own_vectors(vectors(), [&](const Index& vector, const Guard& wanted) {
      const Exprs arguments{writer_.position(vector), row_vector(0, vector)};
      stores.push_back(guarded(wanted, call_void(code::member(block, "stage"), arguments)));
    });
    writer_.write(code::sequence(stores));
    return 0;
  }

  Expr define_rows() {
    const Expr row = code::variable(code::kInt, "row");
    const Expr vector = code::variable(code::kInt, "vector");
    writer_.open_lambda(named("rows"), {row, vector});
    const Index own = writer_.algebra().clamp(writer_.local(row, kTileSize), node_.shape[1]);
    writer_.write(code::return_value(row_vector(own, writer_.local(vector, vectors()))));
    writer_.close();
    return named("rows");
  }

  const GroupInProgram& source_;
  const ir::Program& program_;
  std::span<const Value> matmuls_;
  const ir::Node& node_;
  GemvProblem problem_;
  GemvTiling tiling_;
  int threads_;
  TileKernel kernel_;
  KernelWriter& writer_ = kernel_.writer();
  ElementWriter& elements_ = kernel_.elements();
};

}  // namespace

Kernel generate_mma_gemv(const GroupInProgram& source, const Target& target) {
  const std::vector<Value>& anchors = source.group.anchors;
  const ir::Node& node = source.program[anchors[0]];
  GemvProblem problem = gemv_problem_of(source.program, node);
  problem.matrices =
      static_cast<int>(std::ranges::count(anchors, node.op, [&](Value each) { return source.program[each].op; }));
  problem.has_norm = problem.matrices < std::ssize(anchors);
  const std::string subject = fmt::format("gemv {} {} bits {}x{}x{}x{}{}{}", name_of(node.type), problem.bits,
                                          problem.batches, problem.rows, problem.columns, problem.length,
                                          problem.matrices > 1 ? " gated" : "", problem.has_norm ? " normed" : "");
  return GemvWriter{source, target, problem, choose(target, subject, rank_gemv_tilings(target, problem))}.write();
}

}  // namespace reprise::compiler
