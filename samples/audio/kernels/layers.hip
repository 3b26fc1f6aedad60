// Streams a causal network. A thread block takes one instance through all the layers, a chunk of samples at a time, so
// the whole model is one launch for any number of channels. Only the layers that a later one reads with a delay go to
// device memory. A thread accumulates kTile channels of one sample; on the host, of one vector of samples.
#include "instruction.hpp"

namespace audio {

#if HOST
#if defined(__AVX512F__)
constexpr int kLanes = 16;
#else
constexpr int kLanes = 8;
#endif
typedef float Lanes __attribute__((vector_size(4 * kLanes)));
#define EACH_IN_TILE(k) _Pragma("GCC unroll 8") for (int k = 0; k < kTile; ++k)

__device__ inline Lanes load(const float* from) {
  Lanes value;
  __builtin_memcpy(&value, from, sizeof(value));
  return value;
}
#else
constexpr int kLanes = 1;
using Lanes = float;
#define EACH_IN_TILE(k) UNROLL() for (int k = 0; k < kTile; ++k)

__device__ inline Lanes load(const float* from) { return *from; }
#endif

#define EACH_IN_PLANE(i, count) \
  for (int i = threadIdx.y * blockDim.x + threadIdx.x; i < (count); i += blockDim.x * blockDim.y)

// These take a float or Lanes.

template <class T>
__device__ inline T clamped(T x, float low, float high) {
  const T raised = x < low ? T{} + low : x;
  return raised > high ? T{} + high : raised;
}

template <class T>
__device__ inline T magnitude(T x) {
  return x < 0 ? -x : x;
}

/// Lambert's continued fraction for tanh(x / 2), then the double-angle formula. It is right to float32's rounding, and
/// has no branch.
template <class T>
__device__ inline T tanh_of(T x) {
  const T half = clamped(x, -9.0f, 9.0f) * 0.5f;
  const T square = half * half;
  const T p = half * (135135.0f + square * (17325.0f + square * (378.0f + square)));
  const T q = 135135.0f + square * (62370.0f + square * (3150.0f + square * 28.0f));
  return 2.0f * p * q / (p * p + q * q);
}

template <class T>
__device__ inline T sigmoid_of(T x) {
  return 0.5f + 0.5f * tanh_of(0.5f * x);
}

/// The rational function that .nam files call Fasttanh.
template <class T>
__device__ inline T fast_tanh_of(T x) {
  const T size = magnitude(x);
  const T above = 2.45550750702956f * (1.0f + size) + x * x * (0.893229853513558f + 0.821226666969744f * size);
  const T below = 2.44506634652299f + (2.44506634652299f + x * x) * size * (1.0f + 0.814642734961073f * size);
  return x * above / below;
}

struct alignas(16) Tile {
  float of[kTile];
};

/// A Place in one chunk.
struct Rows {
  float* base;
  int stride;
  int mask;
  unsigned start;

  __device__ int index(int t) const { return static_cast<int>((start + t) & mask); }
  __device__ float* at(int channel, int t) const { return base + channel * stride + index(t); }

  __device__ void set(int channel, int t, float value) const {
    *at(channel, t) = value;
    if (HOST && mask >= 0 && index(t) < kLanes) at(channel, t)[mask + 1] = value;
  }

  __device__ void store(int channel, int t, Lanes value) const {
#if HOST
    if (mask < 0 || (index(t) >= kLanes && index(t) + kLanes - 1 <= mask)) {
      __builtin_memcpy(at(channel, t), &value, sizeof(value));
    } else {
      for (int lane = 0; lane < kLanes; ++lane) set(channel, t + lane, value[lane]);
    }
#else
    set(channel, t, value);
#endif
  }
};

struct Chunk {
  float* state;
  float* scratch;
  const float* weights;
  unsigned start;
  int count;
  /// Above zero, the chunk is one sample that stands for endless silence: every tap reads it, and an LSTM takes it this
  /// many times.
  int settling;

  __device__ Rows rows(const Place& place) const {
    const bool is_ring = place.mask >= 0;
    // Choosing between the members themselves would put this object in AMD's scratch memory.
    float* const ring = state + place.offset;
    float* const rest = scratch + place.offset;
    return {is_ring ? ring : rest, place.stride, place.mask, is_ring ? start : 0};
  }
  __device__ int back(int delay) const { return settling > 0 ? 0 : delay; }
  __device__ const Tile* tiles(const Instruction& step, int tile) const {
    return reinterpret_cast<const Tile*>(weights + step.weights) + tile * step.rows;
  }

  /// The last row of the weights is the bias.
  __device__ __forceinline__ void convolve(const Instruction& step, int tile, int t, Lanes (&sums)[kTile]) const {
    const Rows source = rows(step.place);
    const Tile* w = tiles(step, tile);
    UNROLL(1) for (int tap = 0; tap < step.count; ++tap) {
      const float* x = source.at(0, t - back(step.delay - tap * step.dilation));
      UNROLL(4) for (int channel = 0; channel < step.place.channels; ++channel, ++w) {
        const Lanes value = load(x + channel * source.stride);
        EACH_IN_TILE(k) sums[k] += w->of[k] * value;
      }
    }
    EACH_IN_TILE(k) sums[k] += w->of[k];
  }

  __device__ __forceinline__ void combine(const Instruction& step, int tile, int t, Lanes (&sums)[kTile]) const {
    const Rows source = rows(step.place);
    const int last = step.place.channels - 1 - tile * kTile;
    const float* x = source.at(tile * kTile, t - back(step.delay));
    Lanes values[kTile];
    EACH_IN_TILE(k) values[k] = load(x + (k < last ? k : last) * source.stride);
    if (step.op == Op::add) {
      EACH_IN_TILE(k) sums[k] += values[k];
    } else if (step.op == Op::multiply) {
      EACH_IN_TILE(k) sums[k] *= values[k];
    } else {
      EACH_IN_TILE(k) sums[k] /= values[k];
    }
  }

  __device__ __forceinline__ void activate(const Instruction& step, int tile, Lanes (&sums)[kTile]) const {
    const Tile* w = tiles(step, tile);
    if (step.op == Op::tanh) {
      EACH_IN_TILE(k) sums[k] = tanh_of(sums[k]);
    } else if (step.op == Op::bend) {
      EACH_IN_TILE(k) {
        const Lanes inside = clamped(sums[k], w[0].of[k], w[1].of[k]);
        const Lanes beyond = sums[k] - inside;
        sums[k] = inside + (beyond < 0 ? beyond * w[2].of[k] : beyond * w[3].of[k]);
      }
    } else if (step.op == Op::affine) {
      EACH_IN_TILE(k) sums[k] = sums[k] * w[0].of[k] + w[1].of[k];
    } else if (step.op == Op::sigmoid) {
      EACH_IN_TILE(k) sums[k] = sigmoid_of(sums[k]);
    } else if (step.op == Op::softsign) {
      EACH_IN_TILE(k) sums[k] /= 1.0f + magnitude(sums[k]);
    } else {
      EACH_IN_TILE(k) sums[k] = fast_tanh_of(sums[k]);
    }
  }

  __device__ __forceinline__ void accumulate(const Instruction& layer, const Instruction* steps) const {
    const Rows result = rows(layer.place);
    for (int tile = threadIdx.y; tile * kTile < layer.place.channels; tile += blockDim.y) {
      for (int t = threadIdx.x * kLanes; t < count; t += blockDim.x * kLanes) {
        Lanes sums[kTile];
        EACH_IN_TILE(k) sums[k] = Lanes{};
        UNROLL(1) for (int i = 0; i < layer.count; ++i) {
          const Instruction step = steps[i];
          if (step.op == Op::conv) {
            convolve(step, tile, t, sums);
          } else if (step.op <= Op::divide) {
            combine(step, tile, t, sums);
          } else {
            activate(step, tile, sums);
          }
        }
        EACH_IN_TILE(k) {
          if (tile * kTile + k < layer.place.channels) result.store(tile * kTile + k, t, sums[k]);
        }
      }
    }
  }

  /// The source has the input's share of the gates i, f, g and o. The hidden state alternates between two copies, so a
  /// sample takes one barrier.
  __device__ __forceinline__ void recur(const Instruction& layer, const Instruction& step) const {
    const int size = layer.place.channels;
    const Rows source = rows(step.place);
    const Rows result = rows(layer.place);
    float* work = scratch + step.work;
    float* cell = work + 2 * size;
    float* kept = state + step.memory;
    EACH_IN_PLANE(unit, size) work[unit] = kept[unit], cell[unit] = kept[size + unit];
    __syncthreads();
    const int steps = settling > 0 ? settling : count;
    for (int i = 0; i < steps; ++i) {
      const int t = settling > 0 ? 0 : i;
      const float* hidden = work + i % 2 * size;
      EACH_IN_PLANE(unit, size) {
        const Tile* w = tiles(step, unit / kTile);
        float gates[4];
        UNROLL() for (int g = 0; g < 4; ++g) gates[g] = *source.at(g * size + unit, t);
        UNROLL(4) for (int from = 0; from < size; ++from, w += 4) {
          gates[0] += w[0].of[unit % kTile] * hidden[from];
          gates[1] += w[1].of[unit % kTile] * hidden[from];
          gates[2] += w[2].of[unit % kTile] * hidden[from];
          gates[3] += w[3].of[unit % kTile] * hidden[from];
        }
        cell[unit] = finite(sigmoid_of(gates[1]) * cell[unit] + sigmoid_of(gates[0]) * tanh_of(gates[2]));
        const float next = finite(sigmoid_of(gates[3]) * tanh_of(cell[unit]));
        work[(i + 1) % 2 * size + unit] = next;
        result.set(unit, t, next);
      }
      __syncthreads();
    }
    EACH_IN_PLANE(unit, size) kept[unit] = work[steps % 2 * size + unit], kept[size + unit] = cell[unit];
  }

  /// The rarer functions, which would cost registers as steps, and the ends of the network.
  __device__ __forceinline__ void map(const Instruction& layer, const Instruction& step, const volatile float* in,
                                      volatile float* out) const {
    const Rows source = rows(step.place);
    const Rows result = rows(layer.place);
    for (int channel = threadIdx.y; channel < layer.place.channels; channel += blockDim.y) {
      EACH_IN_BLOCK(t, count) {
        if (step.op == Op::input) {
          result.set(channel, t, settling > 0 ? 0 : take(in + channel * BLOCK + t));
          continue;
        }
        const float x = *source.at(channel, t - back(step.delay));
        if (step.op == Op::output) {
          give(out + channel * BLOCK + t, x);
        } else {
          result.set(channel, t,
                     step.op == Op::sin   ? sinf(x)
                     : step.op == Op::exp ? expf(x)
                     : step.op == Op::log ? logf(x)
                     : step.op == Op::erf ? erff(x)
                                          : sqrtf(x));
        }
      }
    }
  }
};

}  // namespace audio

/// A thread block for each instance, which takes `width` channels. Scratch is shared memory, unless `spill` gives its
/// offset in the state.
extern "C" __global__ void __launch_bounds__(256)
    run_layers(const volatile float* in, volatile float* out, int width, const int* program, int length,
               const float* weights, float* states, int state_size, int spill, int chunk_size, int settling) {
  using namespace audio;
  extern __shared__ float shared_scratch[];
  const auto* code = reinterpret_cast<const Instruction*>(program);
  float* state = states + static_cast<long long>(blockIdx.x) * state_size;
  await_previous();
  const int total = settling > 0 ? 1 : due();
  const unsigned start = settling > 0 ? 0 : static_cast<unsigned>(now());
  for (int done = 0; done < total; done += chunk_size) {
    const Chunk chunk{state,        spill >= 0 ? state + spill : shared_scratch,           weights,
                      start + done, total - done < chunk_size ? total - done : chunk_size, settling};
    const int offset = blockIdx.x * width * BLOCK + done;
    for (int next = 0; next < length;) {
      const Instruction layer = code[next++];
      if (layer.op < Op::lstm) {
        chunk.accumulate(layer, code + next);
      } else if (layer.op == Op::lstm) {
        chunk.recur(layer, code[next]);
      } else {
        chunk.map(layer, code[next], in + offset, out + offset);
      }
      next += layer.count;
      __syncthreads();
    }
  }
}

/// Gives each instance a copy of `rest`.
extern "C" __global__ void reset_layers(const float* rest, float* states, int state_size) {
  await_previous();
  EACH_IN_BLOCK(i, state_size) states[static_cast<long long>(blockIdx.x) * state_size + i] = rest[i];
}
