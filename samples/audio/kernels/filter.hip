// Cascades of biquads.

/// Biquads in direct form I, which handles changing coefficients smoothly. Low corner frequencies need doubles.
template <int kSections>
struct Cascade {
  double weights[5 * kSections];   ///< b0, b1, b2, a1 and a2 of each.
  double past[2 * kSections + 2];  ///< The last two inputs of each, and then the last two outputs.

  __device__ void tune(const double* control, int first, int sample) {
    UNROLL() for (int k = 0; k < 5 * kSections; ++k) weights[k] = ramped(control, 5 * first + k, sample);
  }

  __device__ double step(double x) {
    UNROLL() for (int s = 0; s < kSections; ++s) {
      const double* w = weights + 5 * s;
      double* p = past + 2 * s;
      const double y = w[0] * x + (w[1] * p[0] + w[2] * p[1] - w[4] * p[3] - w[3] * p[2]);
      p[1] = p[0];
      p[0] = x;
      x = y;
    }
    past[2 * kSections + 1] = past[2 * kSections];
    past[2 * kSections] = x;
    return x;
  }
};

// On a GPU a channel's sections form a pipeline: each has a lane, which works one sample behind the lane before it. The
// host runs several sections in its one thread. stages/cascade.cpp has the same numbers.
constexpr int kFilterLanes = HOST ? 1 : 8;
constexpr int kFilterChannels = HOST ? 1 : 4;

/// Filters `samples` in place. `state` is this lane's, or null for a lane that has nothing to do.
template <int kSections>
__device__ void run_lane(float* samples, double* state, const double* control, int section, int lane, int lanes) {
  Cascade<kSections> cascade;
  UNROLL() for (int k = 0; k < 2 * kSections + 2; ++k) cascade.past[k] = state ? state[k] : 0;
  cascade.tune(control, section, 0);
  const bool is_ramping = control[0] > 0;
  const int count = due();
  double y = 0;
  UNROLL(1) for (int i = -lane; i < count + lanes - 1 - lane; ++i) {
#if !HOST
    y = __shfl_up(y, 1, kFilterLanes);
#endif
    if (state && i >= 0 && i < count) {
      if (is_ramping) cascade.tune(control, section, i);
      y = cascade.step(lane == 0 ? samples[i] : y);
      if (lane == lanes - 1) samples[i] = static_cast<float>(y);
    }
  }
  // An overflow must not ring on, and a decay must not reach the slow subnormal numbers.
  UNROLL() for (int k = 0; k < 2 * kSections + 2; ++k) {
    const double size = fabs(cascade.past[k]);
    if (state) state[k] = size > 1e-30 && size < 1e30 ? cascade.past[k] : 0;
  }
}

/// Runs `lanes` * kSections sections from `first` on. Input from the host is read while the controls are fetched.
template <int kSections>
__global__ void filter(const volatile float* in, volatile float* out, int channels, double* state,
                       const double* control, int first, int lanes, int is_from_host) {
  __shared__ float tile[kFilterChannels][BLOCK + 1];
  if (!is_from_host) await_previous();
  for (int base = blockIdx.x * kFilterChannels; base < channels; base += gridDim.x * kFilterChannels) {
    const int rows = channels - base < kFilterChannels ? channels - base : kFilterChannels;
    EACH_IN_BLOCK(i, rows * BLOCK) tile[i / BLOCK][i % BLOCK] = take(in + base * BLOCK + i);
    if (is_from_host) await_previous();
    __syncthreads();
    if (threadIdx.x < kFilterChannels * kFilterLanes) {
      const int row = threadIdx.x / kFilterLanes;
      const int lane = threadIdx.x % kFilterLanes;
      const bool works = row < rows && lane < lanes;
      double* own = works ? state + ((base + row) * lanes + lane) * (2 * kSections + 2) : nullptr;
      run_lane<kSections>(tile[row], own, control, first + (works ? lane * kSections : 0), lane, lanes);
    }
    __syncthreads();
    EACH_IN_BLOCK(i, rows * BLOCK) give(out + base * BLOCK + i, tile[i / BLOCK][i % BLOCK]);
  }
}
