// Cooperative groups. The kernels run as blocks of 32 x 4, except where they say otherwise.
#include <hip/hip_cooperative_groups.h>

namespace cg = cooperative_groups;

/// Not commutative: the function x -> a x + b.
struct Affine {
  unsigned a, b;
};
struct Compose {
  __device__ Affine operator()(Affine f, Affine g) const { return {g.a * f.a, g.a * f.b + g.b}; }
};

__device__ int sum_through_memory(cg::thread_group group, int* values, int value) {
  for (unsigned half = group.size() / 2; half > 0; half /= 2) {
    values[group.thread_rank()] = value;
    group.sync();
    if (group.thread_rank() < half) value += values[group.thread_rank() + half];
    cg::sync(group);
  }
  return value;
}

extern "C" __global__ void blocks(Report* report) {
  __shared__ int values[128];
  const cg::thread_block block = cg::this_thread_block();
  const int rank = threadIdx.y * 32 + threadIdx.x;
  CHECK(block.size() == 128 && block.thread_rank() == rank && block.group_dim().y == 4);
  CHECK(block.group_index().x == blockIdx.x && block.thread_index().y == threadIdx.y);
  CHECK(sum_through_memory(block, values, rank) == 127 * 64 || rank != 0);
  const cg::thread_group tile = cg::tiled_partition(block, opaque(16));
  CHECK(sum_through_memory(tile, values + rank / 16 * 16, rank) == 16 * rank + 120 || rank % 16 != 0);
  CHECK(cg::this_thread().size() == 1 && !cg::this_grid().is_valid());
}

template <unsigned kSize>
__device__ void check_tile(Report* report) {
  const cg::thread_block_tile<kSize> tile = cg::tiled_partition<kSize>(cg::this_thread_block());
  const int thread = threadIdx.y * 32 + threadIdx.x, rank = thread % kSize, first = thread - rank;
  CHECK(tile.thread_rank() == rank && tile.meta_group_rank() == thread / kSize &&
        tile.meta_group_size() == 128 / kSize);
  CHECK(tile.shfl(thread, kSize - 1) == first + kSize - 1);
  CHECK(tile.shfl_up(thread + 0.5, 2) == thread + (rank < 2 ? 0.5 : -1.5));
  CHECK(tile.shfl_down(thread, 1) == thread + (rank + 1 < kSize));
  CHECK(tile.shfl_xor(thread, kSize / 2) == (thread ^ kSize / 2));
  CHECK(tile.ballot(rank == 1 || rank == kSize - 1) == (2 | 1ull << (kSize - 1)));
  CHECK(!!tile.any(thread == 127) == (first + kSize == 128) && !!tile.all(thread != 0) == (first != 0));
  CHECK(tile.match_any(rank / 2) == 3ull << rank / 2 * 2);
  CHECK(cg::reduce(tile, thread, cg::plus<int>()) == first * kSize + kSize * (kSize - 1) / 2);
  CHECK(cg::reduce(tile, -1.0f * thread, cg::greater<float>()) == -first);
  CHECK(cg::exclusive_scan(tile, 2) == 2 * rank);
  unsigned expected = 0;
  for (int before = 0; before <= rank; ++before) expected = 3 * expected + before;
  CHECK(cg::inclusive_scan(tile, Affine{3, 0u + rank}, Compose{}).b == expected);
  const auto pair = cg::tiled_partition<2>(tile);
  CHECK(pair.meta_group_rank() == rank / 2 && pair.shfl(thread, 1) == (thread | 1));
  // Tiles need not keep in step.
  for (int round = 0; round < thread / kSize % 3; ++round) CHECK(tile.shfl(thread + round, 0) == first + round);
}

extern "C" __global__ void tiles(Report* report) {
  check_tile<4>(report);
  check_tile<32>(report);
#if defined(__REPRISE_CPU_cpu__) || defined(__GFX9__)
  check_tile<64>(report);
#endif
}

/// As a block of 40.
extern "C" __global__ void short_tile(Report* report) {
  const auto tile = cg::tiled_partition<16>(cg::this_thread_block());
  static_assert(decltype(tile)::size() == 16);
  // On cpu, a lambda with a wave operation makes each variable a possible callee, and these are still declarations.
  const auto sum = [&](int x) { return cg::reduce(tile, x, cg::plus<int>()); };
  int first(1), second(2);
  CHECK(sum(first) + sum(second) == (threadIdx.x < 32 ? 48 : 24));
}

extern "C" __global__ void coalesced(Report* report) {
  const int lane = (threadIdx.y * 32 + threadIdx.x) % warpSize;
  if (lane % 3 == 1) {
    const cg::coalesced_group active = cg::coalesced_threads();
    const int count = (warpSize + 1) / 3;
    CHECK(active.size() == count && active.thread_rank() == lane / 3);
    CHECK(active.shfl(lane, 2) == 7 && active.shfl_down(lane, 1) == (lane / 3 + 1 < count ? lane + 3 : lane));
    CHECK(active.ballot(lane == 4 || lane == 10) == 0b1010);
    CHECK(cg::inclusive_scan(active, 1) == lane / 3 + 1);
    CHECK(cg::tiled_partition(active, 4).shfl(lane, 0) == lane / 12 * 12 + 1);
  }
  const auto tile = cg::tiled_partition<32>(cg::this_thread_block());
  const cg::coalesced_group half = cg::binary_partition(tile, lane % 32 >= 10);
  CHECK(cg::reduce(half, 1, cg::plus<int>()) == (lane % 32 >= 10 ? 22 : 10));
  const cg::coalesced_group fifth = cg::labeled_partition(tile, lane % 32 % 5);
  CHECK(fifth.thread_rank() == lane % 32 / 5 && fifth.meta_group_rank() == lane % 32 % 5 &&
        fifth.meta_group_size() == 5);
}

/// Each round, every thread reads what a thread of the next block wrote. At most 1,024 threads.
extern "C" __global__ void whole_grid(Report* report, unsigned* values) {
  const cg::grid_group grid = cg::this_grid();
  const unsigned next = (grid.thread_rank() + 128) % grid.size();
  CHECK(grid.is_valid() && grid.size() == 128 * gridDim.x && grid.block_rank() == blockIdx.x);
  for (unsigned round = 1; round <= 3; ++round) {
    values[grid.thread_rank()] = round * 1024 + grid.thread_rank();
    grid.sync();
    CHECK(values[next] == round * 1024 + next);
    cg::sync(grid);
  }
}
