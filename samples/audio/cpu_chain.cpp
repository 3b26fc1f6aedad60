#include "cpu_chain.hpp"

#include <kiss_fftr.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace audio {
namespace {

using Run = std::function<void(const Signal&, Signal&)>;

[[gnu::target_clones("avx512f", "arch=haswell", "default")]] void multiply_add(const float* __restrict x,
                                                                               const float* __restrict h,
                                                                               float* __restrict sums,
                                                                               std::size_t bins) {
  for (std::size_t k = 0; k < bins; ++k) {
    sums[k] += x[k] * h[k] - x[bins + k] * h[bins + k];
    sums[bins + k] += x[k] * h[bins + k] + x[bins + k] * h[k];
  }
}

/// A spectrum is its real parts and then its imaginary parts, each padded to whole vectors.
class CpuConvolver {
 public:
  CpuConvolver(const Convolve& convolve, int inputs, int block)
      : convolve_{convolve}, block_(block), windows_{inputs, 2 * block_}, past_{inputs, partitions_ * 2 * bins_} {
    const Signal& response = *convolve.response;
    for (int channel = 0; channel < response.channels; ++channel) {
      for (std::size_t p = 0; p < partitions_; ++p) {
        std::ranges::fill(samples_, 0.0F);
        std::copy_n(response.channel(channel) + p * block_, std::min(block_, response.frames - p * block_),
                    samples_.begin());
        transform(samples_.data(), spectra_.channel(channel) + p * 2 * bins_);
      }
    }
  }

  void run(const Signal& in, Signal& out) {
    newest_ = (newest_ + partitions_ - 1) % partitions_;
    for (int channel = 0; channel < in.channels; ++channel) {
      float* window = windows_.channel(channel);
      std::copy_n(in.channel(channel), block_, std::copy_n(window + block_, block_, window));
      transform(window, past_.channel(channel) + newest_ * 2 * bins_);
    }
    for (int channel = 0; channel < out.channels; ++channel) {
      std::ranges::fill(sums_, 0.0F);
      if (is_true_stereo(convolve_, in.channels)) {
        for (const int input : {0, 1}) add_path(input, 2 * input + channel);
      } else {
        add_path(channel % in.channels, channel % spectra_.channels);
      }
      for (std::size_t k = 0; k <= block_; ++k) points_[k] = {sums_[k], sums_[bins_ + k]};
      kiss_fftri(inverse_.get(), points_.data(), samples_.data());
      const double wet = convolve_.wet / static_cast<double>(2 * block_);
      const float* dry = in.channel(channel % in.channels);
      for (std::size_t i = 0; i < block_; ++i)
        out.channel(channel)[i] = static_cast<float>(wet * samples_[block_ + i] + convolve_.dry * dry[i]);
    }
  }

 private:
  using Plan = std::unique_ptr<kiss_fftr_state, void (*)(void*)>;

  void transform(const float* samples, float* spectrum) {
    kiss_fftr(forward_.get(), samples, points_.data());
    for (std::size_t k = 0; k <= block_; ++k) spectrum[k] = points_[k].r, spectrum[bins_ + k] = points_[k].i;
  }

  void add_path(int input, int response) {
    for (std::size_t p = 0, slot = newest_; p < partitions_; ++p, slot = slot + 1 < partitions_ ? slot + 1 : 0)
      multiply_add(past_.channel(input) + slot * 2 * bins_, spectra_.channel(response) + p * 2 * bins_, sums_.data(),
                   bins_);
  }

  Convolve convolve_;
  std::size_t block_;
  std::size_t bins_ = (block_ + 8) / 8 * 8;
  std::size_t partitions_ = (convolve_.response->frames + block_ - 1) / block_;
  std::size_t newest_ = 0;
  std::vector<float> samples_ = std::vector<float>(2 * block_);
  std::vector<float> sums_ = std::vector<float>(2 * bins_);
  std::vector<kiss_fft_cpx> points_ = std::vector<kiss_fft_cpx>(block_ + 1);
  Signal spectra_{convolve_.response->channels, partitions_ * 2 * bins_};
  Signal windows_;
  Signal past_;
  Plan forward_{kiss_fftr_alloc(static_cast<int>(2 * block_), 0, nullptr, nullptr), std::free};
  Plan inverse_{kiss_fftr_alloc(static_cast<int>(2 * block_), 1, nullptr, nullptr), std::free};
};

Run mixer(const Mix& mix) {
  return [mix](const Signal& in, Signal& out) {
    std::ranges::fill(out.samples, 0.0F);
    for (std::size_t route = 0; route < mix.routes.size(); ++route) {
      const auto [output, input] = mix.routes[route];
      for (std::size_t i = 0; i < in.frames; ++i)
        out.channel(output)[i] += static_cast<float>(mix.gains[route]) * in.channel(input)[i];
    }
  };
}

Run cascade(const Filter& filter, int channels) {
  return [filter, state = std::vector<double>(2 * filter.sections.size() * channels)](const Signal& in,
                                                                                      Signal& out) mutable {
    for (std::size_t i = 0; i < in.samples.size(); ++i) {
      double* s = &state[i / in.frames * 2 * filter.sections.size()];
      double x = in.samples[i];
      for (const auto& [b0, b1, b2, a1, a2] : filter.sections) {
        const double y = b0 * x + s[0];
        s[0] = b1 * x - a1 * y + s[1];
        s[1] = b2 * x - a2 * y;
        x = y;
        s += 2;
      }
      out.samples[i] = static_cast<float>(x);
    }
  };
}

Run limiter(const Limit& limit, int channels) {
  const auto length = static_cast<std::size_t>(limit.ahead) + 1;
  return [limit, length, needed = std::vector<double>(length), held = std::vector<double>(length),
          delayed = Signal{channels, length}, at = std::size_t{0}](const Signal& in, Signal& out) mutable {
    for (std::size_t i = 0; i < in.frames; ++i) {
      const double last = held[at];
      at = (at + 1) % length;
      float peak = 0;
      for (int c = 0; c < in.channels; ++c) peak = std::max(peak, std::abs(delayed.channel(c)[at] = in.channel(c)[i]));
      needed[at] = peak > limit.ceiling ? 1 - limit.ceiling / peak : 0;
      held[at] = std::max(std::ranges::max(needed), last * limit.kept);
      const double gain = 1 - std::reduce(held.begin(), held.end()) / static_cast<double>(length);
      for (int c = 0; c < in.channels; ++c)
        out.channel(c)[i] = static_cast<float>(gain * delayed.channel(c)[(at + 1) % length]);
    }
  };
}

Run run_for(const StageSpec& stage, int block) {
  if (const auto* mix = std::get_if<Mix>(&stage.what)) return mixer(*mix);
  if (const auto* filter = std::get_if<Filter>(&stage.what)) return cascade(*filter, stage.outputs);
  if (const auto* limit = std::get_if<Limit>(&stage.what)) return limiter(*limit, stage.outputs);
  return std::bind_front(&CpuConvolver::run,
                         std::make_shared<CpuConvolver>(std::get<Convolve>(stage.what), stage.inputs, block));
}

}  // namespace

bool CpuChain::can_run(const Chain& chain) {
  return std::ranges::none_of(chain.stages, [&](const StageSpec& stage) {
    return chain.rate_of(stage) != chain.rate || std::holds_alternative<Capture>(stage.what) ||
           std::holds_alternative<Model>(stage.what) || std::holds_alternative<Frames>(stage.what);
  });
}

CpuChain::CpuChain(const Chain& chain, int block) {
  for (const StageSpec& stage : chain.stages)
    steps_.push_back({run_for(stage, block), {stage.outputs, static_cast<std::size_t>(block)}});
}

const Signal& CpuChain::process(const Signal& block) {
  const Signal* signal = &block;
  for (Step& step : steps_) {
    step.run(*signal, step.out);
    signal = &step.out;
  }
  return *signal;
}

}  // namespace audio
