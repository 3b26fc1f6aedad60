#include "compiler/codegen/tile_kernel.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/tiling.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

using ir::Value;

TileKernel::TileKernel(const GroupInProgram& source, const Target& target, std::int64_t rows, std::int64_t columns,
                       int waves)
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

std::int64_t TileKernel::step() const { return unit_step(target_, node_.type); }

void TileKernel::declare(std::string_view name, std::string_view arguments, const Size& count) {
  block_ = fmt::format("rp::{}<rp::{}<{}>, {}>", name, uses_matrix_unit(target_, node_.type) ? "MatrixUnit" : "FmaUnit",
                       stored_name(node_.type), arguments);
  writer_.write(fmt::format("using Block = {};", block_));
  writer_.write(fmt::format("Block block{{rp::shared<Block::Shared>(), {}}};", writer_.extent(count)));
}

void TileKernel::define_loader(std::string_view name, std::size_t i, const Index& first, const Size& rows,
                               const Size& reach) {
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

Kernel TileKernel::finish(std::string kind, std::string call) {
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

/// `index`, held below `extent`; `wanted` is narrowed to where it already was.
Index TileKernel::held_below(const Index& index, const Size& extent, Guard& wanted) {
  if (!writer_.algebra().stays_below(index, extent)) wanted = elements_.both(wanted, writer_.holds({index, extent}));
  return writer_.algebra().clamp(index, extent);
}

void TileKernel::store(const Index& run, int lanes) {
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

}  // namespace reprise::compiler
