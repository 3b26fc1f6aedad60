// Contraction and attention kernels: the templates of src/kernels, with generated loaders and a generated epilogue.
#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/codegen/elements.hpp"
#include "compiler/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;

class TileKernel {
 public:
  /// Each block gives `rows` x `columns` of the anchor's result.
  TileKernel(const GroupInProgram& source, const Target& target, std::int64_t rows, std::int64_t columns, int waves)
      : program_{source.program},
        target_{target},
        anchor_{source.group.anchors[0]},
        node_{program_[anchor_]},
        elements_{source, writer_},
        sizes_{elements_.sizes()},
        shape_{elements_.shape(anchor_)},
        rows_{rows},
        columns_{columns},
        threads_{waves * target.wave_size} {
    const Size across = sizes_.ceil_div(shape_[2], columns);
    const Size down = sizes_.ceil_div(shape_[1], rows);
    blocks_ = shape_[0] * down * across;
    // Blocks that run together share weights, which are what must come from memory.
    const auto [rest, row] = writer_.algebra().divide(writer_.variable("blockIdx.x", blocks_), down);
    const auto [batch, column] = writer_.algebra().divide(rest, across);
    batch_ = batch;
    first_row_ = row * rows;
    first_column_ = column * columns;
  }

  KernelWriter& writer() { return writer_; }
  const Index& first_row() const { return first_row_; }
  const Index& first_column() const { return first_column_; }
  std::int64_t step() const { return unit_step(target_, node_.type); }

  void declare(std::string_view block, std::string_view arguments, const Size& count) {
    block_ =
        fmt::format("rp::{}<rp::{}<{}>, {}>", block, uses_matrix_unit(target_, node_.type) ? "MatrixUnit" : "FmaUnit",
                    stored_name(node_.type), arguments);
    writer_.write(fmt::format("using Block = {};", block_));
    writer_.write(fmt::format("Block block{{rp::shared<Block::Shared>(), {}}};", writer_.extent(count)));
  }

  /// The loader for `rows` rows of operand `i` from `first` on, which is asked for k below `reach`.
  void define_loader(std::string_view name, std::size_t i, const Index& first, const Size& rows, const Size& reach) {
    const Value operand = node_.operands[i];
    const Sizes& shape = elements_.shape(operand);
    IndexAlgebra& algebra = writer_.algebra();
    writer_.open(fmt::format("const auto {} = [&](int tile, int row, int step, int chunk) RP_INLINE {{", name), "};");
    Index row = first + writer_.variable("tile", rows / kTileSize) * kTileSize;
    row = algebra.clamp(row + writer_.variable("row", kTileSize), shape[1]);
    Index k = writer_.variable("step", sizes_.ceil_div(reach, step())) * step();
    k = k + writer_.variable("chunk", step() / kRunLength) * kRunLength + writer_.lane(kRunLength);
    const Elements run = elements_.get_or_zero(operand, (batch_ * shape[1] + row) * shape[2], k, shape[2]);
    writer_.write(fmt::format("return {};", elements_.pack(run, node_.type, kRunLength)));
    writer_.close();
  }

  void define_logits(const Size& reach) {
    const Value logits = node_.operands[3];
    const Sizes& shape = elements_.shape(logits);
    writer_.open("const auto logits = [&](int row, int run, float (&scores)[8]) RP_INLINE {", "};");
    elements_.provide(scores_under(logits), {"scores[l]", writer_.innermost(), kRunLength});
    const Index row = writer_.algebra().clamp(first_row_ + writer_.variable("row", kTileSize), shape[1]);
    const Index key = writer_.variable("run", reach / kRunLength) * kRunLength + writer_.lane(kRunLength);
    const Index index = (batch_ * shape[1] + row) * shape[2] + writer_.algebra().clamp(key, shape[2]);
    writer_.write(fmt::format("RP_EACH (l, {}) scores[l] = {};", kRunLength, elements_.get(logits, index).text));
    writer_.close();
  }

  /// `call` fills the block's shared memory. What the epilogue loads is asked for before that, where it can be.
  Kernel finish(std::string kind, std::string call) {
    // Narrower lanes spread a small tile's epilogue over more threads.
    const std::int64_t wanted =
        std::clamp<std::int64_t>(rows_ * columns_ / threads_, 2, is_half(node_.type) || threads_ == 1 ? 8 : 4);
    const int lanes =
        static_cast<int>(std::gcd(shape_[2].content(), std::int64_t{1} << (std::bit_width<std::uint64_t>(wanted) - 1)));
    const std::int64_t runs = rows_ * columns_ / lanes;
    const std::int64_t passes = ceil_div(runs, threads_);
    writer_.open(std::move(call));
    if (passes <= 2) {
      for (std::int64_t pass = 0; pass < passes; ++pass) store(thread_ + pass * threads_, lanes);
    } else {
      writer_.open(fmt::format("for (int run = threadIdx.x; run < {}; run += {}) {{", runs, threads_), "}");
      store(writer_.variable("run", runs), lanes);
    }
    Kernel kernel = elements_.finish(std::move(kind), threads_, blocks_);
    kernel.launch.uses_matrix_unit = uses_matrix_unit(target_, node_.type);
    kernel.family = block_;
    return kernel;
  }

 private:
  Value scores_under(Value logits) const {
    std::set<Value> pending{logits};
    while (!pending.empty()) {
      const ir::Node& node = program_[*pending.rbegin()];
      const Value value = pending.extract(std::prev(pending.end())).value();
      if (node.op == ir::Op::scores) return value;
      if (node.op == ir::Op::map || node.op == ir::Op::view) pending.insert(node.operands.begin(), node.operands.end());
    }
    fail(ErrorCode::internal, "the logits of an attention have no scores");
  }

  /// `index`, held below `extent`; `wanted` is narrowed to where it already was.
  Index held_below(const Index& index, const Size& extent, Guard& wanted) {
    if (!writer_.algebra().stays_below(index, extent)) wanted = elements_.both(wanted, writer_.holds({index, extent}));
    return writer_.algebra().clamp(index, extent);
  }

  void store(const Index& run, int lanes) {
    Guard wanted;
    const auto [row, across] =
        writer_.algebra().divide(held_below(run, rows_ * columns_ / lanes, wanted), columns_ / lanes);
    const std::string sums = writer_.new_name();
    writer_.write(fmt::format("float {}[{}];", sums, lanes));
    writer_.write(fmt::format("block.result({}, {}, {});", sums, writer_.position(row).text,
                              writer_.position(across * lanes).text));
    elements_.provide(anchor_, {sums + (lanes > 1 ? "[l]" : "[0]"), writer_.innermost(), lanes});
    const Index m = held_below(first_row_ + row, shape_[1], wanted);
    const Index first_run = writer_.algebra().divide(first_column_, lanes).quotient;
    const Index n = held_below(first_run + across, shape_[2] / lanes, wanted) * lanes + writer_.lane(lanes);
    elements_.store_root((batch_ * shape_[1] + m) * shape_[2] + n, lanes, wanted);
  }

  const ir::Program& program_;
  const Target& target_;
  Value anchor_;
  const ir::Node& node_;
  KernelWriter writer_;
  ElementWriter elements_;
  KernelSizes& sizes_;
  const Sizes& shape_;
  std::int64_t rows_;
  std::int64_t columns_;
  int threads_;
  Index thread_ = writer_.variable("threadIdx.x", threads_);
  Size blocks_ = 1;
  std::string block_;  ///< The template that a block runs.
  Index batch_;
  Index first_row_;
  Index first_column_;
};

/// Whether `value` can be computed before the kernel before has ended. A gather may have a fault to write.
bool is_made_of_weights(const GroupInProgram& source, Value value) {
  for (std::set<Value> pending{value}; !pending.empty();) {
    const Value next = pending.extract(std::prev(pending.end())).value();
    const ir::Node& node = source.program[next];
    if (source.fusion.placement[next] == Placement::folded) continue;
    if (source.fusion.placement[next] != Placement::inlined || node.op == ir::Op::gather) return false;
    pending.insert(node.operands.begin(), node.operands.end());
  }
  return true;
}

}  // namespace

Kernel generate_contraction(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  KernelSizes fixed;
  KernelSizes& sizes = source.sizes != nullptr ? *source.sizes : fixed;
  const Size k = sizes.of(source.program[node.operands[0]]).shape[2];
  const auto typical = [&](std::size_t axis) { return sizes.typical(sizes.of(node).shape[axis]); };
  const ContractionTiling tiling =
      tile_contraction(target, {node.type, typical(0), typical(1), typical(2), sizes.typical(k)});
  TileKernel kernel{source, target, tiling.rows(), tiling.columns(), tiling.waves()};
  kernel.declare("Contraction",
                 fmt::format("{}, {}, {}, {}, {}, {}", tiling.tiles_m, tiling.tiles_n, tiling.waves_m, tiling.waves_n,
                             tiling.waves_k, tiling.depth),
                 sizes.ceil_div(k, kernel.step()));
  const bool has_weights = is_made_of_weights(source, node.operands[1]);
  if (!has_weights) kernel.writer().await_previous();
  kernel.define_loader("b", 1, kernel.first_column(), tiling.columns(), k);
  kernel.writer().write("block.preload(b);");
  if (has_weights) kernel.writer().await_previous();
  kernel.define_loader("a", 0, kernel.first_row(), tiling.rows(), k);
  return kernel.finish("contraction", "block.multiply(a, b);");
}

Kernel generate_attention(const GroupInProgram& source, const Target& target) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  KernelSizes fixed;
  KernelSizes& sizes = source.sizes != nullptr ? *source.sizes : fixed;
  const Sizes& keys = sizes.of(source.program[node.operands[1]]).shape;
  const std::int64_t width = sizes.of(node).shape[2].fixed();
  // Keys that vary mostly grow, and each turn over them waits for memory.
  const AttentionTiling tiling = tile_attention(target, keys[1].is_fixed() ? keys[1].fixed() : kMaxElements, width);
  const std::int64_t columns = round_up(width, kTileSize);
  const Size reach = sizes.ceil_div(keys[1], tiling.keys) * tiling.keys;
  TileKernel kernel{source, target, kTileSize, columns, tiling.waves};
  kernel.declare("Attention",
                 fmt::format("{}, {}, {}, {}, {}", tiling.waves, tiling.keys, ceil_div(keys[2].fixed(), kernel.step()),
                             columns / kTileSize, node.zero_empty_rows),
                 keys[1]);
  kernel.writer().await_previous();
  kernel.define_loader("q", 0, kernel.first_row(), kTileSize, keys[2]);
  kernel.define_loader("k", 1, 0, reach, keys[2]);
  kernel.define_loader("v", 2, 0, columns, reach);
  kernel.define_logits(reach);
  return kernel.finish("attention", "block.attend(q, k, v, logits);");
}

}  // namespace reprise::compiler
