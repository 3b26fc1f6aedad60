#pragma once

namespace audio {

inline constexpr int kLeastBlock = 32;
inline constexpr int kMostBlock = 2048;
inline constexpr int kMostChannels = 1 << 16;
inline constexpr int kMostHistory = 1 << 20;
/// Between these, any rate can be resampled to any other.
inline constexpr int kLeastRate = 4'000;
inline constexpr int kMostRate = 768'000;

}  // namespace audio
