// A linear-phase resampler rings before each tap. A response that starts at once has no room for that: cutting the
// ring changes the tone, and keeping it would add latency. Such a response gets a minimum-phase resampler.
#include "resample.hpp"

#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mistake.hpp"

namespace audio {
namespace {

using Wide = std::vector<double>;

constexpr double kPassband = 0.955;
/// Longer than the filter rings, in samples at the lower rate.
constexpr std::int64_t kRing = 1024;
/// The most that trimming may change the gain at any frequency, relative to the response's RMS gain. That is 0.1 dB in
/// a notch of 60 dB.
constexpr double kNegligible = 1e-5;

class Resampler {
 public:
  Resampler(int from_rate, int to_rate, unsigned long phase)
      : from_{from_rate}, to_{to_rate}, quality_{soxr_quality_spec(SOXR_HQ | phase, SOXR_DOUBLE_PRECISION)} {
    quality_.passband_end = kPassband;
    // A whole number of samples at both rates, so that sample 0 lands on a sample.
    const std::int64_t step = from_ / std::gcd(from_, to_);
    margin_ = (kRing * from_ / std::min(from_, to_) + step) / step * step;
  }

  /// Resamples `taps`, and keeps all the ringing before and after them.
  Wide operator()(const Taps& taps) const {
    Wide from(taps.size() + 2 * margin_);
    // Convolution sums over the taps, so scale them down as their number goes up.
    std::ranges::transform(taps, from.begin() + margin_, [&](double tap) { return tap * from_ / to_; });
    Wide to(length_of(from.size()));
    const soxr_io_spec_t types = soxr_io_spec(SOXR_FLOAT64_I, SOXR_FLOAT64_I);
    if (const soxr_error_t error = soxr_oneshot(from_, to_, 1, from.data(), from.size(), nullptr, to.data(), to.size(),
                                                nullptr, &types, &quality_, nullptr)) {
      fail("cannot resample from {} Hz to {} Hz: {}", from_, to_, error);
    }
    return to;
  }

  /// The position in the output at which the low frequencies of input sample 0 appear.
  std::size_t origin() const {
    const Wide click = (*this)({1});
    double moment = 0;
    for (std::size_t i = 0; i < click.size(); ++i) moment += static_cast<double>(i) * click[i];
    return std::lround(moment / std::reduce(click.begin(), click.end()));
  }

  std::size_t length_of(std::size_t count) const {
    return std::max(1L, std::lround(static_cast<double>(count) * to_ / from_));
  }

 private:
  int from_;
  int to_;
  soxr_quality_spec_t quality_;
  std::int64_t margin_;
};

/// How many taps, from `first` on, are small enough to trim.
template <class Iterator>
std::size_t count_negligible(Iterator first, Iterator end) {
  double allowed = kNegligible * std::sqrt(std::inner_product(first, end, first, 0.0));
  return std::find_if(first, end, [&](double tap) { return (allowed -= std::abs(tap)) < 0; }) - first;
}

}  // namespace

std::vector<Taps> resample_responses(const std::vector<Taps>& responses, int from_rate, int to_rate) {
  std::vector<Taps> results;
  for (const unsigned long phase : {SOXR_LINEAR_PHASE, SOXR_MINIMUM_PHASE}) {
    const Resampler resampler{from_rate, to_rate, phase};
    const std::size_t origin = resampler.origin();
    std::size_t start = origin;
    std::vector<Wide> all;
    for (const Taps& response : responses) {
      const Wide& taps = all.emplace_back(resampler(response));
      start = std::min(start, count_negligible(taps.begin(), taps.end()));
    }
    if (start < origin && phase == SOXR_LINEAR_PHASE) continue;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const Wide& taps = all[i];
      const std::size_t end = std::max(start + resampler.length_of(responses[i].size()),
                                       taps.size() - count_negligible(taps.rbegin(), taps.rend()));
      results.emplace_back(taps.data() + start, taps.data() + end);
    }
    break;
  }
  return results;
}

}  // namespace audio
