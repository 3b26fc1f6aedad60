#include "control.hpp"

#include <algorithm>
#include <thread>
#include <utility>

namespace audio {
namespace {

std::vector<double> words_for(const std::vector<double>& values) {
  std::vector<double> words(1 + 2 * values.size());
  for (std::size_t i = 0; i < values.size(); ++i) words[1 + 2 * i] = values[i];
  return words;
}

}  // namespace

Control::Control(const std::vector<double>& values) : words_{words_for(values)}, requested_{values} {}

void Control::aim(const std::vector<double>& targets, int samples) {
  while (is_in_use_.test_and_set(std::memory_order_acquire)) std::this_thread::yield();
  std::ranges::copy(targets, requested_.begin());
  requested_samples_ = samples;
  is_in_use_.clear(std::memory_order_release);
}

/// A new ramp starts from the value that the previous one has reached.
bool Control::take_request() {
  if (is_in_use_.test_and_set(std::memory_order_acquire)) return false;
  const int samples = std::exchange(requested_samples_, -1);
  if (samples >= 0) {
    for (std::size_t i = 0; i < requested_.size(); ++i) {
      const double reached = words_[1 + 2 * i] - words_[2 + 2 * i] * words_[0];
      words_[1 + 2 * i] = requested_[i];
      words_[2 + 2 * i] = (requested_[i] - reached) / std::max(samples, 1);
    }
    words_[0] = samples;
  }
  is_in_use_.clear(std::memory_order_release);
  return samples >= 0;
}

bool Control::advance(int block) {
  const bool has_moved = std::exchange(has_jumped_, false) || words_[0] > 0;
  words_[0] = std::max(words_[0] - block, 0.0);
  return take_request() || has_moved;
}

void Control::finish_ramp() {
  take_request();
  words_[0] = 0;
  has_jumped_ = true;
}

}  // namespace audio
