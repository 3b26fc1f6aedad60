#pragma once

#include <array>

#include "ir/library/fourier.hpp"
#include "ir/library/linear_attention.hpp"
#include "ir/library/packed.hpp"
#include "ir/library/recurrence.hpp"
#include "ir/library/regions.hpp"
#include "ir/library/scan.hpp"
#include "ir/library/sort.hpp"

namespace reprise::ir {

/// A stored plan finds them here by name.
inline constexpr std::array kLibraryOps{&kFourier,    &kLinearAttention, &kNibbleRows, &kPackedMatmul,
                                        &kRecurrence, &kRoiAlign,        &kScan,       &kSearch,
                                        &kSort,       &kSuppress,        &kWords};

}  // namespace reprise::ir
