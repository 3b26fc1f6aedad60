#pragma once

#include "compiler/schedule/gemm_tiling.hpp"

namespace reprise::compiler {

/// Of a thread, for addresses and the epilogue.
inline constexpr int kOtherRegisters = 48;

/// A model of the device's latency and bandwidth. Only the order of its figures for one product means anything.
double estimate_cycles(const Target& target, const Product& product, const ContractionTiling& tiling);

}  // namespace reprise::compiler
