#include <algorithm>
#include <variant>

#include "compiler/codegen/horizontal_fusion.hpp"
#include "compiler/codegen/persistent_gemm.hpp"
#include "compiler/codegen/precision.hpp"
#include "compiler/codegen/tile_kernel.hpp"
#include "compiler/schedule/choices.hpp"
#include "compiler/schedule/gemm_cost.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

using ir::Value;
using GemmKind = GemmTiling::Kind;

constexpr std::int64_t kMostStaticBytes = 48 << 10;
// A longer K may always use split-K: it gains too much, and other runtimes split it too.
constexpr std::int64_t kMostOrderedDepth = 256;

/// Whether `value` can be computed while the previous kernel still runs. A gather cannot, since it may write the
/// status.
bool is_made_of_weights(const GroupInProgram& source, Value value) {
  for (std::set<Value> pending{value}; !pending.empty();) {
    const Value next = pending.extract(std::prev(pending.end())).value();
    const ir::Node& node = source.program[next];
    if (source.fusion.placement[next] == Placement::folded) continue;
    if (source.fusion.placement[next] != Placement::inlined || node.op == ir::Op::gather) return false;
    pending.insert(node.operands.begin(), node.operands.end());
  }
  return true;
}

/// Whether both operands are plain vector loads, with no prologue to compute.
bool are_operands_plain(const GroupInProgram& source, const Target& target, const Mma& mma, const Size& k) {
  TileKernel probe{source, target, mma, kTileSize, kTileSize, 1};
  return probe.define_loader(named("a"), 0, probe.first_row(), kTileSize, k) &&
         probe.define_loader(named("b"), 1, probe.first_column(), kTileSize, k);
}

/// Follows views and pads, such as those that make an image's patches.
Value under_moves(const ir::Program& program, Value value) {
  while (program[value].op == ir::Op::view || program[value].op == ir::Op::pad) value = program[value].operands[0];
  return value;
}

/// The GEMMs that horizontal fusion is likely to put into one launch with this one, which counts too.
std::int64_t count_siblings(const GroupInProgram& source) {
  const ir::Node& own = source.program[source.group.anchors[0]];
  const auto count = std::ranges::count_if(source.fusion.groups, [&](const Group& group) {
    if (group.kind != Group::Kind::contraction) return false;
    const ir::Node& other = source.program[group.anchors[0]];
    return other.shape == own.shape &&
           source.program[other.operands[0]].shape == source.program[own.operands[0]].shape &&
           under_moves(source.program, other.operands[0]) == under_moves(source.program, own.operands[0]);
  });
  return std::min<std::int64_t>(count, kMostTileKernels);
}

/// A tiling of any of the main loops.
struct GemmOption {
  std::variant<GemmTiling, PersistentTiling> tiling;

  std::string name() const {
    return std::visit([](const auto& each) { return each.name(); }, tiling);
  }
};

template <class Tiling>
void append(std::vector<GemmOption>& options, const std::vector<Tiling>& tilings) {
  for (const Tiling& tiling : tilings) options.push_back({tiling});
}

/// The ranked tilings. One that tuning has chosen stays among them, even if the cost model has changed its mind since.
std::vector<GemmOption> options_for(const Target& target, const GemmProblem& gemm) {
  std::vector<GemmOption> options;
  const std::vector<GemmTiling> blocks = rank_gemm_tilings(target, gemm);
  const std::vector<PersistentTiling> rings = rank_persistent_tilings(target, gemm);
  append(options, blocks);
  append(options, rings);
  const auto cycles = [&](const GemmOption& option) {
    return std::visit([&](const auto& each) { return estimate_cycles(target, gemm, each); }, option.tiling);
  };
  if (!rings.empty()) std::ranges::stable_sort(options, {}, cycles);
  if (target.choices == nullptr || target.max_threads == 1) return options;
  const auto answer = target.choices->answers.find(subject_of(target, gemm));
  if (answer == target.choices->answers.end() || std::ranges::count(options, answer->second, &GemmOption::name) > 0)
    return options;
  std::vector<GemmOption> all;
  append(all, all_gemm_tilings(target, gemm));
  append(all, all_persistent_tilings(target, gemm));
  if (const auto chosen = std::ranges::find(all, answer->second, &GemmOption::name); chosen != all.end())
    options.push_back(*chosen);
  return options;
}

std::vector<code::Field> config_of(const GemmTiling& tiling, const Expr& mma) {
  std::vector<code::Field> config{{"Mma", mma},
                                  {"kTilesM", tiling.tiles_m},
                                  {"kTilesN", tiling.tiles_n},
                                  {"kWavesM", tiling.waves_m},
                                  {"kWavesN", tiling.waves_n},
                                  {"kSplitK", tiling.split_k},
                                  {"kPrefetch", tiling.prefetch}};
  if (tiling.kind != GemmKind::direct) config.push_back({"kStages", tiling.stages});
  return config;
}

std::string_view template_of(GemmKind kind) {
  return kind == GemmKind::direct ? "DirectGemm" : kind == GemmKind::staged ? "StagedGemm" : "WgmmaGemm";
}

}  // namespace

Kernel generate_gemm(const GroupInProgram& source, const Target& device) {
  const ir::Node& node = source.program[source.group.anchors[0]];
  const Size& k = source.program[node.operands[0]].shape[2];
  const bool forbids_split_k = node.type == ElementType::float32 && k.most() <= kMostOrderedDepth &&
                               is_quantised_afterwards(source, source.group.anchors[0]);
  const Target target = forbids_split_k               ? in_order(device)
                        : k.most() < kLeastSplitDepth ? without_splitting(device)
                                                      : device;
  const ElementType type = source.program[node.operands[0]].type;
  const Mma mma = mma_for(target, type);
  GemmProblem gemm{type,
                   node.shape[0].most(),
                   node.shape[1].most(),
                   node.shape[2].most(),
                   k.most(),
                   are_operands_plain(source, target, mma, k),
                   forbids_split_k,
                   count_siblings(source),
                   result_lanes(source.program[source.group.root].type, node.shape[2])};
  if (const std::optional<Windows> windows = target.has_wgmma ? overlapping_windows(source) : std::nullopt) {
    gemm.windows = windows->sizes();
    gemm.windows->are_plain = are_windows_plain(source, target, *windows);
  }
  const bool has_weights = is_made_of_weights(source, node.operands[1]);
  const GemmOption option = choose(target, subject_of(target, gemm), options_for(target, gemm));
  if (const auto* persistent = std::get_if<PersistentTiling>(&option.tiling))
    return generate_persistent_gemm(source, target, *persistent, has_weights);
  const auto& tiling = std::get<GemmTiling>(option.tiling);
  const bool is_staged = tiling.kind != GemmKind::direct;
  const std::int64_t k_per_iteration = tiling.k_per_iteration(target, type);
  const Size reach = is_staged ? round_up(k, k_per_iteration) : k;
  const std::int64_t bytes = tiling.shared_bytes(target, type);

  TileKernel kernel{source, target, mma, tiling.rows(), tiling.columns(), tiling.waves()};
  const Expr block = kernel.declare_block(template_of(tiling.kind), config_of(tiling, kernel.mma_type()),
                                          {kernel.writer().extent(ceil_div(k, kernel.step()))},
                                          is_staged || bytes > kMostStaticBytes ? bytes : 0);
  if (is_staged) kernel.defer_plain_loads();
  if (!has_weights) kernel.writer().await_previous();
  kernel.define_loader(named("b"), 1, kernel.first_column(), tiling.columns(), reach);
  kernel.writer().write(call_void(code::member(block, "preload"), {named("b")}));
  if (has_weights) kernel.writer().await_previous();
  kernel.define_loader(named("a"), 0, kernel.first_row(), tiling.rows(), reach);
  return kernel.finish("contraction", call_void(code::member(block, "multiply"), {named("a"), named("b")}));
}

}  // namespace reprise::compiler
