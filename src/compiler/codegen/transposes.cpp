// A map kernel that transposes through a shared-memory tile, so that both its loads and its stores are coalesced.
//
// The root is seen as [outer, across, along, inner]. Stores are contiguous over (along, inner), and the loads of the
// staged values over (across, inner). A block fills the tile in the order of the loads, and reads it in that of the
// stores.
#include "compiler/codegen/transposes.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/codegen/elements.hpp"
#include "compiler/codegen/precision.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/element_type.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

constexpr std::int64_t kTransposeThreads = 256;
constexpr std::int64_t kLongInner =
    64;  ///< Bytes. With a longer inner axis, loads coalesce well enough without a tile.
constexpr std::int64_t kMostTileBytes = 40 << 10;

struct Transposition {
  Size across;
  Size along;
  std::int64_t inner = 1;

  bool operator==(const Transposition&) const = default;
};

struct TileShape {
  std::int64_t across = 0;  ///< 0 for no tile.
  std::int64_t along = 0;

  std::string name() const { return across == 0 ? "direct" : fmt::format("tile {}x{}", across, along); }
  bool operator==(const TileShape&) const = default;
};

/// An axis of the root, by its stride and extent there.
struct Axis {
  Size stride;
  Size extent;
};

/// The axis along which `index` takes steps of `step`, if `index` comes from dividing the position `flat`.
std::optional<Axis> axis_with_step(const IndexAlgebra& algebra, const Index& index, const Index& flat,
                                   const Size& step) {
  for (const auto& [id, weight] : index.terms) {
    if (weight != step) continue;
    Axis axis{1, algebra.atom(id).extent};
    for (AtomId part = id;;) {
      if (flat.terms.contains(part)) return axis;
      const Atom& atom = algebra.atom(part);
      const bool is_digit = atom.kind == Atom::Kind::quotient || atom.kind == Atom::Kind::remainder;
      if (!is_digit || atom.operand.terms.size() != 1 || atom.operand.terms.begin()->second != 1) break;
      if (atom.kind == Atom::Kind::quotient) axis.stride = axis.stride * atom.parameter;
      part = atom.operand.terms.begin()->first;
    }
  }
  return std::nullopt;
}

bool divides(const Size& divisor, const Size& size) { return size.divided_by(divisor).has_value(); }

/// How a value of the root's size reads memory.
struct Reading {
  std::optional<Transposition> axes;
  bool is_mixed = false;  ///< Some large loads are not transposed in this way.
};

Reading reading_of(const GroupInProgram& source, Value value) {
  KernelWriter writer;
  ElementWriter probe{source, writer};
  const Size size = probe.size(value);
  const Index flat = writer.local(named("flat"), size);
  probe.get(value, flat);
  Reading reading;
  for (const auto& [loaded, index] : probe.loads()) {
    // What is read many times over stays in the cache.
    if (16 * source.program[loaded].size.most() < size.most()) continue;
    std::optional<Axis> axis = axis_with_step(writer.algebra(), index, flat, 1);
    std::int64_t inner = 1;
    const auto bytes = static_cast<std::int64_t>(bytes_of(source.program[loaded].type));
    if (axis && axis->stride == 1 && axis->extent.is_fixed() && axis->extent.fixed() * bytes < kLongInner) {
      inner = axis->extent.fixed();
      axis = axis_with_step(writer.algebra(), index, flat, inner);
    }
    // Neighbours that share an element, as the fields of a packed word do, are no transposition.
    if (axis && axis->stride != inner &&
        source.program[loaded].size.most() * axis->stride.most() <= size.most() * inner)
      continue;
    const bool is_transposed =
        axis && axis->stride != inner && divides(inner, axis->stride) && divides(axis->stride * axis->extent, size);
    if (is_transposed && !reading.axes) reading.axes = Transposition{axis->extent, axis->stride / inner, inner};
    if (!is_transposed || reading.axes != Transposition{axis->extent, axis->stride / inner, inner})
      reading.is_mixed = true;
  }
  return reading;
}

class TransposeKernel {
 public:
  explicit TransposeKernel(const GroupInProgram& source)
      : source_{source}, program_{source.program}, elements_{source, writer_} {}

  std::optional<Kernel> generate(const Target& target) {
    find_staged(source_.group.root);
    if (staged_.empty()) return std::nullopt;
    outer_ = elements_.size(staged_[0]) / (axes_.across * axes_.along * axes_.inner);
    tile_ = choose(target,
                   fmt::format("transpose {} {}x{}x{}x{}", name_of(program_[source_.group.root].type), outer_.most(),
                               axes_.across.most(), axes_.along.most(), axes_.inner),
                   rank_tiles());
    if (tile_.across == 0) return std::nullopt;
    const Size tiles_across = ceil_div(axes_.across, tile_.across);
    const Size tiles_along = ceil_div(axes_.along, tile_.along);
    const Size blocks = outer_ * tiles_across * tiles_along;
    // HIP counts a grid's threads in 32 bits.
    if (blocks.most() >= (std::int64_t{1} << 31) / kTransposeThreads) return std::nullopt;
    const auto [rest, along] = writer_.algebra().divide(writer_.local(code::block_index(), blocks), tiles_along);
    const auto [outer, across] = writer_.algebra().divide(rest, tiles_across);
    corner_ = {outer, across * tile_.across, along * tile_.along};
    thread_ = writer_.local(code::thread_index(), kTransposeThreads);
    writer_.await_previous();
    elements_.open_arithmetic();
    for (std::size_t i = 0; i < staged_.size(); ++i) fill_tile(i);
    writer_.write(code::barrier());
    store();
    return elements_.finish("map", kTransposeThreads, blocks);
  }

 private:
  struct Place {
    Index outer;
    Index across;
    Index along;
  };
  /// One step of a thread.
  struct Step {
    Index in_root;
    Index in_tile;
    Guard is_in_root;
  };

  /// Finds the values to pass through tiles. It looks only under maps, which read their operands at their own index.
  void find_staged(Value value) {
    constexpr std::size_t kMostStaged = 4;
    if (!visited_.insert(value).second || visited_.size() > 32 || staged_.size() == kMostStaged) return;
    const ir::Node& node = program_[value];
    if (!is_computed_in(source_, value)) return;
    const Reading reading = reading_of(source_, value);
    if (!reading.axes) return;
    if (reading.is_mixed && node.op == Op::map) {
      for (const Value operand : node.operands) find_staged(operand);
    } else if (!reading.is_mixed && (staged_.empty() || axes_ == reading.axes)) {
      axes_ = *reading.axes;
      staged_.push_back(value);
      staged_bytes_ += static_cast<std::int64_t>(bytes_of(tile_type(value)));
    }
  }

  /// Computed halves are staged as float32: another kernel may compute them with no tile, and must get the same bits.
  ElementType tile_type(Value value) const {
    const Value source = under_views(program_, value);
    const bool may_be_wide =
        is_half(program_[value].type) && value != source_.group.root && is_computed_in(source_, source);
    return may_be_wide ? ElementType::float32 : program_[value].type;
  }

  std::vector<TileShape> rank_tiles() const {
    constexpr std::int64_t kSide = 64;
    const std::int64_t across = axes_.across.most();
    const std::int64_t along = axes_.along.most();
    const auto power_below = [](std::int64_t value) {
      return static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(value, 1))));
    };
    // A short axis is taken whole, and the other side grows to keep the tile's area.
    const auto side = [&](std::int64_t extent, std::int64_t wanted) { return std::min(extent, power_below(wanted)); };
    std::vector<TileShape> ranked;
    for (const auto& [high, wide] : {std::pair{kSide, kSide},
                                     {2 * kSide, kSide},
                                     {kSide, 2 * kSide},
                                     {kSide / 2, kSide},
                                     {kSide, kSide / 2},
                                     {kSide / 2, kSide / 2}}) {
      const std::int64_t area = high * wide / axes_.inner;
      TileShape tile{side(across, std::max<std::int64_t>(high / axes_.inner, 8))};
      tile.along = side(along, area / tile.across);
      tile.across = side(across, area / tile.along);
      if (elements_in(tile, 4) * staged_bytes_ <= kMostTileBytes && std::ranges::count(ranked, tile) == 0)
        ranked.push_back(tile);
    }
    ranked.emplace_back();
    return ranked;
  }

  /// Padding avoids bank conflicts between the tile's lines. A length that is no multiple of 8 needs none.
  std::int64_t pitch_of(const TileShape& tile, std::int64_t padding) const {
    const std::int64_t line = tile.along * axes_.inner;
    return line % 8 == 0 ? line + padding * axes_.inner : line;
  }
  std::int64_t elements_in(const TileShape& tile, std::int64_t padding) const {
    return tile.across * pitch_of(tile, padding);
  }
  std::int64_t padding() const {
    return std::max<std::int64_t>(4 * std::ssize(staged_) / (staged_bytes_ * axes_.inner), 1);
  }

  /// A vector's length. It must stay within a line of the tile, and lie wholly inside or outside the root.
  int lanes_for(ElementType type, const Size& extent, std::int64_t side) const {
    const auto most = std::min<std::int64_t>(16 / static_cast<std::int64_t>(bytes_of(type)), 8);
    return static_cast<int>(std::gcd(most, axes_.inner == 1 ? std::gcd(extent.content(), side) : axes_.inner));
  }

  /// Threads beyond the tile or the root repeat its edge.
  std::vector<Step> steps_of(int lanes, bool is_across_first) {
    IndexAlgebra& algebra = writer_.algebra();
    const std::int64_t vectors = tile_.across * tile_.along * axes_.inner / lanes;
    std::vector<Step> steps;
    for (std::int64_t first = 0; first < vectors; first += kTransposeThreads) {
      Step& step = steps.emplace_back();
      const auto clamp = [&](const Index& index, const Size& extent) {
        if (is_across_first || algebra.stays_below(index, extent)) return algebra.clamp(index, extent);
        if (const auto inside = algebra.confine(index, extent); inside && inside->condition)
          step.is_in_root = elements_.both(step.is_in_root, writer_.holds(*inside->condition));
        return algebra.clamp(index, extent);
      };
      const auto [rest, within] =
          algebra.divide(clamp(thread_ + first, vectors) * lanes + writer_.lane(lanes), axes_.inner);
      const auto [slow, fast] = algebra.divide(rest, is_across_first ? tile_.across : tile_.along);
      const Index& across = is_across_first ? fast : slow;
      const Index& along = is_across_first ? slow : fast;
      const Index line = corner_.outer * axes_.across + clamp(corner_.across + across, axes_.across);
      step.in_root = (line * axes_.along + clamp(corner_.along + along, axes_.along)) * axes_.inner + within;
      step.in_tile = across * pitch_of(tile_, padding()) + along * axes_.inner + within;
    }
    return steps;
  }

  Expr shared_tile(std::size_t i) const {
    const auto length = static_cast<int>(elements_in(tile_, padding()));
    return code::variable(code::array(code::stored(tile_type(staged_[i])), length), "tile", static_cast<int>(i));
  }

  void fill_tile(std::size_t i) {
    const ElementType type = tile_type(staged_[i]);
    const int lanes = lanes_for(program_[staged_[i]].type, axes_.across, tile_.across);
    writer_.write(code::declare_shared(shared_tile(i)));
    for (const Step& step : steps_of(lanes, true)) {
      const Elements got = elements_.get(staged_[i], step.in_root);
      const Expr element = type == program_[staged_[i]].type ? ElementWriter::stored(got, type) : got.value;
      writer_.write(code::each_lane(lanes, code::assign(shared_tile(i)[writer_.position(step.in_tile)], element)));
    }
  }

  void store() {
    const int lanes = lanes_for(program_[source_.group.root].type, axes_.along, tile_.along);
    for (const Step& step : steps_of(lanes, false)) {
      const Expr at = writer_.position(step.in_tile);
      for (std::size_t i = 0; i < staged_.size(); ++i) {
        Expr element = shared_tile(i)[at].within(writer_.innermost());
        element.lanes = lanes;
        elements_.remember(staged_[i], step.in_root, elements_.collect(tile_type(staged_[i]), element));
      }
      elements_.store_root(step.in_root, lanes, step.is_in_root);
    }
  }

  const GroupInProgram& source_;
  const ir::Program& program_;
  KernelWriter writer_;
  ElementWriter elements_;

  std::set<Value> visited_;
  std::vector<Value> staged_;
  std::int64_t staged_bytes_ = 0;  ///< Of one element of each.
  Transposition axes_;
  Size outer_;
  TileShape tile_;
  Place corner_;
  Index thread_;
};

}  // namespace

std::optional<Kernel> generate_transpose(const GroupInProgram& source, const Target& target) {
  // Smaller transposes stay in the cache, and as plain maps they can be fused horizontally.
  constexpr std::int64_t kFewestElements = 1 << 16;
  constexpr std::size_t kMostValues = 64;
  if (target.max_threads < kTransposeThreads || source.threads != 0 || !source.group.anchors.empty() ||
      source.program[source.group.root].size.most() < kFewestElements || values_in(source).size() > kMostValues) {
    return std::nullopt;
  }
  return TransposeKernel{source}.generate(target);
}

}  // namespace reprise::compiler
