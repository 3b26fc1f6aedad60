#pragma once

#include "stages/stage.hpp"

namespace audio {

using Stages = std::vector<std::shared_ptr<Stage>>;

/// A replaced stage that is fading out, in parallel with the one at `place`.
struct Fade {
  std::size_t place;
  std::shared_ptr<Stage> leaving;
  int samples;
};

/// The graphs for one arrangement of stages. After it is made, only the audio thread uses it.
class Program {
 public:
  Program(const Rig& rig, Stages stages, const Samples& in, const Samples& out, std::optional<Fade> fade = {});

  /// Call this before the audio thread gets the program.
  void attach(const reprise::Stream& stream);
  void queue_block(const reprise::Stream& stream, bool as_graph);
  void queue_reset(const reprise::Stream& stream);
  /// The program to switch to. Null until one has been linked, and while a fade lasts.
  Program* successor() const { return samples_left_ > 0 ? nullptr : next_.load(std::memory_order_acquire); }
  /// Throws if a model's run has failed. For one other thread at a time.
  void check() const;
  /// Sets the successor. Safe from any thread.
  void link(Program& next) { next_.store(&next, std::memory_order_release); }

 private:
  Stages sounding_stages() const;
  reprise::Graph record_block(const Rig& rig, const Samples& in, const Samples& out);
  reprise::Graph record_reset(const Rig& rig) const;
  reprise::Graph record_handover(const Rig& rig) const;

  int block_;
  Stages stages_;
  std::optional<Fade> fade_;
  int samples_left_;
  Control fade_control_{{0}};
  std::vector<Control*> controls_;
  reprise::Executable run_;
  reprise::Executable reset_;
  std::optional<reprise::Executable> handover_;
  bool has_begun_ = false;
  std::atomic<Program*> next_ = nullptr;
};

}  // namespace audio
