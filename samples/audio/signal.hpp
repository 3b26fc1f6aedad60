#pragma once

#include <cstddef>
#include <vector>

namespace audio {

/// Samples, one channel after another.
struct Signal {
  Signal(int channel_count, std::size_t frame_count)
      : channels{channel_count}, frames{frame_count}, samples(static_cast<std::size_t>(channels) * frames) {}

  float* channel(int index) { return samples.data() + index * frames; }
  const float* channel(int index) const { return samples.data() + index * frames; }
  /// As Engine::process takes them.
  std::vector<float*> pointers(std::size_t first_frame = 0) {
    std::vector<float*> all(channels);
    for (int index = 0; index < channels; ++index) all[index] = channel(index) + first_frame;
    return all;
  }

  int channels;
  std::size_t frames;
  std::vector<float> samples;
};

}  // namespace audio
