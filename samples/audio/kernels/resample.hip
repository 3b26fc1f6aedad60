// Polyphase resampling. Time is counted in ticks, so that the samples of both rates fall on whole numbers.

/// The filtered signal at the time `tick`. Its samples are `step` ticks apart, and `table` is [taps][step].
__device__ inline float interpolate(const float* ring, int length, int channel, long long tick, int step,
                                    const float* table, int taps) {
  const int phase = static_cast<int>((tick % step + step) % step);
  const long long newest = (tick - phase) / step;
  float sum = 0;
  UNROLL(16) for (int k = 0; k < taps; ++k) sum += table[k * step + phase] * at(ring, length, channel, newest - k);
  return sum;
}

/// Runs at the stages' rate, and starts their block: it takes as many samples as the session's input has reached, in
/// multiples of `grain`. RateConverter::samples_after counts in the same way.
extern "C" __global__ void resample_in(const float* ring, int length, int channels, float* out, const float* table,
                                       int taps, int session_step, int own_step, const long long* session_now,
                                       int session_block, int grain, int slot) {
  await_previous();
  const long long ready = ((*session_now + session_block) * session_step + own_step - 1) / own_step - now();
  const int count = ready < BLOCK ? static_cast<int>(ready) / grain * grain : BLOCK;
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    sample_clock.due = count;
    sample_clock.passed = slot * BLOCK;
  }
  EACH_ITEM(i, channels * BLOCK) {
    const long long tick = (now() + i % BLOCK) * own_step;
    out[i] = i % BLOCK < count ? interpolate(ring, length, i / BLOCK, tick, session_step, table, taps) : 0;
  }
}

/// Runs at the session's rate, `delay` ticks behind.
extern "C" __global__ void resample_out(const float* ring, int length, int channels, volatile float* out,
                                        const float* table, int taps, int session_step, int own_step, int delay) {
  await_previous();
  EACH_ITEM(i, channels * BLOCK)
  give(out + i,
       interpolate(ring, length, i / BLOCK, (now() + i % BLOCK) * session_step - delay, own_step, table, taps));
}
