#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compiler/target/target.hpp"
#include "reprise/element_type.hpp"

namespace reprise::compiler {

struct AttentionSizes {
  ElementType type;
  std::int64_t heads;  ///< Of all batches.
  std::int64_t queries;
  std::int64_t keys;
  std::int64_t key_width;
  std::int64_t value_width;
  bool may_skip = false;  ///< Its mask hides keys whatever their scores.
};

/// The parameters of rp::TeamAttention or, if `is_plain`, of rp::Attention, whose waves share one tile of queries.
struct AttentionTiling {
  bool is_plain = false;
  int teams = 1;
  int waves = 1;  ///< In a team.
  int tiles = 1;
  int groups = 1;
  int stages = 1;
  int columns = 16;
  bool skips = false;

  int rows() const { return is_plain ? 16 : 16 * tiles * waves; }
  int keys_per_turn() const { return 32 * groups * teams; }
  std::string name() const;
};

/// The tilings that a model of the device's latency and bandwidth expects to be fastest, the best first.
std::vector<AttentionTiling> rank_attention_tilings(const Target& target, const AttentionSizes& sizes);
/// The size of rp::TeamAttention's shared memory.
int shared_bytes_of(const Target& target, const AttentionSizes& sizes, const AttentionTiling& tiling);

}  // namespace reprise::compiler
