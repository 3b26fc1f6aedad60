#pragma once

#include "section.hpp"
#include "stages/stage.hpp"

namespace audio {

using Stages = std::vector<std::shared_ptr<Stage>>;

/// A replaced stage that is fading out, in parallel with the one at `place`.
struct Fade {
  std::size_t place;
  std::shared_ptr<Stage> leaving;
  int samples;  ///< At the stage's rate.
};

/// The graphs for one arrangement of stages. After it is made, only the audio thread uses it.
class Program {
 public:
  /// `layout` must outlive it.
  Program(const Layout& layout, Stages stages, const Samples& in, const Samples& out, std::optional<Fade> fade = {});

  /// Call this before the audio thread gets the program.
  void attach(const reprise::Stream& stream);
  /// `replay` counts the blocks that have been queued since the last reset.
  void queue_block(const reprise::Stream& stream, std::int64_t replay, bool as_graph);
  void queue_reset(const reprise::Stream& stream);
  /// The program to switch to. Null until one has been linked, and while a fade lasts.
  Program* successor() const { return samples_left_ > 0 ? nullptr : next_.load(std::memory_order_acquire); }
  /// Throws if a model's run has failed. For one other thread at a time.
  void check() const;
  /// Sets the successor. Safe from any thread.
  void link(Program& next) { next_.store(&next, std::memory_order_release); }

 private:
  int lead_in() const;
  Stages sounding_stages(const Section& section) const;
  Samples record_stages(reprise::Graph& graph, const Section& section, Samples signal, const Samples& out) const;
  Samples record_resampled(reprise::Graph& graph, const Section& section, const Samples& in, const Samples& out) const;
  void record_ahead(reprise::Graph& graph, const Section& section) const;
  reprise::Graph record_block(const Samples& in, const Samples& out) const;
  reprise::Graph record_reset() const;
  reprise::Graph record_handover() const;

  const Layout& layout_;
  Stages stages_;
  std::optional<Fade> fade_;
  int samples_left_;
  Control fade_control_;
  std::vector<std::pair<Control*, const Section*>> controls_;
  reprise::Executable run_;
  reprise::Executable reset_;
  std::optional<reprise::Executable> handover_;
  bool has_begun_ = false;
  std::atomic<Program*> next_ = nullptr;
};

}  // namespace audio
