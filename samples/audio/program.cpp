#include "program.hpp"

#include <algorithm>
#include <utility>

#include "delivery.hpp"

namespace audio {

Program::Program(const Rig& rig, Stages stages, const Samples& in, const Samples& out, std::optional<Fade> fade)
    : block_{rig.block()},
      stages_{std::move(stages)},
      fade_{std::move(fade)},
      samples_left_{fade_ ? std::max(fade_->samples, 1) : 0},
      run_{record_block(rig, in, out).instantiate()},
      reset_{record_reset(rig).instantiate()} {
  if (!fade_) return;
  fade_control_.aim({1}, fade_->samples);
  if (const reprise::Graph graph = record_handover(rig); graph.size() > 0) handover_ = graph.instantiate();
}

Stages Program::sounding_stages() const {
  Stages all = stages_;
  if (fade_) all.push_back(fade_->leaving);
  return all;
}

reprise::Graph Program::record_block(const Rig& rig, const Samples& in, const Samples& out) {
  reprise::Graph graph = rig.new_graph();
  const auto record = [&](Stage& stage, const Samples& from) {
    stage.record(graph, from);
    if (stage.control().has_values()) controls_.push_back(&stage.control());
  };
  Samples signal = rig.allocate(in.size());
  rig.launch(graph, "receive", rig.over(in.size()), in, signal, static_cast<int>(in.size()));
  for (std::size_t place = 0; place < stages_.size(); ++place) {
    const Samples& result = stages_[place]->output();
    record(*stages_[place], signal);
    if (fade_ && fade_->place == place) {
      record(*fade_->leaving, signal);
      rig.launch(graph, "crossfade", rig.over(result.size()), fade_->leaving->output(), result,
                 static_cast<int>(result.size()), fade_control_.param());
      controls_.push_back(&fade_control_);
    }
    signal = result;
  }
  const auto all = static_cast<int>(out.size());
  const auto watched = static_cast<int>(Delivery::watched_of(out.size()));
  if (watched < all) rig.launch(graph, "deliver", rig.over(all - watched), signal, out, watched, all, 0);
  rig.launch(graph, "deliver", rig.over(watched), signal, out, 0, watched, watched < all ? 1 : 0);
  rig.launch(graph, "tick", {});
  for (const std::shared_ptr<Stage>& stage : sounding_stages()) stage->record_ahead(graph);
  return graph;
}

reprise::Graph Program::record_reset(const Rig& rig) const {
  reprise::Graph graph = rig.new_graph();
  for (const std::shared_ptr<Stage>& stage : sounding_stages()) {
    for (const reprise::Memory& state : stage->state()) graph.fill(state, {});
  }
  graph.fill(rig.counter(), {});
  return graph;
}

/// Copies the old stage's input history to the new one, which then starts as if it had been running.
reprise::Graph Program::record_handover(const Rig& rig) const {
  reprise::Graph graph = rig.new_graph();
  const std::vector<Ring>& olds = fade_->leaving->rings();
  const std::vector<Ring>& news = stages_[fade_->place]->rings();
  for (std::size_t i = 0; i < std::min(olds.size(), news.size()); ++i) {
    const Ring& from = olds[i];
    const Ring& to = news[i];
    if (from.width != to.width) continue;
    rig.launch(graph, "inherit", rig.over(std::min(from.memory.size(), to.memory.size()) / to.width), from.memory,
               from.length, to.memory, to.length, to.channels, to.width, to.pace);
  }
  stages_[fade_->place]->record_ahead(graph);
  return graph;
}

void Program::check() const {
  for (const std::shared_ptr<Stage>& stage : sounding_stages()) stage->check();
}

void Program::attach(const reprise::Stream& stream) {
  run_.attach(stream);
  reset_.attach(stream);
  if (handover_) handover_->attach(stream);
}

void Program::queue_block(const reprise::Stream& stream, bool as_graph) {
  const bool is_first = !std::exchange(has_begun_, true);
  if (is_first && handover_) handover_->replay(stream);
  for (Control* control : controls_) {
    if (control->advance(block_) || is_first) run_.set_bytes(control->param(), control->bytes());
  }
  as_graph ? run_.replay(stream) : run_.launch(stream);
  samples_left_ = std::max(samples_left_ - block_, 0);
}

void Program::queue_reset(const reprise::Stream& stream) {
  reset_.replay(stream);
  for (Control* control : controls_) control->finish_ramp();
}

}  // namespace audio
