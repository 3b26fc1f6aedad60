// Convolution by overlap-save, with partitions of two sizes.
//
// The *head* of a response has partitions of one block, and so adds no latency. The *tail* has partitions of PERIOD
// blocks, and starts one such partition in, so its result is computed before it is needed. Every block does the same
// work for the tail: it multiplies one *band* of BINS bins for each channel, and transforms one channel in PERIOD.
//
// 2 * N real samples become the real and imaginary parts of N points, each turned by its share of a right angle. The
// product of two such spectra is a negacyclic convolution, which serves overlap-save as a cyclic one does, and no bin
// is special. Products do not care about order, so the spectra stay bit-reversed.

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

struct Band {
  Group groups[kGroups];

  __device__ Complex get(int bin) const {
    return {groups[bin / GROUP].re[bin % GROUP], groups[bin / GROUP].im[bin % GROUP]};
  }
  __device__ void set(int bin, Complex value) {
    groups[bin / GROUP].re[bin % GROUP] = value.re;
    groups[bin / GROUP].im[bin % GROUP] = value.im;
  }
};

/// In shared memory. `turns` holds half a circle in 2 * kBins steps.
template <int kBins>
struct Transform {
  Complex points[kBins];
  Complex twiddles[kBins / 2];

  __device__ void forward(const Complex* turns) {
    EACH_IN_BLOCK(k, kBins / 2) twiddles[k] = turns[4 * k];
    __syncthreads();
    for (int half = kBins / 2; half >= 1; half /= 2) {
      butterflies(half, [](Complex& a, Complex& b, Complex twiddle) {
        const Complex difference = a - b;
        a = a + b;
        b = difference * conjugate(twiddle);
      });
    }
  }

  __device__ void inverse() {
    __syncthreads();
    for (int half = 1; half < kBins; half *= 2) {
      butterflies(half, [](Complex& a, Complex& b, Complex twiddle) {
        const Complex turned = b * twiddle;
        b = a - turned;
        a = a + turned;
      });
    }
  }

  template <class Butterfly>
  __device__ void butterflies(int half, Butterfly butterfly) {
    const int stride = kBins / 2 / half;
    EACH_IN_BLOCK(j, kBins / 2) {
      const int k = j & (half - 1);
      butterfly(points[2 * j - k], points[2 * j - k + half], twiddles[k * stride]);
    }
    __syncthreads();
  }
};

/// With true stereo, `fan` is 2 and each output has a path from both inputs. Otherwise it has one, from its own.
struct Routing {
  int responses;
  int fan;

  __device__ long long source(int channel, int path) const { return fan > 1 ? path : channel; }
  __device__ long long response(int channel, int path) const { return (2 * path + channel) % responses; }
};

/// The head or the tail, whose partitions have kPeriod blocks.
template <int kPeriod>
struct Partitions {
  static constexpr int kBins = kPeriod * BINS;

  float* past;           ///< The input's spectra: [channel][band][count] Bands, as rings.
  const float* spectra;  ///< [response][band][count] Bands.
  float* sums;           ///< [channel][band][slices] Bands.
  int count;
  int slices;
  const float* table;

  __device__ Complex turn(int n) const { return reinterpret_cast<const Complex*>(table)[n]; }

  /// Transforms the latest 2 * kBins samples, keeps that spectrum in `slot`, and convolves. `sample` takes a channel
  /// and an index in that window.
  template <class Sample>
  __device__ void run(Transform<kBins>& transform, Routing routing, int channel, int slot, Sample sample) const {
    for (int path = 0; path < routing.fan; ++path) {
      const int source = static_cast<int>(routing.source(channel, path));
      const Band* first = reinterpret_cast<const Band*>(spectra) + routing.response(channel, path) * kPeriod * count;
      EACH_IN_BLOCK(n, kBins) transform.points[n] = Complex{sample(source, n), sample(source, n + kBins)} * turn(n);
      transform.forward(reinterpret_cast<const Complex*>(table));
      EACH_IN_BLOCK(n, kBins) {
        const long long row = static_cast<long long>(channel) * kPeriod + n / BINS;
        Band* partial = reinterpret_cast<Band*>(sums) + row * slices;
        Complex sum = transform.points[n] * first[n / BINS * count].get(n % BINS) + partial->get(n % BINS);
        if (path + 1 < routing.fan) {
          partial->set(n % BINS, sum);
        } else {
          UNROLL(4) for (int s = 1; s < slices; ++s) sum = sum + partial[s].get(n % BINS);
        }
        if (source == channel) reinterpret_cast<Band*>(past)[row * count + slot].set(n % BINS, transform.points[n]);
        transform.points[n] = sum;
      }
    }
    transform.inverse();
  }

  /// One of the kPeriod * BLOCK samples that run() gave.
  __device__ float result(const Transform<kBins>& transform, int i) const {
    const int n = kBins - kPeriod * BLOCK + i;
    return (transform.points[n] * conjugate(turn(n))).im;
  }
};

/// A thread block for each partition of each response. The partitions start at the tap `first`.
template <int kPeriod>
__global__ void transform_response(const float* taps, int frames, int first, float* spectra, int count,
                                   const float* table) {
  constexpr int kBins = kPeriod * BINS;
  __shared__ Transform<kBins> transform;
  const auto* turns = reinterpret_cast<const Complex*>(table);
  const long long response = blockIdx.x / count;
  const int partition = blockIdx.x % count;
  const int start = first + partition * kPeriod * BLOCK;
  await_previous();
  EACH_IN_BLOCK(n, kBins) {
    const bool is_tap = n < kPeriod * BLOCK && start + n < frames;
    transform.points[n] = Complex{is_tap ? taps[response * frames + start + n] / kBins : 0, 0} * turns[n];
  }
  transform.forward(turns);
  EACH_IN_BLOCK(n, kBins)
  reinterpret_cast<Band*>(spectra)[(response * kPeriod + n / BINS) * count + partition].set(n % BINS,
                                                                                            transform.points[n]);
}

/// Precomputes what earlier spectra add to one band of the next, in `slices` partial sums for each channel. This takes
/// most of the time, and reads memory in order.
template <int kPeriod>
__global__ void sum_past(const float* past, const float* spectra, float* sums, int count, int slices, int channels,
                         int responses, int fan) {
  await_previous();
  const Routing routing{responses, fan};
  EACH_ITEM(i, channels * slices * kGroups) {
    const int channel = i / (slices * kGroups);
    const int slice = i / kGroups % slices;
    const long long blocks = staggered(blocks_done(), channel, kPeriod);
    const int band = static_cast<int>(blocks % kPeriod);
    const int next = static_cast<int>(blocks / kPeriod % count);
    const auto row = [&](const float* all, long long index) {
      return reinterpret_cast<const Group*>(all) + (index * kPeriod + band) * count * kGroups + i % kGroups;
    };
    Group sum{};
    for (int path = 0; path < fan; ++path) {
      const Group* x = row(past, routing.source(channel, path));
      const Group* h = row(spectra, routing.response(channel, path));
      UNROLL(8) for (int p = 1 + slice; p < count; p += slices) {
        const Group a = x[(next - p + (next < p ? count : 0)) * kGroups];
        const Group b = h[p * kGroups];
        UNROLL() for (int k = 0; k < GROUP; ++k) {
          sum.re[k] += a.re[k] * b.re[k] - a.im[k] * b.im[k];
          sum.im[k] += a.re[k] * b.im[k] + a.im[k] * b.re[k];
        }
      }
    }
    reinterpret_cast<Band*>(sums)[(static_cast<long long>(channel) * kPeriod + band) * slices + slice]
        .groups[i % kGroups] = sum;
  }
}

/// A thread block for each channel whose long partition has just ended. It gives the next PERIOD blocks of `tail`.
extern "C" __global__ void convolve_tail(const float* window, float* tail, int channels, float* past,
                                         const float* spectra, float* sums, int count, int slices, const float* table,
                                         int responses, int fan) {
  constexpr int kWindow = 2 * PERIOD * BINS;
  __shared__ Transform<PERIOD * BINS> transform;
  await_previous();
  const int pair = blockIdx.x / 2 * PERIOD + static_cast<int>((PERIOD - blocks_done() % PERIOD) % PERIOD);
  const int channel = 2 * pair + blockIdx.x % 2;
  if (channel >= channels || due() == 0) return;
  const Partitions<PERIOD> partitions{past, spectra, sums, count, slices, table};
  const long long end = now();
  const int slot = static_cast<int>((staggered(blocks_done(), channel, PERIOD) / PERIOD + count - 1) % count);
  partitions.run(transform, {responses, fan}, channel, slot,
                 [&](int source, int n) { return at(window, kWindow, source, end + n); });
  EACH_IN_BLOCK(i, PERIOD * BLOCK)
  tail[static_cast<long long>(channel) * PERIOD * BLOCK + i] = partitions.result(transform, i);
}

/// A thread block for each output channel. `tail` may be null. `control` has the wet and the dry gain.
extern "C" __global__ void convolve_head(const volatile float* in, int inputs, volatile float* out, float* window,
                                         int length, const float* tail, float* past, const float* spectra, float* sums,
                                         int count, int slices, const float* table, int responses, int fan,
                                         const double* control) {
  constexpr int kOld = 2 * BINS - BLOCK;
  __shared__ Transform<BINS> transform;
  const int channel = blockIdx.x;
  await_previous();
  if (due() == 0) return;
  const Partitions<1> partitions{past, spectra, sums, count, slices, table};
  const long long start = now();
  partitions.run(transform, {responses, fan}, channel, static_cast<int>(blocks_done() % count), [&](int source, int n) {
    float& kept = at(window, length, source, start + n - kOld);
    if (n < kOld) return kept;
    const float fresh = take(in + source % inputs * BLOCK + n - kOld);
    if (source == channel) kept = fresh;
    return fresh;
  });
  const long long part = static_cast<long long>(channel) * PERIOD + staggered(start / BLOCK, channel, PERIOD) % PERIOD;
  EACH_IN_BLOCK(i, BLOCK) {
    const float wet = partitions.result(transform, i) + (tail ? tail[part * BLOCK + i] : 0);
    const float dry = at(window, length, channel, start + i);
    give(out + channel * BLOCK + i, static_cast<float>(ramped(control, 0, i) * wet + ramped(control, 1, i) * dry));
  }
}
