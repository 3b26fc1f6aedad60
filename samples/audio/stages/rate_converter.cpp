#include "stages/rate_converter.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "limits.hpp"

namespace audio {
namespace {

/// In samples at the lower rate. With this window the filter is flat to 90% of that rate's Nyquist frequency, and
/// whatever would alias into that band is 90 dB down.
constexpr int kHalfLength = 32;
constexpr double kKaiserBeta = 9.5;

std::int64_t divide_up(std::int64_t value, std::int64_t by) { return (value + by - 1) / by; }

/// One half of a windowed sinc whose zeros are `spacing` ticks apart, with a gain of 1 for each tick.
std::vector<float> low_pass(int spacing) {
  std::vector<float> filter(kHalfLength * spacing);
  const double scale = 1 / (spacing * std::cyl_bessel_i(0, kKaiserBeta));
  for (std::size_t tick = 0; tick < filter.size(); ++tick) {
    const double x = static_cast<double>(tick) / spacing;
    const double sinc = tick == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
    const double window = std::cyl_bessel_i(0, kKaiserBeta * std::sqrt(1 - std::pow(x / kHalfLength, 2)));
    filter[tick] = static_cast<float>(scale * sinc * window);
  }
  return filter;
}

}  // namespace

// A block that is exactly one replay's samples never waits. Otherwise a multiple of 32 suits models with strides.
int RateConverter::block_for(const Rig& session, int rate) {
  const std::int64_t product = std::int64_t{1} * session.block() * rate;
  const std::int64_t most = divide_up(product, session.rate());
  const bool is_exact = product % session.rate() == 0 && most >= kLeastBlock;
  return static_cast<int>(std::min<std::int64_t>(is_exact ? most : divide_up(most, 32) * 32, kMostBlock));
}

RateConverter::RateConverter(const Rig& session, const Rig& own, const Stages& stages)
    : session_{session},
      own_{own},
      stages_{stages},
      session_step_{own.rate() / std::gcd(own.rate(), session.rate())},
      own_step_{session.rate() / std::gcd(own.rate(), session.rate())},
      half_{kHalfLength * std::max(session_step_, own_step_)},
      most_{static_cast<int>(divide_up(std::int64_t{1} * session.block() * own.rate(), session.rate()))},
      grain_{stages.take_any_count ? 1 : own.block()},
      input_{own.allocate(std::size_t{1} * stages.inputs * own.block())},
      output_{session.allocate(std::size_t{1} * stages.outputs * session.block())} {
  // The samples that may be waiting for their block to fill.
  const int waiting = session.block() * session_step_ % (grain_ * own_step_) == 0 ? 0 : grain_ - 1;
  const std::int64_t others = 2 * half_ + std::int64_t{1} * stages.latency * own_step_;
  const std::int64_t all = divide_up(others + std::int64_t{1} * waiting * own_step_, session_step_) * session_step_;
  latency_ = static_cast<int>(all / session_step_);
  delay_ = static_cast<int>(all - others);
  const std::vector<float> filter = low_pass(half_ / kHalfLength);
  in_ = side(filter, session_step_, stages.inputs, session.block() + (waiting + 1) * own_step_ / session_step_);
  out_ = side(filter, own_step_, stages.outputs, most_ + delay_ / own_step_);
}

RateConverter::Side RateConverter::side(const std::vector<float>& filter, int step, int channels, int backlog) const {
  const auto taps = static_cast<int>(divide_up(2 * half_, step));
  std::vector<float> table(std::size_t{1} * taps * step);
  for (int tick = 1; tick < 2 * half_; ++tick) table[tick] = filter[std::abs(tick - half_)] * static_cast<float>(step);
  const auto length = static_cast<int>(std::bit_ceil(static_cast<unsigned>(taps + backlog + 2)));
  return {taps, length, session_.upload(table), session_.allocate(std::size_t{1} * channels * length)};
}

std::int64_t RateConverter::samples_after(std::int64_t replays) const {
  return divide_up(replays * session_.block() * session_step_, own_step_) / grain_ * grain_;
}

void RateConverter::record_input(reprise::Graph& graph, const Samples& in) const {
  session_.launch(graph, "remember", session_.over(in.size()), in, in_.ring, in_.length, stages_.inputs);
}

const Samples& RateConverter::begin_slot(reprise::Graph& graph, int slot) const {
  own_.launch(graph, "resample_in", own_.over(input_.size()), in_.ring, in_.length, stages_.inputs, input_, in_.table,
              in_.taps, session_step_, own_step_, session_.clock(), session_.block(), grain_, slot);
  return input_;
}

void RateConverter::end_slot(reprise::Graph& graph, const Samples& result) const {
  own_.launch(graph, "remember", own_.over(result.size()), result, out_.ring, out_.length, stages_.outputs);
}

void RateConverter::record_output(reprise::Graph& graph, const Samples& out) const {
  session_.launch(graph, "resample_out", session_.over(out.size()), out_.ring, out_.length, stages_.outputs, out,
                  out_.table, out_.taps, session_step_, own_step_, delay_);
}

void RateConverter::record_reset(reprise::Graph& graph) const {
  graph.fill(in_.ring, {});
  graph.fill(out_.ring, {});
  graph.fill(own_.clock(), {});
}

}  // namespace audio
