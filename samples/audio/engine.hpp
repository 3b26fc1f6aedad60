#pragma once

#include <chrono>
#include <deque>
#include <mutex>
#include <reprise/error.hpp>

#include "delivery.hpp"
#include "program.hpp"

namespace audio {

inline constexpr int kLeastBlock = 32;
inline constexpr int kMostBlock = 2048;

struct EngineOptions {
  int block = 64;
  /// Set this if the host's calls may not be whole blocks. It adds a block of latency. If it is not set, the first such
  /// call adds that latency, with an audible gap.
  bool irregular = false;
  /// The longest wait for one block. Without one, as offline, no block is ever missed.
  std::optional<std::chrono::nanoseconds> patience{};
  bool use_graph = true;
  double ramp_ms = 10;
  double fade_ms = 50;
};

/// Runs a chain on a device, one graph replay for each block.
class Engine {
 public:
  /// Compiles, uploads and warms up.
  Engine(const reprise::Device& device, Chain chain, const EngineOptions& options);

  int inputs() const { return inputs_; }
  int outputs() const { return outputs_; }

  /// The audio callback, for one thread at a time. It allocates, locks, logs and compiles nothing. Takes a pointer for
  /// each channel; the outputs may be the inputs. A block that is late is silence.
  void process(const float* const* in, float* const* out, std::size_t frames) noexcept;

  // The remaining calls are for any thread except the audio thread.

  /// Gives a stage new values for some of its fields. Numbers ramp. A new response or model is prepared here, and then
  /// faded in. A call that throws changes nothing.
  void change(std::string_view stage, const Json& patch);
  /// The next call of process() starts from silence, with every ramp at its end.
  void reset() { wants_reset_ = true; }
  /// Frees what finished fades have left behind, and throws if the device has failed. If a model has met an index
  /// out of range, it throws once, a reprise::Error that has a node(); that block was silence, and the sound goes on.
  void tidy();

  /// In samples.
  int latency() const { return stage_latency_ + (is_buffered_ ? options_.block : 0); }
  std::uint64_t misses() const { return misses_; }

 private:
  int samples_in(double milliseconds) const;
  std::shared_ptr<Stage> make(const StageSpec& spec) const;
  void free_old_programs();

  void process_buffered(const float* const* in, float* const* out, std::size_t frames);
  void run_block(const float* const* in, float* const* out, std::size_t offset) noexcept;
  bool try_block(const float* const* in, float* const* out, std::size_t offset);
  void silence(float* const* out, std::size_t offset) const;
  bool await(std::chrono::steady_clock::time_point start);

  const EngineOptions options_;
  const int inputs_;
  const int outputs_;
  Rig rig_;
  reprise::Stream stream_;
  reprise::Pinned<float> in_;
  Delivery out_;
  int stage_latency_ = 0;

  std::mutex mutex_;  ///< Guards the next three members. The audio thread never takes it.
  Chain chain_;
  Stages stages_;
  std::deque<std::unique_ptr<Program>> programs_;

  std::atomic<Program*> playing_ = nullptr;
  std::atomic<bool> wants_reset_ = false;
  std::atomic<bool> is_buffered_;
  std::atomic<std::uint64_t> misses_ = 0;
  std::atomic<bool> has_failed_ = false;
  std::exception_ptr failure_;

  // Only the audio thread uses these.
  bool is_late_ = false;
  bool owes_reset_ = false;
  Signal gathered_;
  Signal ready_;
  std::vector<float*> gathered_channels_ = gathered_.pointers();
  std::vector<float*> ready_channels_ = ready_.pointers();
  std::size_t filled_ = 0;
};

}  // namespace audio
