#pragma once

#include "ops/common/operator.hpp"

/// Helpers for the attention operators. Each lowers to two matmuls around a softmax, which the compiler fuses into one
/// flash attention kernel. Queries, keys and values are [batch, heads, positions, width].
namespace reprise::ops {

/// Convert from [batch, positions, heads * width], and back.
Expr split_heads(Expr x, std::int64_t heads);
Expr join_heads(Expr x);

/// The matmul of grouped-query attention: a [B, H, M, K] times b [B, G, K, N], where each head of `b` serves H / G
/// heads of `a`.
Expr by_group(Expr a, Expr b);
/// Queries times keys, as [batch, heads, queries, keys] in at least float32. The scale is the attribute 'scale', by
/// default 1 / sqrt(width).
Expr scaled_scores(const Call& call, Expr queries, Expr keys);
/// cap * tanh(scores / cap), if the attribute 'softcap' gives a cap.
Expr soft_capped(const Call& call, Expr scores);
/// How many keys of `logits` the last axis of a mask or bias lacks. It is negative if the mask is too long.
Dim missing_keys(Expr mask, Expr logits);
/// Masks by adding minus infinity, as ONNX specifies, so a NaN in a masked score still propagates.
Expr mask_unless(Expr visible, Expr logits);
/// Masks by replacing with minus infinity. Use this for unused rows of a key cache, which may hold anything, even NaN.
Expr hide_unless(Expr visible, Expr logits);

/// Rotary position embedding. `x` has 4 axes, and the leading elements of its last axis are rotated in pairs, one pair
/// for each angle along the last axis of `cosines` and `sines`. Their other axes broadcast against those of `x`.
Expr rotate(const Call& call, Expr x, Expr cosines, Expr sines, bool interleaved);
/// Applies rotate() to the node's input 0, as RotaryEmbedding's attributes say. The angles are [batch, positions,
/// pairs].
Expr rotate_input(const Call& call, const Dim& heads, Expr cosines, Expr sines);

/// Gathers, for each batch of `x`, the positions in `wanted` [batch, 1, count, 1]. Positions out of range are clamped.
Expr take_positions(Expr x, Expr wanted);
/// Converts `count` to int64. A value outside [0, most] fails the run.
Expr checked_count(Expr count, const Dim& most);

}  // namespace reprise::ops
