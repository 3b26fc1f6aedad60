#include "compiler/codegen/tile_kernel.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

using ir::Value;

Expr device_type_of(const Mma& mma) { return code::device_name(mma.device_type, {code::stored(mma.operand)}); }

std::optional<Expr> deferred_load(const Elements& loaded, ElementType type, const Guard& has_row) {
  if (!loaded.source && !loaded.filled) return std::nullopt;
  const VectorSource& load = loaded.source ? *loaded.source : loaded.filled->load;
  const Expr wanted = has_row ? code::both(load.wanted, *has_row) : load.wanted;
  if (!loaded.source) return code::braces({load.address, wanted, loaded.filled->fill}, code::device_name("FilledLoad"));
  return code::braces({load.address, wanted}, code::device_name("DeferredLoad", {code::stored(type)}));
}

TileKernel::TileKernel(const GroupInProgram& source, const Target& target, const Mma& mma, std::int64_t rows,
                       std::int64_t columns, int waves, bool last_rows_first, int cluster)
    : program_{source.program},
      anchor_{source.group.anchors[0]},
      node_{program_[anchor_]},
      mma_{mma},
      elements_{source, writer_},
      shape_{elements_.shape(anchor_)},
      rows_{rows},
      columns_{columns},
      threads_{waves * target.wave_size},
      family_{source.group.kind},
      cluster_{cluster} {
  const Size across = ceil_div(shape_[2], columns);
  const Size down = ceil_div(shape_[1], rows);
  blocks_ = shape_[0] * down * across * cluster;
  const auto [tile, rank] = writer_.algebra().divide(writer_.local(code::block_index(), blocks_), cluster);
  if (cluster > 1) is_first_in_cluster_ = writer_.holds({rank, 1});
  if (last_rows_first) {
    const auto [rest, column] = writer_.algebra().divide(tile, across);
    const auto [rows_after, batch] = writer_.algebra().divide(rest, shape_[0]);
    batch_ = batch;
    first_row_ = writer_.variable(writer_.position(Index{down - 1} - rows_after), down) * rows;
    first_column_ = column * columns;
    return;
  }
  // Neighbouring blocks run at the same time, so they are ordered to share the larger operand through the cache.
  const bool is_tall = shape_[1].most() > shape_[2].most();
  const auto [rest, near] = writer_.algebra().divide(tile, is_tall ? across : down);
  const auto [batch, far] = writer_.algebra().divide(rest, is_tall ? down : across);
  batch_ = batch;
  first_row_ = (is_tall ? far : near) * rows;
  first_column_ = (is_tall ? near : far) * columns;
}

Expr TileKernel::declare_block(std::string_view device_template, const std::vector<code::Field>& config,
                               const Exprs& arguments, std::int64_t dynamic_bytes) {
  dynamic_bytes_ = dynamic_bytes;
  const Expr type = named("Block");
  const Stmt definition = code::sequence({code::configure(named("Config"), config),
                                          code::alias(type, code::device_name(device_template, {named("Config")}))});
  family_.tiling = definition.digest;
  writer_.write(definition);
  const Expr shared =
      code::device_name(dynamic_bytes > 0 ? "dynamic_shared" : "shared", {code::nested(type, "Shared")});
  Exprs all{code::call(code::kOpaque, shared)};
  all.insert(all.end(), arguments.begin(), arguments.end());
  writer_.write(code::construct(block_, type, all));
  return block_;
}

bool TileKernel::define_loader(const Expr& name, std::size_t i, const Index& first, const Size& rows,
                               const Size& reach) {
  const Value operand = node_.operands[i];
  const Sizes& shape = elements_.shape(operand);
  IndexAlgebra& algebra = writer_.algebra();
  const Expr tile = code::variable(code::kInt, "tile");
  const Expr row_in_tile = code::variable(code::kInt, "row");
  const Expr k_step = code::variable(code::kInt, "step");
  const Expr chunk = code::variable(code::kInt, "chunk");
  writer_.open_lambda(name, {tile, row_in_tile, k_step, chunk});
  const Index tile_start = first + writer_.local(tile, rows / kTileSize) * kTileSize;
  const Index given_row = tile_start + writer_.local(row_in_tile, kTileSize);
  const Index row = algebra.clamp(given_row, shape[1]);
  Index k = writer_.local(k_step, ceil_div(reach, step())) * step();
  const int lanes = mma_.vector();
  k = k + writer_.local(chunk, step() / lanes) * lanes + writer_.lane(lanes);
  const Elements loaded = elements_.get_or_zero(operand, (batch_ * shape[1] + row) * shape[2], k, shape[2]);
  // Asynchronous copies bypass the L1 cache. If rows past the edge repeated the last one, all those copies would
  // queue for the same few lines of the L2 cache.
  const bool is_guarded =
      defers_plain_loads_ && (loaded.source || loaded.filled) && !algebra.stays_below(given_row, shape[1]);
  const std::optional<Expr> deferred =
      deferred_load(loaded, program_[operand].type, is_guarded ? Guard{writer_.holds({given_row, shape[1]})} : Guard{});
  writer_.write(code::return_value(
      defers_plain_loads_ && deferred ? *deferred : elements_.pack(loaded, program_[operand].type, lanes)));
  writer_.close();
  return loaded.source || loaded.filled;
}

Kernel TileKernel::finish(std::string kind, const Stmt& main_loop) {
  // Shorter vectors spread a small tile's epilogue over more threads.
  const std::int64_t wanted =
      std::clamp<std::int64_t>(rows_ * columns_ / threads_, 2, bytes_of(mma_.operand) <= 2 || threads_ == 1 ? 8 : 4);
  const int lanes =
      static_cast<int>(std::gcd(shape_[2].content(), std::int64_t{1} << (std::bit_width<std::uint64_t>(wanted) - 1)));
  const std::int64_t vectors = rows_ * columns_ / lanes;
  const std::int64_t passes = ceil_div(vectors, threads_);
  writer_.open_after(main_loop);
  // Loads cannot be moved past a store, so those of several passes are issued before the first store.
  const std::int64_t most = threads_ == 1 ? 1 : 4;
  std::int64_t together = std::min(passes, most);
  while (passes % together != 0) --together;
  Index first = thread_;
  if (passes > together) {
    const Expr round = code::variable(code::kInt, "round");
    writer_.open_loop(code::Loop::rolled, round, {passes / together});
    first = first + writer_.local(round, passes / together) * (together * threads_);
    writer_.open();
  }
  for (std::int64_t pass = 0; pass < together; ++pass) store(first + pass * threads_, lanes);
  Kernel kernel = elements_.finish(std::move(kind), threads_, blocks_);
  kernel.launch.uses_matrix_unit = mma_.uses_matrix_cores();
  kernel.launch.kernel.shared_bytes = static_cast<int>(dynamic_bytes_);
  kernel.launch.kernel.cluster = cluster_;
  kernel.family = family_;
  return kernel;
}

/// Clamps `index` below `extent`, and makes `wanted` false where that changes it.
Index TileKernel::clamp_guarded(const Index& index, const Size& extent, Guard& wanted) {
  if (!writer_.algebra().stays_below(index, extent)) wanted = elements_.both(wanted, writer_.holds({index, extent}));
  return writer_.algebra().clamp(index, extent);
}

void TileKernel::store(const Index& vector, int lanes) {
  Guard wanted = is_first_in_cluster_;
  const auto [row, across] =
      writer_.algebra().divide(clamp_guarded(vector, rows_ * columns_ / lanes, wanted), columns_ / lanes);
  const auto read = [&, &at = row, &first = across](std::int64_t further) {
    const Expr acc =
        writer_.new_variable(code::array(code::stored(mma_.accumulator), lanes)).within(writer_.innermost());
    writer_.write(code::declare(acc));
    const Expr column = writer_.position(first * lanes + further);
    writer_.write(call_void(code::member(block_, "result"), {acc, writer_.position(at), column}));
    return acc[lanes > 1 ? code::lane(lanes) : 0];
  };
  const Index m = clamp_guarded(first_row_ + row, shape_[1], wanted);
  const Index first_vector = writer_.algebra().divide(first_column_, lanes).quotient;
  const Index n = clamp_guarded(first_vector + across, shape_[2] / lanes, wanted) * lanes + writer_.lane(lanes);
  provide_(n, read);
  elements_.store_root((batch_ * shape_[1] + m) * shape_[2] + n, lanes, wanted);
}

}  // namespace reprise::compiler
