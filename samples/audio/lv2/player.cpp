#include "lv2/player.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace audio::lv2 {
namespace {

constexpr float kLeastDb = -60;
constexpr float kMostDb = 24;

int samples_in(double milliseconds, int rate) { return std::max(static_cast<int>(milliseconds * rate / 1e3), 1); }

}  // namespace

void Player::Gain::aim(float db, int samples) {
  db = std::isnan(db) ? 0 : std::clamp(db, kLeastDb, kMostDb);
  if (samples == 0) left_ = 0;
  if (std::exchange(db_, db) == db) return;
  const double reached = target_ - step_ * left_;
  target_ = std::pow(10, db / 20.0);
  step_ = (target_ - reached) / std::max(samples, 1);
  left_ = samples;
}

Player::Player(Loader& loader, int rate, int channels, int block)
    : loader_{loader},
      ramp_{samples_in(EngineOptions{}.ramp_ms, rate)},
      fade_{samples_in(EngineOptions{}.fade_ms, rate)},
      sound_{channels, static_cast<std::size_t>(block)} {}

void Player::follow_loader() {
  if (is_fresh_) fade_left_ = 0;
  if (fade_left_ > 0) return;
  const Preset& newest = loader_.newest();
  if (&newest != playing_) {
    leaving_ = std::exchange(playing_, &newest);
    fade_left_ = is_fresh_ ? 0 : fade_;
  } else if (is_fresh_ && playing_->engine) {
    playing_->engine->reset();
  }
  if (leaving_ == nullptr || fade_left_ > 0) return;
  leaving_ = nullptr;
  loader_.release_before(*playing_);
  wishes_to_tidy_ = true;
}

void Player::run(const Preset& preset, Signal& sound, std::size_t frames) {
  Engine* engine = engine_of(preset);
  if (engine == nullptr) return;
  std::array<float*, kMostPluginChannels> channels{};
  for (int channel = 0; channel < sound.channels; ++channel) channels[channel] = sound.channel(channel);
  engine->process(channels.data(), channels.data(), frames);
  wishes_to_tidy_ = wishes_to_tidy_ || engine->misses() > 0;
}

void Player::play(const float* const* in, float* const* out, std::size_t frames, float input_db, float output_db) {
  follow_loader();
  input_gain_.aim(input_db, is_fresh_ ? 0 : ramp_);
  output_gain_.aim(output_db, is_fresh_ ? 0 : ramp_);
  // A host may call with no samples, to read the latency.
  is_fresh_ = is_fresh_ && frames == 0;
  for (std::size_t done = 0; done < frames; done += sound_.frames) {
    const std::size_t count = std::min(frames - done, sound_.frames);
    for (std::size_t i = 0; i < count; ++i) {
      const double gain = input_gain_.next();
      for (int c = 0; c < sound_.channels; ++c)
        old_sound_.channel(c)[i] = sound_.channel(c)[i] = static_cast<float>(gain * in[c][done + i]);
    }
    run(*playing_, sound_, count);
    if (fade_left_ > 0) run(*leaving_, old_sound_, count);
    for (std::size_t i = 0; i < count; ++i) {
      const double gain = output_gain_.next();
      const double old_share = fade_left_ > 0 ? 1.0 * --fade_left_ / fade_ : 0;
      for (int c = 0; c < sound_.channels; ++c) {
        const double sample = sound_.channel(c)[i];
        const double mixed = old_share > 0 ? std::lerp(sample, old_sound_.channel(c)[i], old_share) : sample;
        out[c][done + i] = static_cast<float>(gain * mixed);
      }
    }
  }
}

}  // namespace audio::lv2
