// The masked wave functions, in a source that includes nothing. Each kernel runs as whole waves.
#if defined(__CUDACC_RTC__)
using Mask = unsigned;
#else
using Mask = unsigned long long;
#endif

__device__ Mask all_lanes() { return ~0ull >> (64 - warpSize); }
__device__ Mask every_fourth(int first) { return all_lanes() & 0x1111111111111111ull << first; }

extern "C" __global__ void shuffles(Report* report) {
  const int lane = __lane_id();
  const Mask all = all_lanes();
  CHECK(lane == threadIdx.x % warpSize);
  CHECK(__shfl_sync(all, lane * 3, 5) == 15);
  CHECK(__shfl_sync(all, lane + 0.5, 1, 8) == lane / 8 * 8 + 1.5);
  CHECK(__shfl_up_sync(all, lane, 3) == (lane < 3 ? lane : lane - 3));
  CHECK(__shfl_down_sync(all, 1ll * lane << 40, 2, 16) >> 40 == (lane % 16 < 14 ? lane + 2 : lane));
  CHECK(__shfl_xor_sync(all, 1.0f * lane, warpSize / 2) == (lane ^ warpSize / 2));
  CHECK(float(__shfl_xor_sync(all, __half(1.0f * lane), 1)) == (lane ^ 1));
  if (lane % 4 == 1) CHECK(__shfl_sync(every_fourth(1), lane, 9) == 9);
}

extern "C" __global__ void votes(Report* report) {
  const int lane = __lane_id();
  const Mask all = all_lanes(), mine = every_fourth(lane % 4);
  CHECK(__ballot_sync(all, lane % 4 == 2) == every_fourth(2));
  CHECK(__ballot_sync(mine, 1) == mine);
  CHECK(!!__any_sync(mine, lane == 7) == (lane % 4 == 3));
  CHECK(!!__all_sync(mine, lane != 8) == (lane % 4 != 0));
  CHECK(__match_any_sync(all, 1ll * (lane % 4) << 35) == mine);
  CHECK(__match_any_sync(mine, lane / 8) == (mine & 0xffull << lane / 8 * 8));
  int are_equal = 0;
  CHECK(__match_all_sync(mine, lane % 4, &are_equal) == mine && are_equal);
  CHECK(__match_all_sync(all, int{lane == 9}, &are_equal) == 0 && !are_equal);
  CHECK(__reduce_add_sync(all, lane) == warpSize * (warpSize - 1) / 2);
  CHECK(__reduce_min_sync(mine, -lane) == 4 - warpSize - lane % 4);
  CHECK(__reduce_or_sync(all, 1u << lane % 3) == 7);
  __syncwarp();
  const unsigned long long below = __lanemask_lt(), above = __lanemask_gt();
  CHECK(below == __lanemask_eq() - 1 && (above & 0xffff) == (0xfffeull << lane & 0xffff));
  if (lane % 4 == 3) CHECK(__activemask() == every_fourth(3));
}

extern "C" __global__ void wave_barrier(Report* report) {
  __shared__ int values[128];
  for (int round = 0; round < 3; ++round) {
    if (threadIdx.x % 2 == 0) values[threadIdx.x] = __shfl_sync(all_lanes() & 0x5555555555555555, round, 0);
    if (threadIdx.x % 2 == 1) values[threadIdx.x] = round;
    __syncwarp();
    CHECK(values[threadIdx.x ^ 31] == round);
    __syncwarp(all_lanes());
  }
}
