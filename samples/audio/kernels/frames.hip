// Kernels around ONNX models. A block has a slot for each frame that may end in it, and a slot is due if one does.

__device__ inline long long end_of_frame(int hop, int slot) { return (now() / hop + 1 + slot) * hop; }
__device__ inline bool is_due(int hop, int slot) { return end_of_frame(hop, slot) <= now() + due(); }

/// `window` may be null. A slot that is not due gets silence, so that no model fails on a frame that never was.
/// `inner` channels lie side by side, as they do if time is not the model's last axis.
extern "C" __global__ void recall(const float* ring, int length, int channels, float* frames, int size, int inner,
                                  const float* window, int hop, int slot) {
  await_previous();
  const long long start = end_of_frame(hop, slot) - size;
  const bool is_real = is_due(hop, slot);
  EACH_ITEM(i, channels * size) {
    const int channel = i / (size * inner) * inner + i % inner;
    const int n = i / inner % size;
    frames[i] = is_real ? at(ring, length, channel, start + n) * (window ? window[n] : 1) : 0;
  }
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
extern "C" __global__ void take_last(const float* results, int size, int inner, int dropped, volatile float* out,
                                     int channels) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK) {
    const int channel = i / BLOCK;
    give(out + i, results[((channel / inner + 1) * size - dropped - BLOCK + i % BLOCK) * inner + channel % inner]);
  }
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

extern "C" __global__ void drain(float* ring, int length, volatile float* out, int channels, int delay) {
  await_previous();
  if (due() == 0) return;
  EACH_ITEM(i, channels * BLOCK) {
    float& sum = at(ring, length, i / BLOCK, now() + i % BLOCK - delay);
    give(out + i, sum);
    sum = 0;
  }
}
