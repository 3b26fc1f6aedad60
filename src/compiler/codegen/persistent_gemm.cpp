// Generates the loaders and the epilogue around src/kernels/gemm/persistent.hpp.
#include "compiler/codegen/persistent_gemm.hpp"

#include <algorithm>
#include <numeric>

#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/passes/weights.hpp"
#include "core/element_type.hpp"

namespace reprise::compiler {
namespace {

/// The registers that a consumer must have to spare, to keep its epilogue's first loads through the main loop.
constexpr int kEarlyLoadRegisters = 64;

/// What the slower of the two loaders does.
enum class Loads { plain, filled, computed };

class PersistentWriter {
 public:
  PersistentWriter(const GroupInProgram& source, const Target& target, Windows windows, const PersistentTiling& tiling)
      : program_{source.program},
        anchor_{source.group.anchors[0]},
        root_{program_[source.group.root]},
        target_{target},
        windows_{std::move(windows)},
        tiling_{tiling},
        mma_{mma_for(target, program_[node_.operands[0]].type)},
        elements_{source, writer_},
        most_blocks_{target.compute_units} {}

  Kernel write(Loads loads, bool has_weights) && {
    const Expr first = writer_.position(block_index_.quotient);
    const Stmt definition =
        code::sequence({code::configure(named("Config"), config(loads)),
                        code::alias(named("Block"), code::device_name("PersistentGemm", {named("Config")}))});
    writer_.write(definition);
    const Expr shared = code::device_name("dynamic_shared", {code::nested(named("Block"), "Shared")});
    writer_.write(
        code::construct(block_, named("Block"), {code::call(code::kOpaque, shared), writer_.extent(own_slabs_)}));
    define_producer(has_weights);
    define_consumer();
    writer_.write(call_void(code::member(block_, "run", {code::kIndex}),
                            {first, writer_.extent(tiles_), named("produce"), named("consume")}));
    Kernel kernel = elements_.finish("contraction", tiling_.threads(), blocks_);
    kernel.launch.kernel.cluster = tiling_.split_k;
    kernel.launch.uses_matrix_unit = true;
    // With an early start, two blocks that fit one compute unit often get it, while another unit stays idle.
    kernel.launch.kernel.shared_bytes = std::max(tiling_.layout(mma_).bytes(), target_.shared_bytes / 2 + 1);
    kernel.launch.kernel.resident = 1;
    kernel.family = Family{Group::Kind::contraction, definition.digest};
    return kernel;
  }

  /// The configuration comes before the loaders, and depends on them. So a first writer only tries them.
  Loads probe() && {
    define_producer(false);
    return loads_;
  }

 private:
  /// Where a tile begins.
  struct Corner {
    Index image;
    Index y;
    Index x;
    Index column;
  };

  std::vector<code::Field> config(Loads loads) const {
    const Taps& taps = windows_.taps;
    const int pitch = tiling_.slab_width();
    const bool is_planar = tiling_.is_planar();
    return {{"Element", code::stored(mma_.operand)},
            {"Accumulator", code::stored(mma_.accumulator)},
            {"kSplits", mma_.is_split()},
            {"kIsPlain", loads == Loads::plain},
            {"kWarpgroups", tiling_.warpgroups},
            {"kParts", tiling_.parts},
            {"kColumns", tiling_.columns},
            {"kSplitK", tiling_.split_k},
            {"kLanes", held_},
            {"kRowBytes", tiling_.row_bytes},
            {"kPieceBytes", piece_bytes()},
            {"kStages", tiling_.stages},
            {"kBatch", tiling_.load_batch(loads == Loads::computed)},
            {"kSlabRows", pitch * tiling_.slab_height()},
            {"kSetPitch", is_planar ? pitch : 8},
            {"kPartPitch", is_planar ? 8 * pitch : 64},
            {"kWarpgroupPitch", is_planar ? 8 : 64 * tiling_.parts},
            {"kTaps", taps.count()},
            {"kStageTaps", tiling_.stage_taps},
            {"kTapsAcross", taps.across},
            {"kTapPitchAcross", taps.dilation_across},
            {"kTapPitchDown", taps.dilation_down * pitch},
            {"kProducerRegisters", tiling_.producer_registers(mma_)},
            {"kConsumerRegisters", tiling_.consumer_registers(mma_)},
            {"kBlocks", tiles_.most() > most_blocks_ ? most_blocks_ : 0}};
  }

  static Expr parameter(std::string_view name) { return code::variable(code::kInt, name); }

  /// Opens a lambda that takes a tile's number. Tiles that run at the same time share operands through the cache.
  Corner open_tile(std::string_view name) {
    const Expr tile = code::variable(code::kIndex, "tile");
    writer_.open_lambda(named(name), {tile});
    const Index number = writer_.local(tile, tiles_);
    const Size places = tiles_ / tiles_along_n_;
    const bool is_tall = shape_[1].most() > shape_[2].most() || shape_[0] != 1;
    const auto [far, near] = algebra_.divide(number, is_tall ? tiles_along_n_ : places);
    const auto [rest, x] = algebra_.divide(is_tall ? far : near, tiles_across_);
    const auto [image, y] = algebra_.divide(rest, tiles_down_);
    return {image, y * tiling_.tile_height(), x * tiling_.tile_width(), (is_tall ? near : far) * tiling_.columns};
  }

  void close_to(std::size_t scope) {
    while (writer_.innermost() > scope) writer_.close();
  }

  Index through(const std::vector<ir::Dimension>& dimensions, const Index& index) {
    ir::Node view{.op = ir::Op::view};
    for (const auto& [extent, stride] : dimensions) {
      view.shape.push_back(extent);
      view.strides.push_back(stride);
    }
    return algebra_.through(view, index);
  }

  /// `index` where it is below `extent`. Elsewhere `wanted` becomes false.
  Index confined(const Index& index, const Size& extent, Guard& wanted) {
    const IndexAlgebra::Confined inside = algebra_.confine(index, extent).value();
    if (inside.condition) wanted = elements_.both(wanted, writer_.holds(*inside.condition));
    return inside.index;
  }

  Index pixel(const Corner& corner, const Index& y, const Index& x, const Index& plane) {
    return through(windows_.images, corner.image) + y * windows_.down.stride + x * windows_.across.stride +
           through(windows_.planes, plane) + windows_.offset;
  }

  Index weights(const Corner& corner, const Index& column, const Index& plane, const Index& tap) {
    const Index batch = algebra_.divide(corner.image, windows_.image_count() / shape_[0]).quotient;
    return (batch * shape_[2] + column) * elements_.shape(node_.operands[1])[2] +
           (plane * windows_.taps.count() + tap) * windows_.channels;
  }

  Index loader_row(int rows, int row_bytes) {
    const int in_pass = 128 * 16 / row_bytes;
    return writer_.local(parameter("pass"), ceil_div(rows, in_pass)) * in_pass +
           writer_.local(parameter("row"), in_pass);
  }

  /// The plane of a loader's slab, and the channels of its vector.
  IndexAlgebra::Division loader_k(int piece_bytes, Guard& has_k) {
    const Index given = block_index_.remainder * own_slabs_ + writer_.local(parameter("slab"), own_slabs_);
    const auto [plane, slab] = algebra_.divide(confined(given, windows_.plane_count() * depth_, has_k), depth_);
    const Index piece = writer_.local(parameter("piece"), tiling_.row_bytes / piece_bytes);
    const Index chunk = piece * (piece_bytes / 16) + writer_.local(parameter("chunk"), piece_bytes / 16);
    return {plane, slab * slab_k_ + chunk * vector_ + writer_.lane(vector_)};
  }

  /// How much of a row of B lies together in memory, up to a slab's row.
  int piece_bytes() const {
    const std::optional<std::int64_t> step = packed_step(program_[under_views(program_, node_.operands[1])]);
    return step ? std::clamp(static_cast<int>(bytes_of(mma_.operand, *step)), 32, tiling_.row_bytes)
                : tiling_.row_bytes;
  }

  /// Channels past the last must be zero. Rows that are not `wanted` only give results that nobody stores.
  void close_loader(ir::Value value, const Index& first, const Index& channel, Guard has_k, const Guard& wanted) {
    const Expr zero = code::zero(code::wide(mma_.operand));
    const Index inside = confined(channel, windows_.channels, has_k);
    Elements loaded = elements_.get(value, first + inside, elements_.both(wanted, has_k));
    if (loaded.filled && has_k) loaded.filled->fill = code::select(*has_k, loaded.filled->fill, zero);
    if (const std::optional<Expr> deferred = deferred_load(loaded, mma_.operand, {})) {
      writer_.write(code::return_value(*deferred));
      loads_ = std::max(loads_, loaded.filled ? Loads::filled : Loads::plain);
    } else {
      loads_ = Loads::computed;
      if (has_k && !loaded.zero_if_unwanted) loaded = {code::select(*has_k, loaded.value, zero)};
      writer_.write(code::return_value(elements_.pack(loaded, mma_.operand, vector_)));
    }
    writer_.close();
  }

  void define_a(const Corner& corner) {
    writer_.open_lambda(named("a"), {parameter("pass"), parameter("row"), parameter("slab"), parameter("chunk")});
    const Index row = loader_row(tiling_.slab_width() * tiling_.slab_height(), tiling_.row_bytes);
    const auto [y, x] =
        tiling_.is_planar() ? algebra_.divide(row, tiling_.slab_width()) : IndexAlgebra::Division{0, row};
    Guard has_k;
    const auto [plane, channel] = loader_k(tiling_.row_bytes, has_k);
    Guard wanted;
    const Index down =
        confined(corner.y + y, windows_.down.extent + tiling_.slab_height() - tiling_.tile_height(), wanted);
    const Index across =
        confined(corner.x + x, windows_.across.extent + tiling_.slab_width() - tiling_.tile_width(), wanted);
    close_loader(windows_.source, pixel(corner, down, across, plane), channel, has_k, wanted);
  }

  void define_b(const Corner& corner) {
    writer_.open_lambda(named("b"), {parameter("pass"), parameter("row"), parameter("slab"), parameter("tap"),
                                     parameter("piece"), parameter("chunk")});
    Guard wanted;
    const Index column = confined(corner.column + loader_row(tiling_.columns, piece_bytes()), shape_[2], wanted);
    Guard has_k;
    const auto [plane, channel] = loader_k(piece_bytes(), has_k);
    const Index tap = writer_.local(parameter("tap"), windows_.taps.count());
    close_loader(node_.operands[1], weights(corner, column, plane, tap), channel, has_k, wanted);
  }

  void define_producer(bool has_weights) {
    const std::size_t outer = writer_.innermost();
    const Corner corner = open_tile("produce");
    if (!has_weights) writer_.await_previous();
    define_b(corner);
    if (has_weights) {
      writer_.write(call_void(code::member(block_, "preload"), {named("b")}));
      writer_.await_previous();
    }
    define_a(corner);
    writer_.write(call_void(code::member(block_, "load"), {named("a"), named("b")}));
    close_to(outer);
  }

  Index clamped(const Index& index, const Size& extent, Guard& wanted) {
    if (!algebra_.stays_below(index, extent)) wanted = elements_.both(wanted, writer_.holds({index, extent}));
    return algebra_.clamp(index, extent);
  }

  /// The pixel of a consumer's thread, as y and x.
  IndexAlgebra::Division own_pixel(const Corner& corner, const Index& thread, const Index& part, const Index& half,
                                   Guard& wanted) {
    const auto [wave, lane] = algebra_.divide(thread, 32);
    const auto [warpgroup, own_wave] = algebra_.divide(wave, 4);
    const Index set = part * 8 + own_wave * 2 + half;
    const Index row = algebra_.divide(lane, 4).quotient;
    const Index y = tiling_.is_planar() ? set : 0;
    const Index x = tiling_.is_planar() ? warpgroup * 8 + row : warpgroup * (64 * tiling_.parts) + set * 8 + row;
    const Index down = clamped(corner.y + y, windows_.down.extent, wanted);
    return {down, clamped(corner.x + x, windows_.across.extent, wanted)};
  }

  Index own_thread() { return writer_.local(code::thread_index(), 128 * tiling_.warpgroups); }

  /// One result by FMAs, in the order of K.
  void define_exact(const Corner& corner) {
    const Expr sum = code::variable(code::kFloat, "sum");
    writer_.open_lambda(named("term"),
                        {parameter("part"), parameter("half"), parameter("column"), parameter("k"), sum});
    Guard unused;
    const auto [y, x] = own_pixel(corner, own_thread(), writer_.local(parameter("part"), tiling_.parts),
                                  writer_.local(parameter("half"), 2), unused);
    const Index column = algebra_.clamp(corner.column + writer_.local(parameter("column"), own_columns_), shape_[2]);
    const Taps& taps = windows_.taps;
    const auto [rest, channel] = algebra_.divide(writer_.local(parameter("k"), terms()), windows_.channels);
    const auto [plane, tap] = algebra_.divide(rest, taps.count());
    const auto [down, across] = algebra_.divide(tap, taps.across);
    const Index at = pixel(corner, y + down * taps.dilation_down, x + across * taps.dilation_across, plane);
    const Expr a = elements_.get(windows_.source, at + channel).value;
    const Expr b = elements_.get(node_.operands[1], weights(corner, column, plane, tap) + channel).value;
    writer_.write(code::return_value(code::call(code::kFloat, "fma", {a, b, sum})));
    writer_.close();
  }

  Size terms() const { return windows_.plane_count() * windows_.taps.count() * windows_.channels; }

  struct Piece {
    int part;
    int half;
    int group;
    int first;
  };

  void store(const Corner& corner, const Index& thread, const Piece& piece) {
    const Expr acc =
        writer_.new_variable(code::array(code::stored(mma_.accumulator), lanes_)).within(writer_.innermost());
    writer_.write(code::declare(acc));
    writer_.write(call_void(code::member(block_, "result"), {acc, piece.part, piece.half, piece.group, piece.first}));
    elements_.provide(anchor_, acc[lanes_ > 1 ? code::lane(lanes_) : 0]);
    Guard wanted;
    const auto [y, x] = own_pixel(corner, thread, piece.part, piece.half, wanted);
    const Index column = corner.column + (algebra_.divide(thread, 4).remainder + 4 * piece.group) * held_ + piece.first;
    const Index vector = clamped(algebra_.divide(column, lanes_).quotient, shape_[2] / lanes_, wanted);
    const Index row = (corner.image * windows_.down.extent + y) * windows_.across.extent + x;
    elements_.store_root(row * shape_[2] + vector * lanes_ + writer_.lane(lanes_), lanes_, wanted);
  }

  void define_consumer() {
    const std::size_t outer = writer_.innermost();
    Corner corner = open_tile("consume");
    corner.column += block_index_.remainder * own_columns_;
    writer_.await_previous();
    Exprs arguments;
    if (mma_.is_split()) {
      define_exact(corner);
      arguments = {named("term"), writer_.extent(terms())};
    }
    const Stmt multiply = call_void(code::member(block_, "multiply"), arguments);
    std::vector<Piece> pieces;
    for (int group = 0; group < own_columns_ / (4 * held_); ++group) {
      for (int first = 0; first < held_; first += lanes_) {
        for (int set = 0; set < 2 * tiling_.parts; ++set) pieces.push_back({set / 2, set % 2, group, first});
      }
    }
    // Loads cannot be moved past a store, so a batch's are issued together: the first batch's before the main loop.
    const int spare = tiling_.consumer_registers(mma_) - tiling_.tile_registers(mma_);
    const std::size_t batch = spare >= 80 ? 8 : 4;
    const bool loads_early = spare >= kEarlyLoadRegisters;
    if (!loads_early) writer_.open_after(multiply);
    for (std::size_t first = 0; first < pieces.size(); first += batch) {
      const std::size_t scope = writer_.innermost();
      writer_.open();
      const Index thread = own_thread();
      first == 0 && loads_early ? writer_.open_after(multiply) : writer_.open();
      for (std::size_t i = first; i < std::min(first + batch, pieces.size()); ++i) store(corner, thread, pieces[i]);
      close_to(scope);
    }
    close_to(outer);
  }

  const ir::Program& program_;
  ir::Value anchor_;
  const ir::Node& node_ = program_[anchor_];
  const ir::Node& root_;
  const Sizes& shape_ = node_.shape;
  const Target& target_;
  Windows windows_;
  PersistentTiling tiling_;
  Mma mma_;
  KernelWriter writer_;
  IndexAlgebra& algebra_ = writer_.algebra();
  ElementWriter elements_;
  int most_blocks_;
  Expr block_ = named("block");
  Loads loads_ = Loads::plain;

  int vector_ = 16 / static_cast<int>(bytes_of(mma_.operand));
  int slab_k_ = tiling_.row_bytes / 16 * vector_;
  Size depth_ = ceil_div(windows_.channels, slab_k_);  ///< The slabs of one plane.
  Size tiles_down_ = ceil_div(windows_.down.extent, tiling_.tile_height());
  Size tiles_across_ = ceil_div(windows_.across.extent, tiling_.tile_width());
  Size tiles_along_n_ = ceil_div(shape_[2], tiling_.columns);
  Size tiles_ = windows_.image_count() * tiles_down_ * tiles_across_ * tiles_along_n_;
  Size blocks_ = ir::min(tiles_, most_blocks_) * tiling_.split_k;
  /// The block's first tile, and its split of K.
  IndexAlgebra::Division block_index_ = algebra_.divide(writer_.local(code::block_index(), blocks_), tiling_.split_k);
  Size own_slabs_ = ceil_div(windows_.plane_count() * depth_, tiling_.split_k);
  int own_columns_ = tiling_.columns / tiling_.split_k;
  int lanes_ = std::gcd(result_lanes(root_.type, shape_[2]), own_columns_ / 4);  ///< Of a store.
  int held_ = std::max(lanes_, 2);  ///< The consecutive columns of a thread.
};

}  // namespace

int result_lanes(ElementType type, const Size& columns) {
  return static_cast<int>(std::gcd<std::int64_t>(columns.content(), bytes_of(type) > 2 ? 4 : 8));
}

bool are_windows_plain(const GroupInProgram& source, const Target& target, const Windows& windows) {
  return PersistentWriter{source, target, windows, {windows.sizes()}}.probe() != Loads::computed;
}

Kernel generate_persistent_gemm(const GroupInProgram& source, const Target& target, const PersistentTiling& tiling,
                                bool has_weights) {
  const Windows windows = tiling.has_halo() ? overlapping_windows(source).value() : rows_of(source);
  const Loads loads = PersistentWriter{source, target, windows, tiling}.probe();
  return PersistentWriter{source, target, windows, tiling}.write(loads, has_weights);
}

}  // namespace reprise::compiler
