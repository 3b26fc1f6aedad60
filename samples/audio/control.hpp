#pragma once

#include <atomic>
#include <reprise/launch.hpp>
#include <vector>

namespace audio {

/// Values that any one thread changes while the audio thread ramps them. Kernels read them with ramped().
class Control {
 public:
  explicit Control(const std::vector<double>& values);

  const reprise::AnyParam& param() const { return param_; }
  bool has_values() const { return words_.size() > 1; }
  /// There must be as many targets as before.
  void aim(const std::vector<double>& targets, int samples);

  // For the audio thread, which never waits here.
  /// Advances past the last block, which had `block` samples. Returns false if bytes() has not changed.
  bool advance(int block);
  void finish_ramp();
  std::span<const std::byte> bytes() const { return std::as_bytes(std::span{words_}); }

 private:
  bool take_request();

  std::vector<double> words_;
  reprise::AnyParam param_{bytes()};
  std::atomic_flag is_in_use_;  ///< Guards the request.
  std::vector<double> requested_;
  int requested_samples_ = -1;
  bool has_jumped_ = false;
};

}  // namespace audio
