#pragma once

#include <optional>

#include "compiler/codegen/generate.hpp"
#include "compiler/schedule/persistent_tiling.hpp"
#include "ir/strides.hpp"

namespace reprise::compiler {

/// A GEMM's first operand as windows that slide over an image, one pixel at a time. Its batches and rows together are
/// [images, height, width], and its K is [planes, taps down, taps across, channels].
struct Windows {
  ir::Value source;  ///< Holds the pixels, whose channels are consecutive.
  Size offset;
  std::vector<ir::Dimension> images;
  ir::Dimension down{1, 0};
  ir::Dimension across{1, 0};
  std::vector<ir::Dimension> planes;  ///< Taps that share no pixels, such as those along a third axis.
  Size channels;
  Taps taps;

  Size image_count() const;
  Size plane_count() const;
  WindowSizes sizes() const;
};

/// Any GEMM has windows of one tap: its rows.
Windows rows_of(const GroupInProgram& source);
/// Those of a convolution with a stride of one, found in the view that lays out its patches.
std::optional<Windows> overlapping_windows(const GroupInProgram& source);

}  // namespace reprise::compiler
