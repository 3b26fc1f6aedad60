#pragma once

#include <utility>

#include "lv2/loader.hpp"

namespace audio::lv2 {

inline constexpr int kMostPluginChannels = 2;

/// The plugin's sound: the input gain, the loader's newest preset, and the output gain. Only the audio thread uses it
/// once it is made, and it then allocates and locks nothing.
class Player {
 public:
  Player(Loader& loader, int rate, int channels, int block);

  /// The next call starts from silence, with no fade or ramp.
  void restart() { is_fresh_ = true; }
  /// The outputs may be the inputs.
  void play(const float* const* in, float* const* out, std::size_t frames, float input_db, float output_db);

  const Preset& preset() const { return *playing_; }
  int latency() const { return engine_of(*playing_) != nullptr ? playing_->engine->latency() : 0; }
  /// Whether the loader has had something to free or to replace since the last call.
  bool take_wish_to_tidy() { return std::exchange(wishes_to_tidy_, false); }

 private:
  class Gain {
   public:
    /// Ramps to `db` over that many samples.
    void aim(float db, int samples);
    double next() { return target_ - step_ * (left_ > 0 ? --left_ : 0); }

   private:
    float db_ = 0;
    double target_ = 1;
    double step_ = 0;
    int left_ = 0;
  };

  /// An engine that has missed a block has waited for seconds, and is not asked again.
  static Engine* engine_of(const Preset& preset) {
    return preset.engine && preset.engine->misses() == 0 ? preset.engine.get() : nullptr;
  }
  void follow_loader();
  void run(const Preset& preset, Signal& sound, std::size_t frames);

  Loader& loader_;
  int ramp_;
  int fade_;
  const Preset* playing_ = &loader_.newest();
  const Preset* leaving_ = nullptr;
  int fade_left_ = 0;
  bool is_fresh_ = true;
  bool wishes_to_tidy_ = false;
  Gain input_gain_;
  Gain output_gain_;
  Signal sound_;
  Signal old_sound_ = sound_;
};

}  // namespace audio::lv2
