// What only hipRTC and the cpu provider take. The kernel runs as whole waves.
extern "C" __global__ void amd(Report* report) {
  const int lane = __lane_id();
  float moved, product, fused;
  asm volatile("v_mov_b32_e32 %0, %1" : "=v"(moved) : "v"(lane + 0.5f));
  asm("v_mul_f32 %0, %1, %1\n" : "=v"(product) : "v"(opaque(3.0f)));
  asm("v_fma_f32 %0, %3, %2, %1" : "=v"(fused) : "v"(opaque(1.0f)), "v"(opaque(2.0f)), "v"(opaque(5.0f)));
  unsigned bits = opaque(0b1100);
  asm("v_xor_b32 %0, %0, %1" : "+v"(bits) : "v"(opaque(0b1010)));
  CHECK(moved == lane + 0.5f && product == 9 && fused == 11 && bits == 0b0110);

  CHECK(__builtin_amdgcn_readlane(lane * 2, 7) == 14);
  CHECK(__builtin_amdgcn_ds_bpermute(4 * (lane ^ 3), lane) == (lane ^ 3));
  if (lane >= 5) CHECK(__builtin_amdgcn_readfirstlane(opaque(lane)) == 5);
  CHECK(__builtin_amdgcn_udot4(opaque(0x01ff0203), 0x04020506, 10, false) == 552);
  CHECK(__builtin_amdgcn_rcpf(opaque(4.0f)) == 0.25f && __builtin_nontemporal_load(&moved) == moved);

  __shared__ float total;
  if (threadIdx.x == 0) __hip_atomic_store(&total, 1.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  __hip_atomic_fetch_add(&total, 2.0f, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP);
  __syncthreads();
  CHECK(__hip_atomic_load(&total, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP) == 1 + 2 * blockDim.x);

  using Cell = int;
  int cells[6] = {1, 2, 3, 4, 5, 6};
  Cell(*rows)[3] = reinterpret_cast<decltype(rows)>(cells);
  CHECK(rows[1][opaque(0)] == 4);
}
