#pragma once

#include <chrono>
#include <memory>
#include <reprise/device.hpp>
#include <reprise/error.hpp>
#include <span>

#include "chain.hpp"

namespace audio {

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
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  // These four are for any thread.
  int inputs() const;
  int outputs() const;
  /// In samples.
  int latency() const;
  std::uint64_t misses() const;

  /// The audio callback, for one thread at a time. It allocates, locks, logs and compiles nothing. Takes a pointer for
  /// each channel; the outputs may be the inputs. A block that is late is silence.
  void process(const float* const* in, float* const* out, std::size_t frames) noexcept;

  /// The same for one whole block, with no copy on the host; with thousands of channels those take most of the time.
  /// Write the samples to input(), one channel after another. The result is laid out likewise, and is valid until the
  /// next call. It is empty if the block is late.
  std::span<const float> process_block() noexcept;
  std::span<float> input() const;

  // The remaining calls are for any thread except the audio thread.

  /// Gives a stage new values for some of its fields. Numbers ramp. A new response or model is prepared here, and then
  /// faded in. A call that throws changes nothing.
  void change(std::string_view stage, const Json& patch);
  /// The next call of process() starts from silence, with every ramp at its end.
  void reset();
  /// Frees what finished fades have left behind, and throws if the device has failed. If a model has met an index
  /// out of range, it throws once, a reprise::Error that has a node(); that block was silence, and the sound goes on.
  void tidy();
  /// A line for each model that is not streamed, with the reason.
  std::vector<std::string> notes() const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace audio
