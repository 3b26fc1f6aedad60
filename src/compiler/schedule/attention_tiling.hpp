#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/target/mma.hpp"
#include "compiler/target/target.hpp"
#include "reprise/element_type.hpp"

namespace reprise::compiler {

/// A symbolic extent counts as its most.
struct AttentionSizes {
  ElementType type;
  std::int64_t heads;  ///< Of all batches.
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t key_width;
  std::int64_t value_width;
  /// The first and the last query see about this many keys.
  std::int64_t first_keys = keys;
  std::int64_t last_keys = keys;
  int band_edges = 0;
  int bias_bytes = 0;          ///< Of each logit, that are prefetched.
  bool loads_masks = false;    ///< The logits read other tensors too.
  bool may_skip = false;       ///< A mask that is no band hides keys whatever their scores.
  bool has_plain_keys = true;  ///< Keys and values are vector loads, with no prologue to compute.
};

enum class AttentionKind {
  flash,
  wgmma,
  plain,  ///< For targets without matrix cores.
};

struct AttentionTiling {
  AttentionKind kind = AttentionKind::flash;
  int key_splits = 1;   ///< Sets of waves that take different keys, and merge their results at the end.
  int waves = 1;        ///< In each such set.
  int query_tiles = 1;  ///< Of one wave, with 16 queries each.
  int key_groups = 1;   ///< That a set takes in one iteration, with 32 keys each.
  int stages = 1;       ///< Of the shared-memory pipeline.
  int columns = 16;     ///< Of the result, in one block.
  bool skips_masked_keys = false;
  int resident = 0;  ///< If not 0, a compute unit must have the registers for this many blocks.

  int cluster = 1;  ///< Blocks that take different keys, and merge their results at the end.

  bool is_plain() const { return kind == AttentionKind::plain; }
  int rows() const { return is_plain() ? 16 : 16 * query_tiles * waves; }
  int keys_per_iteration() const { return 32 * key_groups * key_splits; }
  std::string name() const;
};

/// The instruction that a tiling multiplies with.
Mma mma_of(const Target& target, ElementType type, AttentionKind kind);
/// The tilings that a model of the device's latency and bandwidth expects to be fastest, the best first.
std::vector<AttentionTiling> rank_attention_tilings(const Target& target, const AttentionSizes& sizes);
/// With few queries and many keys, as in decoding, adds tilings that split the keys over a cluster, in their ranks.
void add_cluster_tilings(const Target& target, const AttentionSizes& sizes, std::vector<AttentionTiling>& ranked);
/// The size of a block's dynamic shared memory.
int shared_bytes_of(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling);

}  // namespace reprise::compiler
