#include "compiler/codegen/tile_kernel.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

using ir::Value;

namespace {

/// Attention has no TF32 kernel.
Mma mma_of(const ir::Node& node, Target target) {
  target.allows_tf32 = target.allows_tf32 && node.op == ir::Op::contract;
  return mma_for(target, node.type);
}

}  // namespace

std::string device_type_of(const Mma& mma) { return fmt::format("{}<{}>", mma.device_type, stored_name(mma.operand)); }

TileKernel::TileKernel(const GroupInProgram& source, const Target& target, std::int64_t rows, std::int64_t columns,
                       int waves)
    : program_{source.program},
      anchor_{source.group.anchors[0]},
      node_{program_[anchor_]},
      mma_{mma_of(node_, target)},
      elements_{source, writer_},
      sizes_{elements_.sizes()},
      shape_{elements_.shape(anchor_)},
      rows_{rows},
      columns_{columns},
      threads_{waves * target.wave_size} {
  const Size across = sizes_.ceil_div(shape_[2], columns);
  const Size down = sizes_.ceil_div(shape_[1], rows);
  blocks_ = shape_[0] * down * across;
  // Blocks that run together share the larger operand, which is what must come from memory.
  const bool is_tall = sizes_.typical(shape_[1]) > sizes_.typical(shape_[2]);
  const auto [rest, near] = writer_.algebra().divide(writer_.variable("blockIdx.x", blocks_), is_tall ? across : down);
  const auto [batch, far] = writer_.algebra().divide(rest, is_tall ? down : across);
  batch_ = batch;
  first_row_ = (is_tall ? far : near) * rows;
  first_column_ = (is_tall ? near : far) * columns;
}

void TileKernel::declare_block(std::string type, const Size& count, std::int64_t dynamic_bytes) {
  block_ = std::move(type);
  dynamic_bytes_ = dynamic_bytes;
  writer_.write(fmt::format("using Block = {};", block_));
  if (dynamic_bytes > 0) writer_.write(fmt::format("static_assert(sizeof(Block::Shared) <= {});", dynamic_bytes));
  writer_.write(fmt::format("Block block{{rp::{}shared<Block::Shared>(), {}}};", dynamic_bytes > 0 ? "dynamic_" : "",
                            writer_.extent(count)));
}

bool TileKernel::define_loader(std::string_view name, std::size_t i, const Index& first, const Size& rows,
                               const Size& reach) {
  const Value operand = node_.operands[i];
  const Sizes& shape = elements_.shape(operand);
  IndexAlgebra& algebra = writer_.algebra();
  writer_.open(fmt::format("const auto {} = [&](int tile, int row, int step, int chunk) RP_INLINE {{", name), "};");
  Index row = first + writer_.variable("tile", rows / kTileSize) * kTileSize;
  row = algebra.clamp(row + writer_.variable("row", kTileSize), shape[1]);
  Index k = writer_.variable("step", sizes_.ceil_div(reach, step())) * step();
  k = k + writer_.variable("chunk", step() / kVectorLength) * kVectorLength + writer_.lane(kVectorLength);
  const Elements run = elements_.get_or_zero(operand, (batch_ * shape[1] + row) * shape[2], k, shape[2]);
  writer_.write(leaves_runs_unread_ && !run.unread.empty()
                    ? fmt::format("return rp::Unread<{}>{{{}}};", stored_name(node_.type), run.unread)
                    : fmt::format("return {};", elements_.pack(run, node_.type, kVectorLength)));
  writer_.close();
  return !run.unread.empty();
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
  // No load can pass a store, so those of several passes come first.
  const std::int64_t most = threads_ == 1 ? 1 : 4;
  std::int64_t together = std::min(passes, most);
  while (passes % together != 0) --together;
  Index first = thread_;
  if (passes > together) {
    writer_.open(fmt::format("RP_IN_TURN (round, {}) {{", passes / together), "}");
    first = first + writer_.variable("round", passes / together) * (together * threads_);
    writer_.open();
  }
  for (std::int64_t pass = 0; pass < together; ++pass) store(first + pass * threads_, lanes);
  Kernel kernel = elements_.finish(std::move(kind), threads_, blocks_);
  kernel.launch.uses_matrix_unit = mma_.uses_matrix_cores();
  kernel.launch.kernel.shared_bytes = static_cast<int>(dynamic_bytes_);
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
