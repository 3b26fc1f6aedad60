#include "compiler/codegen/overlap.hpp"

#include <fmt/format.h>

#include <algorithm>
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
constexpr double kFewestOperationsForAByte = 20;

/// Runs `first` in each block, before the kernel's own code. Only `first` sees the buffers after the first `own`.
void prepend(Launch& launch, const Stmt& first, const Exprs& pointers, std::size_t own) {
  Exprs arguments{code::block_index()};
  arguments.insert(arguments.end(), pointers.begin(), pointers.begin() + static_cast<std::ptrdiff_t>(own));
  const Stmt rest = call_void(code::part(launch.kernel.function, 0), arguments);
  launch.kernel.function = code::lambda(pointers, code::sequence({first, rest}));
}

/// A launch that reads large constants whole. An embedding table is not read so.
struct WeightReader {
  Launch* launch = nullptr;
  std::vector<std::size_t> weights;
  std::size_t bytes = 0;
};

WeightReader reader_of(const Schedule& schedule, Launch& launch) {
  WeightReader reader{&launch};
  for (const std::size_t id : launch.buffers) {
    const Buffer& buffer = schedule.buffers[id];
    if (buffer.kind != Buffer::Kind::constant || buffer.bytes < kFewestPrefetched || buffer.bytes > launch.work.bytes)
      continue;
    reader.weights.push_back(id);
    reader.bytes += buffer.bytes;
  }
  return reader;
}

/// Takes the same share of each of the weights, so that the first blocks of their reader find all that they need.
void prefetch(Schedule& schedule, Launch& launch, const WeightReader& next) {
  if (std::ranges::find_first_of(launch.buffers, next.weights) != launch.buffers.end()) return;
  const std::size_t own = launch.buffers.size();
  launch.buffers.insert(launch.buffers.end(), next.weights.begin(), next.weights.end());
  const Exprs pointers = pointers_of(launch, schedule);
  const std::size_t slot = launch.kernel.integers.size();
  launch.kernel.integers.push_back(launch.blocks);
  std::vector<Stmt> first;
  if (!launch.blocks.is_fixed()) first.push_back(code::read_integer(slot));
  for (std::size_t i = own; i < pointers.size(); ++i) {
    const std::size_t bytes =
        schedule.buffers[launch.buffers[i]].bytes * std::min(next.bytes, kMostPrefetched) / next.bytes;
    first.push_back(
        call_void(code::device_name("prefetch_to_l2"), {pointers[i], static_cast<int>(bytes), code::integer(slot)}));
  }
  prepend(launch, code::sequence(first), pointers, own);
}

/// Memory is mostly idle during a small matmul, so each one fetches the weights of the next into the L2 cache.
void prefetch_weights(Schedule& schedule) {
  std::vector<WeightReader> readers;
  std::set<std::size_t> seen;
  std::size_t total = 0;
  for (Launch& launch : schedule.launches) {
    WeightReader reader = reader_of(schedule, launch);
    for (const std::size_t id : reader.weights) total += seen.insert(id).second ? schedule.buffers[id].bytes : 0;
    if (!reader.weights.empty()) readers.push_back(std::move(reader));
  }
  if (total <= kMostCachedWeights) return;
  for (std::size_t i = 0; i < readers.size(); ++i) {
    // Larger weights of its own would push them out again, and with few rows it needs the bandwidth itself.
    const Work& work = readers[i].launch->work;
    if (readers[i].bytes <= kMostCachedWeights &&
        work.operations >= kFewestOperationsForAByte * static_cast<double>(work.bytes))
      prefetch(schedule, *readers[i].launch, readers[(i + 1) % readers.size()]);
  }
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
  const bool has_tiles = kernel.kind == "contraction" || kernel.kind == "attention" || kernel.kind == "chain" ||
                         kernel.kind == "packed_product";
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
