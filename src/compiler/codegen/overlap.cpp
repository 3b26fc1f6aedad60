#include "compiler/codegen/overlap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "compiler/codegen/horizontal_fusion.hpp"
#include "compiler/codegen/writer.hpp"
#include "compiler/schedule/choices.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {
namespace {

// Weights up to about half of the L2 cache stay there from one run to the next.
constexpr std::size_t kMostCachedWeights = 20 << 20;
constexpr std::size_t kFewestPrefetched = 256 << 10;
constexpr std::size_t kMostPrefetched = 12 << 20;

/// Runs `first` in each block, before the kernel's own code. Only `first` sees the buffers after the first `own`.
void prepend(Launch& launch, const Stmt& first, const Exprs& pointers, std::size_t own) {
  Exprs arguments{code::block_index()};
  arguments.insert(arguments.end(), pointers.begin(), pointers.begin() + static_cast<std::ptrdiff_t>(own));
  const Stmt rest = call_void(code::part(launch.kernel.function, 0), arguments);
  launch.kernel.function = code::lambda(pointers, code::sequence({first, rest}));
}

/// The launch's largest constant, if that is large and all of it is read. An embedding table is not.
std::optional<std::size_t> weights_of(const Schedule& schedule, const Launch& launch) {
  const auto bytes = [&](std::size_t id) {
    const Buffer& buffer = schedule.buffers[id];
    return buffer.kind == Buffer::Kind::constant && buffer.bytes <= launch.work.bytes ? buffer.bytes : 0;
  };
  const std::size_t largest = std::ranges::max(launch.buffers, {}, bytes);
  return bytes(largest) >= kFewestPrefetched ? std::optional{largest} : std::nullopt;
}

void prefetch(Schedule& schedule, Launch& launch, std::size_t weights) {
  if (std::ranges::count(launch.buffers, weights) > 0) return;
  const std::size_t own = launch.buffers.size();
  launch.buffers.push_back(weights);
  const Exprs pointers = pointers_of(launch, schedule);
  const std::size_t slot = launch.kernel.integers.size();
  launch.kernel.integers.push_back(launch.blocks);
  const std::size_t bytes = std::min(schedule.buffers[weights].bytes, kMostPrefetched);
  std::vector<Stmt> first;
  if (!launch.blocks.is_fixed()) first.push_back(code::read_integer(slot));
  first.push_back(
      call_void(code::device_name("prefetch_to_l2"), {pointers.back(), static_cast<int>(bytes), code::integer(slot)}));
  prepend(launch, code::sequence(first), pointers, own);
}

/// Memory is mostly idle during a small matmul, so each one fetches the weights of the next into the L2 cache.
void prefetch_weights(Schedule& schedule) {
  std::vector<std::pair<Launch*, std::size_t>> readers;
  std::set<std::size_t> seen;
  std::size_t total = 0;
  for (Launch& launch : schedule.launches) {
    if (const std::optional<std::size_t> weights = weights_of(schedule, launch)) {
      readers.emplace_back(&launch, *weights);
      if (seen.insert(*weights).second) total += schedule.buffers[*weights].bytes;
    }
  }
  if (total <= kMostCachedWeights) return;
  for (std::size_t i = 0; i < readers.size(); ++i)
    prefetch(schedule, *readers[i].first, readers[(i + 1) % readers.size()].second);
}

bool fills_its_unit(const Launch& launch, const Target& target) {
  return 2 * launch.kernel.shared_bytes > target.shared_bytes;
}

/// A norm is too short to hide the loads of the next GEMM's weights, so it lets that GEMM start sooner. One whose
/// blocks each fill a compute unit cannot pile up.
void release_early(Schedule& schedule, const Target& target) {
  constexpr int kMostResidentThreads = 1024;
  bool is_awaited = false;
  for (Launch& launch : std::views::reverse(schedule.launches)) {
    const bool is_light = !launch.uses_matrix_unit && launch.kernel.shared_bytes == 0 &&
                          launch.blocks.most() * launch.kernel.threads <= kMostResidentThreads * target.compute_units;
    if (is_light && is_awaited) {
      prepend(launch, call_void(code::device_name("release_next")), pointers_of(launch, schedule),
              launch.buffers.size());
    } else {
      is_awaited = launch.kernel.kind == "contraction" && fills_its_unit(launch, target);
    }
  }
}

/// Spreading leaves the next kernel less room to start early in, so the tuner may decide against it.
bool is_spread(Launch& launch, const Target& target) {
  if (launch.work.choices.empty()) return true;
  const Question question{fmt::format("blocks of {}", launch.work.choices.begin()->first), {"spread", "packed"}};
  const std::size_t place = choose(target, question);
  launch.work.choices[question.subject] = question.options[place];
  return place == 0;
}

/// Blocks that start early go to the compute units with most room, which are those that the previous kernel left idle.
/// There they slow each other down. So a small grid claims enough shared memory to keep each unit to its share.
void spread(Launch& launch, const Target& target) {
  constexpr std::int64_t kFewestBlocks = 17;
  constexpr std::int64_t kMostOnAUnit = 4;
  constexpr int kReservedBytes = 1 << 10;
  KernelTemplate& kernel = launch.kernel;
  const std::int64_t share = ceil_div(launch.blocks.most(), target.compute_units);
  // A kernel without dynamic shared memory has static memory of its own, so fewer blocks than its share might fit.
  const std::int64_t most = kernel.shared_bytes > 0 ? kMostOnAUnit : 1;
  const auto bytes = static_cast<int>((target.shared_bytes + kReservedBytes) / (share + 1));
  const bool has_tiles = kernel.kind == "contraction" || kernel.kind == "attention" || kernel.kind == "chain";
  if (has_tiles && launch.blocks.most() >= kFewestBlocks && share <= most && kernel.shared_bytes < bytes &&
      !fills_its_unit(launch, target) && is_spread(launch, target))
    kernel.shared_bytes = bytes;
}

}  // namespace

void overlap_launches(Schedule& schedule, const Target& target) {
  if (!target.early_start) return;
  prefetch_weights(schedule);
  release_early(schedule, target);
  for (Launch& launch : schedule.launches) spread(launch, target);
}

}  // namespace reprise::compiler
