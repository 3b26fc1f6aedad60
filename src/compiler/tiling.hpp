#pragma once

#include <cstdint>

#include "compiler/target.hpp"
#include "reprise/element_type.hpp"

/// How contractions and attention are cut into blocks. The fields are the parameters of the templates in src/kernels.
namespace reprise::compiler {

/// A unit's tile of sums is this many rows and columns.
inline constexpr std::int64_t kTileSize = 16;
/// Loaders give this many consecutive elements.
inline constexpr int kRunLength = 8;

bool uses_matrix_unit(const Target& target, ElementType type);
/// How much of K the unit for `type` takes at once.
std::int64_t unit_step(const Target& target, ElementType type);

struct Product {
  ElementType type;
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
};

struct ContractionTiling {
  int tiles_m = 1;
  int tiles_n = 1;
  int waves_m = 1;
  int waves_n = 1;
  int waves_k = 1;
  int depth = 1;

  std::int64_t rows() const { return kTileSize * tiles_m * waves_m; }
  std::int64_t columns() const { return kTileSize * tiles_n * waves_n; }
  int waves() const { return waves_m * waves_n * waves_k; }
};

/// The tiling that a model of the device's latency and bandwidth expects to be fastest.
ContractionTiling tile_contraction(const Target& target, const Product& product);

struct AttentionTiling {
  int waves = 1;
  int keys = 32;
};

AttentionTiling tile_attention(const Target& target, std::int64_t keys, std::int64_t value_size);

}  // namespace reprise::compiler
