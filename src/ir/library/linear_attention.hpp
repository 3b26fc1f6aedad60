#pragma once

#include "ir/library_op.hpp"

namespace reprise::ir {

/// The kernel keeps a column of the state in the registers of one wave.
inline constexpr std::int64_t kWidestLinearKey = 1024;

/// For each of B sequences and H heads, a state [D, E] goes through T steps:
///   state = decay * state;  state += key (outer) rate * (value - [key . state]);  output = query . state
/// The bracket is there if parameter 0 is 1. The operands, all float32 or float64, are queries [B, T, H, G, D], keys
/// [B, T, H, D], values [B, T, H, E], decays [B, T, H, D], rates [B, T, H] and the first states [B, H, D, E].
/// Gives one axis: the outputs [B, T, H, G, E], then the states after the last W steps as [B, W, H, D, E], where W is
/// parameter 1, from 1 to T.
extern const LibraryOp kLinearAttention;

}  // namespace reprise::ir
