#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/tiling.hpp"

namespace reprise::compiler {

/// A stage holds this much of K for each team that splits it.
inline constexpr std::int64_t kSlabDepth = 64;

struct Product {
  ElementType type;
  std::int64_t batch;
  std::int64_t m;
  std::int64_t n;
  std::int64_t k;
  bool has_fixed_k = true;
  bool is_plain = true;      ///< Both operands' runs lie in memory as they are.
  bool is_in_order = false;  ///< K may not be split among teams.
};

/// How a contraction is cut into blocks. The fields are the parameters of the templates in src/kernels.
struct ContractionTiling {
  enum class Kind {
    direct,   ///< Each wave loads its own operands into registers.
    staged,   ///< Operands pass through shared memory, and a team is a wave.
    grouped,  ///< The same, and a team is a wave group.
  };

  Kind kind = Kind::direct;
  int tiles_m = 1;  ///< Of one team.
  int tiles_n = 1;
  int teams_m = 1;
  int teams_n = 1;
  int teams_k = 1;
  int ahead = 1;  ///< Turns whose loads are under way at once.
  int stages = 0;

  std::int64_t rows() const { return kTileSize * tiles_m * teams_m; }
  std::int64_t columns() const { return kTileSize * tiles_n * teams_n; }
  int team_waves() const { return kind == Kind::grouped ? 4 : 1; }
  int waves() const { return team_waves() * teams_m * teams_n * teams_k; }
  /// How much of K a block takes in one turn.
  std::int64_t turn(const Target& target, ElementType type) const;
  std::int64_t shared_bytes(ElementType type) const;
  /// Of one thread, for sums and operands.
  int tile_registers(const Target& target, ElementType type) const;
  /// "staged 32x64 by 2x2x1 ahead 3/4": a team's sums, the teams, and the turns ahead, of so many stages.
  std::string name() const;
};

/// "contraction float16 1x128x384x384"
std::string subject_of(const Target& target, const Product& product);

/// A few tilings that differ much, with the one that should be fastest first.
std::vector<ContractionTiling> rank_tilings(const Target& target, const Product& product);

}  // namespace reprise::compiler
