#pragma once

#include "ops/common/operator.hpp"

/// What the attention operators share. Each is two contractions around a softmax, which the compiler joins into one
/// kernel. Queries, keys and values are [batch, heads, positions, width].
namespace reprise::ops {

/// From [batch, positions, heads * width], and back.
Expr split_heads(Expr x, std::int64_t heads);
Expr join_heads(Expr x);

/// a [B, H, M, K] times b [B, G, K, N], where each of b's heads serves H / G of a's.
Expr by_group(Expr a, Expr b);
/// [batch, heads, queries, keys] in the wide type, times the attribute 'scale' or the usual one.
Expr scaled_scores(const Call& call, Expr queries, Expr keys);
/// By the attribute 'softcap'.
Expr soft_capped(const Call& call, Expr scores);
/// Adds minus infinity, as the standard's masks do, so a masked score that is NaN still shows.
Expr mask_unless(Expr visible, Expr logits);
/// For rows of a cache that are not in use, and may hold anything.
Expr hide_unless(Expr visible, Expr logits);

/// Turns pairs among the first elements of each head of `x`, which has 4 axes: as many pairs as the angles' last axis
/// holds. Their other axes broadcast against those of `x`.
Expr rotate(const Call& call, Expr x, Expr cosines, Expr sines, bool interleaved);
/// Applies rotate() to the node's input 0, as RotaryEmbedding's attributes say. The angles are [batch, positions,
/// pairs].
Expr rotate_input(const Call& call, std::int64_t heads, Expr cosines, Expr sines);

/// For each batch of `x`, the positions that `wanted` [batch, 1, count, 1] names. One out of range gives the nearest.
Expr take_positions(Expr x, Expr wanted);
/// `count` as int64. Unless it is from 0 to `most`, the run has an error.
Expr checked_count(Expr count, std::int64_t most);

}  // namespace reprise::ops
