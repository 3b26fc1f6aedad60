#include <algorithm>
#include <numeric>

#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/chain_tiling.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

std::vector<Stage> stages_of(const Group& group) {
  std::vector<Stage> stages;
  for (std::size_t i = 0; i < group.anchors.size(); i += 2) stages.push_back({group.anchors[i], group.anchors[i + 1]});
  return stages;
}

class ChainWriter {
 public:
  ChainWriter(const GroupInProgram& source, const Target& target)
      : program_{source.program},
        target_{target},
        elements_{source, writer_},
        stages_{stages_of(source.group)},
        batch_{sizes_.inner(source.group.inner)},
        chain_{measure(source.fusion)},
        unit_{chain_unit(target, chain_.type)},
        tiling_{choose_tiling()} {}

  Kernel write() && {
    const std::int64_t rows = tiling_.stages.back().rows;
    const Size length = length_of(stages_.size() - 1);
    const std::int64_t phases = length.is_fixed() ? std::min(chain_.stride, length.fixed()) : chain_.stride;
    const Size tiles = sizes_.ceil_div(length, chain_.stride * rows);
    const Size blocks = batch_ * tiles * phases;
    const auto [rest, phase] = algebra_.divide(writer_.variable("blockIdx.x", blocks), phases);
    const auto [sequence, tile] = algebra_.divide(rest, tiles);
    sequence_ = sequence;
    first_ = phase + tile * (chain_.stride * rows);

    for (std::size_t i = 0; i < stages_.size(); ++i) {
      while (columns_.size() < stages_.size() && tiling_.stages[columns_.size()].loads_at == i)
        prepare(columns_.size());
      if (i == 0) writer_.await_previous();
      writer_.open();
      define_operand(i);
      define_finish(i);
      writer_.write(fmt::format("stage{0}.run(a{0}, b{0}, finish{0});", i));
      if (i + 1 == stages_.size()) break;
      writer_.open("__syncthreads();");
      elements_.hold(stages_[i].result, buffer(i), [this, i](const Index& index) { return locate(i, index); });
    }
    Kernel kernel = elements_.finish("chain", tiling_.waves * target_.wave_size, blocks);
    kernel.launch.kernel.shared_bytes = static_cast<int>(tiling_.shared_bytes);
    kernel.launch.uses_matrix_unit = product_unit(target_, chain_.type) != Unit::fma;
    kernel.family = fmt::format("chain {} {}", tiling_.waves, name_of(chain_.type));
    return kernel;
  }

 private:
  /// A row of a stage. One outside the sequence is computed as a copy of one inside, and no row that matters reads it.
  struct Row {
    Index slot;
    Index index;
    Guard is_wanted;
  };

  Size length_of(std::size_t i) const { return elements_.shape(stages_[i].result)[1] / batch_; }
  Value operand(std::size_t i, std::size_t which) const { return program_[stages_[i].product].operands[which]; }
  std::int64_t steps_of(std::size_t i) const { return ceil_div(chain_.stages[i].depth, unit_.step); }
  /// The place in the sequence of a stage's first row.
  Index origin_of(std::size_t i) const { return first_ + chain_.stages[i].low * chain_.stride; }
  std::string buffer(std::size_t i) const {
    return fmt::format("rp::on_chip<{}>({})", stored_name(chain_.stages[i].result_type), tiling_.stages[i].offset);
  }

  ChainSizes measure(const Fusion& fusion) const {
    const StageReader reader{program_, fusion, sizes_, stages_};
    ChainSizes chain{program_[stages_[0].product].type, sizes_.typical(batch_),
                     sizes_.typical(length_of(stages_.size() - 1))};
    std::vector<Link> links;
    for (std::size_t to = 0; to < stages_.size(); ++to) {
      const Value result = stages_[to].result;
      chain.stages.push_back(
          {program_[result].type, elements_.shape(result)[2].fixed(), reader.depth(to), reader.operand_cost(to)});
      for (std::size_t from = 0; from < to; ++from) {
        if (!reader.reads(to, from)) continue;
        // The fusion has found it for plain numbers.
        const std::optional<Link> link = reader.link(to, from, batch_);
        if (!link) throw NotGeneral{};
        links.push_back(*link);
      }
    }
    chain.connect(links, 0);
    return chain;
  }

  ChainTiling choose_tiling() const {
    const std::vector<ChainTiling> ranked = rank_chain_tilings(target_, chain_);
    if (ranked.empty()) throw NotGeneral{};
    const StageSizes& first = chain_.stages[0];
    return choose(
        target_,
        fmt::format("chain of {} {} {}x{}x{}x{} halo {}x{}", stages_.size(), name_of(chain_.type), chain_.batch,
                    chain_.length, first.columns, first.depth, first.high - first.low, chain_.stride),
        ranked);
  }

  Index run_of(std::size_t i) {
    return writer_.variable("chunk", steps_of(i) * unit_.step / unit_.run) * unit_.run + writer_.lane(unit_.run);
  }

  void close_loader(Value value, const Index& row, const Index& run) {
    const Size& depth = elements_.shape(value)[2];
    const Elements elements = elements_.get_or_zero(value, row * depth, run, depth);
    writer_.write(fmt::format("return {};", elements_.pack(elements, chain_.type, unit_.run)));
    writer_.close();
  }

  /// What a stage's epilogue loads for each column lands in this scope too.
  void prepare(std::size_t i) {
    const std::int64_t columns = chain_.stages[i].columns;
    const std::int64_t tiles = ceil_div(columns, kTileSize);
    writer_.write(fmt::format("rp::ChainStage<{}, {}, {}, {}, {}, {}> stage{};",
                              unit_type(product_unit(target_, chain_.type), chain_.type), tiling_.waves,
                              ceil_div(tiling_.stages[i].rows, kTileSize), tiles, steps_of(i),
                              tiling_.stages[i].holds_weights, i));
    writer_.open(fmt::format("const auto b{} = [&](int column, int chunk) RP_INLINE {{", i), "};");
    const Index column = algebra_.clamp(writer_.variable("column", tiles * kTileSize), columns);
    close_loader(operand(i, 1), column, run_of(i));
    writer_.write(fmt::format("stage{0}.preload(b{0});", i));
    columns_.push_back(
        writer_.variable(fmt::format("stage{}.first_column() / {}", i, unit_.lanes), tiles * kTileSize / unit_.lanes) *
        unit_.lanes);
  }

  Row row_of(std::size_t i) {
    const std::int64_t rows = tiling_.stages[i].rows;
    // The template's waves each take equally many tiles.
    const Index asked = writer_.variable("row", round_up(rows, kTileSize) + 2 * kTileSize * tiling_.waves);
    Row row{.slot = algebra_.clamp(asked, rows), .is_wanted = writer_.holds({asked, rows})};
    const Index place = origin_of(i) + row.slot * chain_.stride;
    const auto confined = algebra_.confine(place, length_of(i));
    row.index = sequence_ * length_of(i) + (confined ? confined->index : 0);
    if (i + 1 == stages_.size() && confined && confined->condition)
      row.is_wanted = elements_.both(row.is_wanted, writer_.holds(*confined->condition));
    return row;
  }

  void define_operand(std::size_t i) {
    writer_.open(fmt::format("const auto a{} = [&](int row, int chunk) RP_INLINE {{", i), "};");
    const Index row = row_of(i).index;
    close_loader(operand(i, 0), row, run_of(i));
  }

  void define_finish(std::size_t i) {
    const StageSizes& stage = chain_.stages[i];
    const int lanes = static_cast<int>(std::gcd<std::int64_t>(stage.columns, unit_.lanes));
    writer_.open(
        fmt::format("const auto finish{} = [&](int row, const float (&sums)[{}]) RP_INLINE {{", i, unit_.lanes), "};");
    const Row row = row_of(i);
    for (int piece = 0; piece < unit_.lanes; piece += lanes) {
      const Index run = algebra_.divide(columns_[i] + piece, lanes).quotient;
      const std::int64_t runs = stage.columns / lanes;
      const Guard wanted =
          algebra_.stays_below(run, runs) ? row.is_wanted : elements_.both(row.is_wanted, writer_.holds({run, runs}));
      const Index column = algebra_.clamp(run, runs) * lanes + writer_.lane(lanes);
      const Index index = row.index * stage.columns + column;
      writer_.open();
      elements_.provide(stages_[i].product,
                        {fmt::format("sums[{} + {}]", piece, lanes > 1 ? "l" : "0"), writer_.innermost(), lanes});
      if (i + 1 == stages_.size()) {
        elements_.store_root(index, lanes, wanted);
      } else {
        keep(i, elements_.get(stages_[i].result, index), row.slot * tiling_.stages[i].pitch + column, lanes, wanted);
      }
      writer_.close();
    }
    writer_.close();
  }

  void keep(std::size_t i, const Elements& elements, const Index& at, int lanes, const Guard& wanted) {
    const ElementType type = chain_.stages[i].result_type;
    const std::string condition = wanted ? fmt::format("if ({}) ", wanted->text) : "";
    const std::string first = writer_.position(at - writer_.lane(lanes)).text;
    writer_.write(lanes > 1 ? fmt::format("{}rp::store({} + ({}), {});", condition, buffer(i), first,
                                          elements_.pack(elements, type, lanes))
                            : fmt::format("{}{}[{}] = rp::narrow<{}>({});", condition, buffer(i), first,
                                          stored_name(type), elements.text));
  }

  /// Where an element of a stage's result lies in its buffer. For a row that is not there, anywhere in the buffer.
  Index locate(std::size_t i, const Index& index) {
    const auto [row, column] = algebra_.divide(index, chain_.stages[i].columns);
    const std::int64_t rows = tiling_.stages[i].rows;
    Expression slot = writer_.position(row - sequence_ * length_of(i) - origin_of(i));
    slot.text = fmt::format("rp::confined<Index>(rp::quotient<Index>({}, {}), {})", slot.text, chain_.stride, rows);
    return writer_.variable(slot, rows) * tiling_.stages[i].pitch + column;
  }

  const ir::Program& program_;
  const Target& target_;
  KernelWriter writer_;
  IndexAlgebra& algebra_ = writer_.algebra();
  ElementWriter elements_;
  KernelSizes& sizes_ = elements_.sizes();
  std::vector<Stage> stages_;
  Size batch_;
  ChainSizes chain_;
  ChainUnit unit_;
  ChainTiling tiling_;
  Index sequence_;
  Index first_;                 ///< The place in the sequence of the block's first row.
  std::vector<Index> columns_;  ///< A thread's first, in each stage that has been prepared.
};

}  // namespace

Kernel generate_chain(const GroupInProgram& source, const Target& target) {
  return ChainWriter{source, target}.write();
}

}  // namespace reprise::compiler
