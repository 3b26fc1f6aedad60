#include <algorithm>

#include "compiler/passes/passes.hpp"
#include "compiler/passes/weights.hpp"
#include "core/element_type.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {
namespace {

using ir::Op;
using ir::Value;

// Below these, the launch that stores the copy costs more than the scalar loads that it saves.
constexpr std::int64_t kShortestStemDepth = 64;
constexpr std::int64_t kFewestStemElements = 1 << 20;

/// A view of patches, as lines of the image that each give one run of elements for each result's column.
struct Patches {
  std::vector<ir::Dimension> outer;  ///< All but those of a run. All but `across` step by whole lines.
  std::size_t across = 0;
  Sizes run_shape;  ///< The taps of one line, with their channels.
  Sizes run_strides;
  Size pitch;
  Size lines = 1;

  Size run() const { return ir::product(run_shape); }
  const Size& width() const { return outer[across].extent; }
};

std::optional<Patches> patches_of(const ir::Node& view, const Size& k) {
  constexpr std::int64_t kShortestRun = 5;
  Patches found{ir::coalesce(view.shape, view.strides)};
  std::vector<ir::Dimension>& outer = found.outer;
  for (; !outer.empty() && found.run().most() < kShortestRun; outer.pop_back()) {
    found.run_shape.insert(found.run_shape.begin(), outer.back().extent);
    found.run_strides.insert(found.run_strides.begin(), outer.back().stride);
  }
  found.across = outer.size();
  for (Size inner = found.run(); inner != k; inner *= outer[--found.across].extent) {
    if (found.across == 0) return std::nullopt;
  }
  if (found.across == 0 || found.across == outer.size() || !found.run().is_fixed()) return std::nullopt;
  std::vector<ir::Dimension> others = outer;
  others.erase(others.begin() + static_cast<std::ptrdiff_t>(--found.across));
  found.pitch = std::ranges::min(others, {}, [](const ir::Dimension& each) { return each.stride.most(); }).stride;
  for (const auto& [extent, stride] : others) {
    const std::optional<Size> lines = stride.least() > 0 ? stride.divided_by(found.pitch) : std::nullopt;
    if (!lines) return std::nullopt;
    found.lines += (extent - 1) * *lines;
  }
  return found;
}

/// The same patches with each run extended to `length`, as a view of a copy that holds each run once.
Value unfolded(ir::Builder& builder, const ir::Node& view, const Patches& patches, std::int64_t length) {
  Sizes shape{patches.lines, patches.width()};
  Sizes strides{patches.pitch, patches.outer[patches.across].stride};
  shape.insert(shape.end(), patches.run_shape.begin(), patches.run_shape.end());
  strides.insert(strides.end(), patches.run_strides.begin(), patches.run_strides.end());
  const Size count = patches.lines * patches.width();
  const Value runs =
      builder.reshape(builder.view(view.operands[0], shape, strides, view.offset), {count, patches.run()});
  const Value copy = builder.map(ir::Function::copy, {pad_end(builder, runs, {count, length}, ir::Function::add)});
  shape.clear();
  strides.clear();
  for (const auto& [extent, stride] : patches.outer) {
    strides.push_back(shape.size() == patches.across ? length : stride / patches.pitch * patches.width() * length);
    shape.push_back(extent);
  }
  shape.emplace_back(length);
  strides.emplace_back(1);
  return builder.view(copy, shape, strides);
}

}  // namespace

void unfold_stems(Rewriter& rewriter) {
  const ir::Program& program = rewriter.program();
  ir::Builder& builder = rewriter.builder();
  rewriter.apply([&](Value value) -> std::optional<Value> {
    if (!has_weights(program, value)) return std::nullopt;
    const std::vector<Value> operands = rewriter.operands(value);
    const Sizes a = builder.shape(operands[0]);
    const Sizes b = builder.shape(operands[1]);
    Value view = operands[0];
    while (ir::is_reshape(program, program[view])) view = program[view].operands[0];
    if (program[view].op != Op::view || a[0] != 1 || b[1].most() < 16 || a[2].most() < kShortestStemDepth ||
        program[view].size.most() < kFewestStemElements)
      return std::nullopt;
    const std::optional<Patches> patches = patches_of(program[view], a[2]);
    if (!patches) return std::nullopt;
    const std::int64_t run = patches->run().fixed();
    const std::int64_t length = round_up(run, builder.type(view) == ElementType::int8 ? 16 : 8);
    if (length == run || 2 * (patches->lines * patches->width() * length).most() > program[view].size.most())
      return std::nullopt;
    const Size runs = a[2] / run;
    const Value weights =
        pad_end(builder, builder.reshape(operands[1], {b[1], runs, run}), {b[1], runs, length}, ir::Function::add);
    return builder.contract(
        builder.reshape(unfolded(builder, program[view], *patches, length), {1, a[1], runs * length}),
        builder.reshape(weights, {1, b[1], runs * length}));
  });
}

}  // namespace reprise::compiler
