// The limiter.

/// Runs as one thread block. A "cut" is a gain reduction, 1 - gain. Each required cut is held for the look-ahead and
/// then averaged over it, so the gain has fully fallen when its peak comes out. `control` has the ceiling, and the
/// fraction of a cut that remains after one sample.
extern "C" __global__ void plan_gains(const float* in, int channels, double* needed, double* held, int length,
                                      int ahead, double* gains, const double* control) {
  await_previous();
  const long long start = now();
  EACH_IN_BLOCK(i, BLOCK) {
    float peak = 0;
    for (int c = 0; c < channels; ++c) peak = fmaxf(peak, fabsf(finite(in[c * BLOCK + i])));
    const double ceiling = ramped(control, 0, i);
    at(needed, length, 0, start + i) = peak > ceiling ? 1 - ceiling / peak : 0;
  }
  __syncthreads();
  __shared__ double cuts[BLOCK];
  EACH_IN_BLOCK(i, BLOCK) {
    double most = 0;
    for (int k = 0; k <= ahead; ++k) most = fmax(most, at(needed, length, 0, start + i - k));
    cuts[i] = most;
  }
  __syncthreads();
  if (threadIdx.x == 0) {
    double cut = at(held, length, 0, start - 1);
    const double kept = ramped(control, 1, BLOCK - 1);
    for (int i = 0; i < BLOCK; ++i) at(held, length, 0, start + i) = cut = fmax(cuts[i], cut > 1e-30 ? cut * kept : 0);
  }
  __syncthreads();
  EACH_IN_BLOCK(i, BLOCK) {
    double sum = 0;
    for (int k = 0; k <= ahead; ++k) sum += 1 - at(held, length, 0, start + i - k);
    gains[i] = sum / (ahead + 1);
  }
}

extern "C" __global__ void apply_gains(const float* ring, int length, volatile float* out, int channels, int delay,
                                       const double* gains) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK)
  give(out + i, static_cast<float>(at(ring, length, i / BLOCK, now() + i % BLOCK - delay) * gains[i % BLOCK]));
}
