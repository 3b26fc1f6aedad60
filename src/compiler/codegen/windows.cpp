#include "compiler/codegen/windows.hpp"

#include "compiler/codegen/precision.hpp"
#include "compiler/passes/weights.hpp"

namespace reprise::compiler {
namespace {

using Dimensions = std::vector<ir::Dimension>;

Size count_of(const Dimensions& dimensions) {
  Size count = 1;
  for (const ir::Dimension& dimension : dimensions) count *= dimension.extent;
  return count;
}

ir::Dimension pop(Dimensions& dimensions) {
  ir::Dimension last = std::move(dimensions.back());
  dimensions.pop_back();
  return last;
}

/// Takes the innermost dimensions that make up `count` elements, and splits the last of them if it must.
std::optional<Dimensions> take_inner(Dimensions& dimensions, Size count) {
  Dimensions taken;
  while (count != 1) {
    if (dimensions.empty()) return std::nullopt;
    ir::Dimension next = pop(dimensions);
    if (!count.divided_by(next.extent)) {
      const std::optional<Size> rest = next.extent.divided_by(count);
      if (!rest) return std::nullopt;
      dimensions.push_back({*rest, next.stride * count});
      next.extent = count;
    }
    count = count / next.extent;
    taken.insert(taken.begin(), std::move(next));
  }
  return taken;
}

/// How many pixels along `axis` lie between the taps of `taps`, or 0 if that is no whole number.
int dilation_of(const ir::Dimension& taps, const ir::Dimension& axis) {
  constexpr std::int64_t kMost = 1 << 10;
  if (axis.stride.least() <= 0 || !taps.extent.is_fixed() || taps.extent.fixed() > kMost) return 0;
  const std::optional<Size> pixels = taps.stride.divided_by(axis.stride);
  const bool is_whole = pixels && pixels->is_fixed() && pixels->fixed() > 0 && pixels->fixed() <= kMost;
  return is_whole ? static_cast<int>(pixels->fixed()) : 0;
}

/// Looks through the zeros with which pack_weights extends K.
ir::Value without_padding(const GroupInProgram& source, const ir::Node& gemm) {
  const ir::Program& program = source.program;
  const ir::Node& pad = program[gemm.operands[0]];
  if (pad.op != ir::Op::pad || !is_computed_in(source, gemm.operands[0])) return gemm.operands[0];
  const Sizes& shape = program[pad.operands[0]].shape;
  const ir::Node& fill = program[pad.operands[1]];
  const auto is_zero = [](std::byte each) { return each == std::byte{0}; };
  const bool extends_k = pad.before == Sizes(3) && shape[0] == pad.shape[0] && shape[1] == pad.shape[1] && fill.data &&
                         std::ranges::all_of(fill.data->bytes(), is_zero) &&
                         packed_step(program[under_views(program, gemm.operands[1])]);
  return extends_k ? pad.operands[0] : gemm.operands[0];
}

}  // namespace

Size Windows::image_count() const { return count_of(images); }
Size Windows::plane_count() const { return count_of(planes); }

WindowSizes Windows::sizes() const {
  return {image_count().most(), down.extent.most(), across.extent.most(), plane_count().most(), channels.most(), taps};
}

Windows rows_of(const GroupInProgram& source) {
  const ir::Value operand = source.program[source.group.anchors[0]].operands[0];
  const Sizes& shape = source.program[operand].shape;
  return {.source = operand,
          .images = {{shape[0], shape[1] * shape[2]}},
          .across = {shape[1], shape[2]},
          .channels = shape[2]};
}

std::optional<Windows> overlapping_windows(const GroupInProgram& source) {
  const ir::Program& program = source.program;
  ir::Value value = without_padding(source, program[source.group.anchors[0]]);
  const Sizes& shape = program[value].shape;
  while (is_computed_in(source, value) && ir::is_reshape(program, program[value])) value = program[value].operands[0];
  const ir::Node& view = program[value];
  if (view.op != ir::Op::view || !is_computed_in(source, value)) return std::nullopt;

  Dimensions batches = ir::coalesce(view.shape, view.strides);
  std::optional<Dimensions> k = take_inner(batches, shape[2]);
  std::optional<Dimensions> rows = take_inner(batches, shape[1]);
  if (!k || !rows || k->empty() || rows->empty() || k->back().stride != 1) return std::nullopt;
  Windows found{.source = view.operands[0], .offset = view.offset, .across = pop(*rows), .channels = pop(*k).extent};
  const Size& pixel = found.across.stride;
  if (!found.channels.is_fixed() || !pixel.is_fixed() || pixel.fixed() <= 0) return std::nullopt;
  // Taps that lie side by side have merged with the channels.
  if (found.channels.fixed() > pixel.fixed() && found.channels.fixed() % pixel.fixed() == 0) {
    k->push_back({found.channels / pixel, pixel});
    found.channels = pixel;
  }
  const int across = k->empty() ? 0 : dilation_of(k->back(), found.across);
  if (across == 0) return std::nullopt;
  found.taps = {.across = static_cast<int>(pop(*k).extent.fixed()), .dilation_across = across};
  if (const int down = k->empty() || rows->empty() ? 0 : dilation_of(k->back(), rows->back())) {
    found.down = pop(*rows);
    found.taps.down = static_cast<int>(pop(*k).extent.fixed());
    found.taps.dilation_down = down;
  }
  found.images = std::move(batches);
  found.images.insert(found.images.end(), rows->begin(), rows->end());
  found.planes = std::move(*k);
  return found;
}

}  // namespace reprise::compiler
