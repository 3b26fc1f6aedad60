// The pipeline's kernels. A signal is [channels][BLOCK] floats, and a ring is [channels][length], indexed by position
// in the stream. The host defines BLOCK, BINS (the power of two at or above it) and GROUP (bins for one thread).

/// The number of blocks since the last reset.
__device__ unsigned long long blocks;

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

__device__ inline float finite(float x) { return x - x == 0 ? x : 0; }
__device__ inline long long now() { return static_cast<long long>(blocks) * BLOCK; }
/// `length` is a power of two.
template <class T>
__device__ inline T& at(T* ring, int length, int channel, long long position) {
  return ring[static_cast<long long>(channel) * length + (position & (length - 1))];
}

/// A Control: the samples left in its ramp, then each value's target and step.
__device__ inline double ramped(const double* control, int value, int sample) {
  const double left = control[0] - sample - 1;
  return control[1 + 2 * value] - control[2 + 2 * value] * (left > 0 ? left : 0);
}

extern "C" __global__ void tick() {
  await_previous();
  ++blocks;
}

// The host's memory is reached only through volatile pointers, which give loads and stores system scope. With plain
// ones, gfx12 may read the last block's samples from its cache, or keep new ones from the host.

/// Copies a block in from host memory. That is slow to read, so the first load overlaps with fetching the controls.
/// Samples that are not finite become silence.
extern "C" __global__ void receive(const volatile float* in, float* out, int count) {
  const int first = blockIdx.x * blockDim.x + threadIdx.x;
  const float early = first < count ? in[first] : 0;
  await_previous();
  EACH_ITEM(i, count) out[i] = finite(i == first ? early : static_cast<float>(in[i]));
}

/// Copies a block out to the host, which polls for it. With `follows`, the host sees these samples only after those of
/// the previous kernel.
extern "C" __global__ void deliver(const float* in, volatile float* out, int first, int end, int follows) {
  await_previous();
  if (follows) __threadfence_system();
  EACH_ITEM(i, end - first) {
    float sample = finite(in[first + i]);
#if defined(__REPRISE_CPU__)
    __atomic_store(out + first + i, &sample, __ATOMIC_RELEASE);
#else
    out[first + i] = sample;
#endif
  }
}

extern "C" __global__ void crossfade(const float* leaving, float* coming, int count, const double* control) {
  await_previous();
  EACH_ITEM(i, count)
  coming[i] = leaving[i] + static_cast<float>(ramped(control, 0, i % BLOCK)) * (coming[i] - leaving[i]);
}

/// Copies the newest items of one ring into another. An item has `width` floats, and a block adds `pace` of them.
extern "C" __global__ void inherit(const float* from, int from_length, float* to, int to_length, int channels,
                                   int width, int pace) {
  await_previous();
  const int kept = from_length < to_length ? from_length : to_length;
  EACH_ITEM(i, channels * kept) {
    const auto start = [&](long long length) {
      return (i / kept * length + (static_cast<long long>(blocks) * pace + length - 1 - i % kept) % length) * width;
    };
    const float* source = from + start(from_length);
    float* target = to + start(to_length);
    for (int k = 0; k < width; ++k) target[k] = source[k];
  }
}

/// Output c sums the routes from firsts[c] up to firsts[c + 1]. Each has an input, and a gain in `control`.
extern "C" __global__ void mix(const float* in, float* out, int channels, const int* firsts, const int* inputs,
                               const double* control) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) {
    double sum = 0;
    for (int route = firsts[i / BLOCK]; route < firsts[i / BLOCK + 1]; ++route)
      sum += ramped(control, route, i % BLOCK) * in[inputs[route] * BLOCK + i % BLOCK];
    out[i] = static_cast<float>(sum);
  }
}

// ---- Filters

/// Biquads in direct form I, which handles changing coefficients smoothly. Low corner frequencies need doubles.
template <int kSections>
struct Cascade {
  double weights[5 * kSections];   ///< b0, b1, b2, a1 and a2 of each.
  double past[2 * kSections + 2];  ///< The last two inputs of each, and then the last two outputs.

  __device__ void tune(const double* control, int first, int sample) {
    UNROLL() for (int k = 0; k < 5 * kSections; ++k) weights[k] = ramped(control, 5 * first + k, sample);
  }

  __device__ float step(double x) {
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
    return static_cast<float>(x);
  }

  /// The next samples load while these are filtered.
  __device__ void run(const float* in, float* out) {
    constexpr int kChunk = 8;
    float next[kChunk];
    UNROLL() for (int k = 0; k < kChunk; ++k) next[k] = in[k];
    UNROLL(1) for (int i = 0; i + kChunk <= BLOCK; i += kChunk) {
      UNROLL() for (int k = 0; k < kChunk; ++k) {
        const float x = next[k];
        if (i + kChunk + k < BLOCK) next[k] = in[i + kChunk + k];
        out[i + k] = step(x);
      }
    }
    UNROLL() for (int k = 0; k < BLOCK % kChunk; ++k) out[BLOCK - BLOCK % kChunk + k] = step(next[k]);
  }
};

/// The sections from `first` on.
template <int kSections>
__global__ void filter(const float* in, float* out, int channels, double* state, const double* control, int first) {
  await_previous();
  EACH_ITEM(c, channels) {
    Cascade<kSections> cascade;
    UNROLL() for (int k = 0; k < 2 * kSections + 2; ++k) cascade.past[k] = state[k * channels + c];
    if (control[0] > 0) {
      UNROLL(1) for (int i = 0; i < BLOCK; ++i) {
        cascade.tune(control, first, i);
        out[c * BLOCK + i] = cascade.step(in[c * BLOCK + i]);
      }
    } else {
      cascade.tune(control, first, 0);
      cascade.run(in + c * BLOCK, out + c * BLOCK);
    }
    // An overflow must not ring on, and a decay must not reach the slow subnormal numbers.
    UNROLL() for (int k = 0; k < 2 * kSections + 2; ++k) {
      const double size = fabs(cascade.past[k]);
      state[k * channels + c] = size > 1e-30 && size < 1e30 ? cascade.past[k] : 0;
    }
  }
}

// ---- Convolution, by overlap-save with partitions of one block.
//
// 2 * BINS real samples become the real and imaginary parts of BINS points, each turned by its share of a right angle.
// The product of two such spectra is a negacyclic convolution, which serves overlap-save as a cyclic one does, and no
// bin is special. Products do not care about order, so the spectra stay bit-reversed.

struct alignas(8) Complex {
  float re, im;
};
__device__ inline Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
__device__ inline Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
__device__ inline Complex operator*(Complex a, Complex b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
__device__ inline Complex conjugate(Complex a) { return {a.re, -a.im}; }

struct alignas(16) Group {
  float re[GROUP], im[GROUP];
};
constexpr int kGroups = BINS / GROUP;

struct Spectrum {
  Group groups[kGroups];

  __device__ Complex get(int bin) const {
    return {groups[bin / GROUP].re[bin % GROUP], groups[bin / GROUP].im[bin % GROUP]};
  }
  __device__ void set(int bin, Complex value) {
    groups[bin / GROUP].re[bin % GROUP] = value.re;
    groups[bin / GROUP].im[bin % GROUP] = value.im;
  }
};

/// In shared memory. `turns` holds half a circle in 2 * BINS steps.
struct Transform {
  Complex points[BINS];
  Complex twiddles[BINS / 2];

  __device__ void forward(const Complex* turns) {
    EACH_IN_BLOCK(k, BINS / 2) twiddles[k] = turns[4 * k];
    __syncthreads();
    for (int half = BINS / 2; half >= 1; half /= 2) {
      butterflies(half, [](Complex& a, Complex& b, Complex twiddle) {
        const Complex difference = a - b;
        a = a + b;
        b = difference * conjugate(twiddle);
      });
    }
  }

  __device__ void inverse() {
    __syncthreads();
    for (int half = 1; half < BINS; half *= 2) {
      butterflies(half, [](Complex& a, Complex& b, Complex twiddle) {
        const Complex turned = b * twiddle;
        b = a - turned;
        a = a + turned;
      });
    }
  }

  template <class Butterfly>
  __device__ void butterflies(int half, Butterfly butterfly) {
    const int stride = BINS / 2 / half;
    EACH_IN_BLOCK(j, BINS / 2) {
      const int k = j & (half - 1);
      butterfly(points[2 * j - k], points[2 * j - k + half], twiddles[k * stride]);
    }
    __syncthreads();
  }
};

/// A block for each partition of `taps`.
extern "C" __global__ void transform_response(const float* taps, float* spectra, const float* table) {
  __shared__ Transform transform;
  const auto* turns = reinterpret_cast<const Complex*>(table);
  const long long partition = blockIdx.x;
  await_previous();
  EACH_IN_BLOCK(n, BINS)
  transform.points[n] = Complex{n < BLOCK ? taps[partition * BLOCK + n] / BINS : 0, 0} * turns[n];
  transform.forward(turns);
  EACH_IN_BLOCK(n, BINS) reinterpret_cast<Spectrum*>(spectra)[partition].set(n, transform.points[n]);
}

/// Precomputes what earlier blocks add to the next one, in `slices` partial sums for each channel. This takes nearly
/// all of the time.
extern "C" __global__ void sum_past(const float* past, const float* spectra, float* sums, int channels, int responses,
                                    int partitions, int slices) {
  await_previous();
  const int newest = static_cast<int>(blocks % partitions);
  EACH_ITEM(i, channels * slices * kGroups) {
    const long long channel = i / (slices * kGroups);
    const Group* x = reinterpret_cast<const Group*>(past) + channel * partitions * kGroups + i % kGroups;
    const Group* h = reinterpret_cast<const Group*>(spectra) + channel % responses * partitions * kGroups + i % kGroups;
    Group sum{};
    UNROLL(8) for (int p = 1 + i / kGroups % slices; p < partitions; p += slices) {
      const Group a = x[(newest - p + (newest < p ? partitions : 0)) * kGroups];
      const Group b = h[p * kGroups];
      UNROLL() for (int k = 0; k < GROUP; ++k) {
        sum.re[k] += a.re[k] * b.re[k] - a.im[k] * b.im[k];
        sum.im[k] += a.re[k] * b.im[k] + a.im[k] * b.re[k];
      }
    }
    reinterpret_cast<Group*>(sums)[i] = sum;
  }
}

/// A block for each output channel. `control` has the wet and the dry gain.
extern "C" __global__ void convolve(const float* in, int inputs, float* out, float* window, float* past,
                                    const float* spectra, const float* sums, int responses, int partitions, int slices,
                                    const float* table, const double* control) {
  __shared__ Transform transform;
  const auto* turns = reinterpret_cast<const Complex*>(table);
  const long long channel = blockIdx.x;
  await_previous();
  in += channel % inputs * BLOCK;
  const long long end = now() + BLOCK;
  const auto sample = [&](int n) {
    float& kept = at(window, 2 * BINS, channel, end + n);
    return n < 2 * BINS - BLOCK ? kept : kept = finite(in[n - (2 * BINS - BLOCK)]);
  };
  EACH_IN_BLOCK(n, BINS) transform.points[n] = Complex{sample(n), sample(n + BINS)} * turns[n];
  transform.forward(turns);
  Spectrum& newest = reinterpret_cast<Spectrum*>(past)[channel * partitions + blocks % partitions];
  const Spectrum& first = reinterpret_cast<const Spectrum*>(spectra)[channel % responses * partitions];
  EACH_IN_BLOCK(n, BINS) {
    Complex sum = transform.points[n] * first.get(n);
    UNROLL(16)
    for (int s = 0; s < slices; ++s) sum = sum + reinterpret_cast<const Spectrum*>(sums)[channel * slices + s].get(n);
    newest.set(n, transform.points[n]);
    transform.points[n] = sum;
  }
  transform.inverse();
  EACH_IN_BLOCK(i, BLOCK) {
    const int n = BINS - BLOCK + i;
    const float wet = (transform.points[n] * conjugate(turns[n])).im;
    out[channel * BLOCK + i] = static_cast<float>(ramped(control, 0, i) * wet + ramped(control, 1, i) * in[i]);
  }
}

// ---- The limiter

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

extern "C" __global__ void apply_gains(const float* ring, int length, float* out, int channels, int delay,
                                       const double* gains) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK)
  out[i] = static_cast<float>(at(ring, length, i / BLOCK, now() + i % BLOCK - delay) * gains[i % BLOCK]);
}

// ---- Kernels around models. A block has a slot for each frame that may end in it, and a slot is due if one does.

__device__ inline long long end_of_frame(int hop, int slot) { return (now() / hop + 1 + slot) * hop; }
__device__ inline bool is_due(int hop, int slot) { return end_of_frame(hop, slot) <= now() + BLOCK; }

extern "C" __global__ void remember(const float* in, float* ring, int length, int channels) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) at(ring, length, i / BLOCK, now() + i % BLOCK) = finite(in[i]);
}

/// `window` may be null. A slot that is not due gets silence, so that no model fails on a frame that never was.
extern "C" __global__ void recall(const float* ring, int length, int channels, float* frames, int size,
                                  const float* window, int hop, int slot) {
  await_previous();
  const long long start = end_of_frame(hop, slot) - size;
  const bool is_real = start + size <= now() + BLOCK;
  EACH_ITEM(i, channels * size)
  frames[i] = is_real ? at(ring, length, i / size, start + i % size) * (window ? window[i % size] : 1) : 0;
}

/// A model runs in every slot, and its state moves on only in those that are due. `failed` may be null.
extern "C" __global__ void keep_state(const float* next, float* state, int count, int hop, int slot,
                                      const int* failed) {
  await_previous();
  if (is_due(hop, slot) && !(failed && *failed)) EACH_ITEM(i, count) state[i] = finite(next[i]);
}

extern "C" __global__ void silence_if(const int* failed, float* results, int count) {
  await_previous();
  if (*failed) EACH_ITEM(i, count) results[i] = 0;
}

/// Copies each channel's last block of results, after skipping the final `dropped` samples.
extern "C" __global__ void take_last(const float* results, int size, int dropped, float* out, int channels) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) out[i] = finite(results[(i / BLOCK + 1) * size - dropped - BLOCK + i % BLOCK]);
}

// A frame is small and may have any size, so these are direct DFTs. `table` holds the unit circle in `size` steps.

extern "C" __global__ void analyse(const float* frame, int size, float* spectrum, float* magnitudes,
                                   const float* table) {
  await_previous();
  EACH_ITEM(bin, size / 2 + 1) {
    Complex sum{};
    UNROLL(8)
    for (int n = 0, turn = 0; n < size; ++n, turn += turn + bin < size ? bin : bin - size) {
      sum = sum + Complex{frame[n], 0} * conjugate(reinterpret_cast<const Complex*>(table)[turn]);
    }
    reinterpret_cast<Complex*>(spectrum)[bin] = sum;
    magnitudes[bin] = sqrtf(sum.re * sum.re + sum.im * sum.im);
  }
}

extern "C" __global__ void synthesise(const float* spectrum, const float* mask, float* frame, int size,
                                      const float* table) {
  await_previous();
  EACH_ITEM(n, size) {
    float sum = 0;
    UNROLL(8) for (int bin = 0, turn = 0; bin <= size / 2; ++bin, turn += turn + n < size ? n : n - size) {
      const Complex term =
          reinterpret_cast<const Complex*>(spectrum)[bin] * reinterpret_cast<const Complex*>(table)[turn];
      sum += term.re * mask[bin] * (bin == 0 || 2 * bin == size ? 1 : 2);
    }
    frame[n] = sum / size;
  }
}

extern "C" __global__ void overlap_add(const float* frame, int size, const float* window, float* ring, int length,
                                       int hop, int slot) {
  await_previous();
  if (!is_due(hop, slot)) return;
  EACH_ITEM(i, size)
  at(ring, length, 0, end_of_frame(hop, slot) - size + i) += finite(frame[i]) * (window ? window[i] : 1);
}

extern "C" __global__ void drain(float* ring, int length, float* out, int channels, int delay) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) {
    float& sum = at(ring, length, i / BLOCK, now() + i % BLOCK - delay);
    out[i] = sum;
    sum = 0;
  }
}
