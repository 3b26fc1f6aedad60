#pragma once

#include <vector>

namespace audio {

using Taps = std::vector<float>;

/// Impulse responses at another rate, with the gain that they had at each frequency up to 95% of the lower rate's
/// Nyquist frequency. All get the same phase, so that channels stay aligned.
std::vector<Taps> resample_responses(const std::vector<Taps>& responses, int from_rate, int to_rate);

}  // namespace audio
