// What all the kernels share. The files of this folder are compiled as one text, and this one comes first.
//
// A signal is [channels][BLOCK] floats, and a ring is [channels][length], indexed by position in the stream. The host
// defines:
//
//   BLOCK      the samples in a block
//   BINS       the power of two at or above BLOCK
//   GROUP      the bins that one thread multiplies
//   PERIOD     the blocks in a long partition of an impulse response
//   HOST       1 on the plain cpu device, where a thread block is one thread
//   RESAMPLED  1 if these kernels run at another rate than the session's

struct Clock {
  long long now;  ///< The samples since the last reset.
  int due;        ///< If RESAMPLED: how many samples of this block are real.
  int passed;     ///< If RESAMPLED: the samples of earlier blocks in the same replay.
};
__device__ Clock sample_clock;

#define EACH_ITEM(i, count) \
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < (count); i += gridDim.x * blockDim.x)
#define EACH_IN_BLOCK(i, count) for (int i = threadIdx.x; i < (count); i += blockDim.x)
#if defined(__REPRISE_CPU__)
#define UNROLL(...)
#else
#define PRAGMA(text) _Pragma(#text)
#define UNROLL(...) PRAGMA(unroll __VA_ARGS__)
#endif

/// Every kernel starts with this, so that it can be launched while the one before is running.
__device__ inline void await_previous() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;\ngriddepcontrol.launch_dependents;" ::: "memory");
#endif
}

/// The test `x - x == 0` would not do: if x is a product, a compiler may fuse that into the subtraction.
__device__ inline float finite(float x) { return fabsf(x) <= 0x1.fffffep127f ? x : 0; }
__device__ inline long long now() { return sample_clock.now; }
__device__ inline long long blocks_done() { return now() / BLOCK; }
/// With none due, a kernel must leave its state as it is. Only stages that take any count get a part of a block.
__device__ inline int due() { return RESAMPLED ? sample_clock.due : BLOCK; }
/// `length` is a power of two.
template <class T>
__device__ inline T& at(T* ring, int length, int channel, long long position) {
  return ring[static_cast<long long>(channel) * length + (position & (length - 1))];
}

/// A Control: the samples left in its ramp, then each value's target and step.
__device__ inline double ramped(const double* control, int value, int sample) {
  const double left = control[0] - (RESAMPLED ? sample_clock.passed : 0) - sample - 1;
  return control[1 + 2 * value] - control[2 + 2 * value] * (left > 0 ? left : 0);
}

extern "C" __global__ void tick() {
  await_previous();
  sample_clock.now += due();
}

// A chain's first and last kernels reach the host's memory themselves. Volatile pointers give their loads and stores
// system scope. With plain ones, gfx12 may read the last block's samples from its cache, or keep new ones from the
// host. Samples that are not finite become silence.

__device__ inline float take(const volatile float* in) { return finite(*in); }

__device__ inline void give(volatile float* out, float value) {
  float sample = finite(value);
#if defined(__REPRISE_CPU__)
  __atomic_store(out, &sample, __ATOMIC_RELEASE);
#else
  *out = sample;
#endif
}

/// Copies a block in from host memory. That is slow to read, so the first load overlaps with fetching the controls.
extern "C" __global__ void receive(const volatile float* in, float* out, int count) {
  const int first = blockIdx.x * blockDim.x + threadIdx.x;
  const float early = first < count ? in[first] : 0;
  await_previous();
  EACH_ITEM(i, count) out[i] = i == first ? finite(early) : take(in + i);
}

/// Copies a block out to the host, which polls for it. With `follows`, the host sees these samples only after those of
/// the previous kernel.
extern "C" __global__ void deliver(const float* in, volatile float* out, int first, int end, int follows) {
  await_previous();
  if (follows) __threadfence_system();
  EACH_ITEM(i, end - first) give(out + first + i, in[first + i]);
}

/// The share of `coming` starts below zero if it must first run unheard.
extern "C" __global__ void crossfade(const float* leaving, float* coming, int count, const double* control) {
  await_previous();
  EACH_ITEM(i, count)
  coming[i] = leaving[i] + static_cast<float>(fmax(ramped(control, 0, i % BLOCK), 0.0)) * (coming[i] - leaving[i]);
}

extern "C" __global__ void remember(const float* in, float* ring, int length, int channels) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) {
    if (i % BLOCK < due()) at(ring, length, i / BLOCK, now() + i % BLOCK) = finite(in[i]);
  }
}

/// Work that comes once in `period` blocks falls in a different block for each pair of channels. This counts the blocks
/// as that channel sees them.
__device__ inline long long staggered(long long count, int channel, int period) { return count + channel / 2 % period; }

/// Copies the newest items of some rings into others, with a thread block for each ring. An item has `width` floats. A
/// channel has `period` rings, and `pace` items are added to each in that many blocks.
extern "C" __global__ void inherit(const float* from, int from_length, float* to, int to_length, int width, int pace,
                                   int period) {
  await_previous();
  const long long ring = blockIdx.x;
  const long long added = staggered(blocks_done() * pace, blockIdx.x / period, period) / period;
  EACH_IN_BLOCK(i, (from_length < to_length ? from_length : to_length) * width) {
    const auto place = [&](int length) {
      return (ring * length + (added + length - 1 - i / width) % length) * width + i % width;
    };
    to[place(to_length)] = from[place(from_length)];
  }
}

/// Output c sums the routes from firsts[c] up to firsts[c + 1]. Each has an input, and a gain in `control`.
extern "C" __global__ void mix(const float* in, volatile float* out, int channels, const int* firsts, const int* inputs,
                               const double* control) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) {
    double sum = 0;
    for (int route = firsts[i / BLOCK]; route < firsts[i / BLOCK + 1]; ++route)
      sum += ramped(control, route, i % BLOCK) * in[inputs[route] * BLOCK + i % BLOCK];
    give(out + i, static_cast<float>(sum));
  }
}
