#include "program.hpp"

#include <algorithm>
#include <utility>

#include "delivery.hpp"

namespace audio {

Program::Program(const Layout& layout, Stages stages, const Samples& in, const Samples& out, std::optional<Fade> fade)
    : layout_{layout},
      stages_{std::move(stages)},
      fade_{std::move(fade)},
      samples_left_{fade_ ? lead_in() + std::max(fade_->samples, 1) : 0},
      fade_control_{{fade_ ? -1.0 * lead_in() / std::max(fade_->samples, 1) : 0}},
      run_{record_block(in, out).instantiate()},
      reset_{record_reset().instantiate()} {
  for (const Section& section : layout_.sections) {
    for (const std::shared_ptr<Stage>& stage : sounding_stages(section)) {
      if (stage->control().has_values()) controls_.emplace_back(&stage->control(), &section);
    }
  }
  if (!fade_) return;
  controls_.emplace_back(&fade_control_, &layout_.section_of(fade_->place));
  fade_control_.aim({1}, samples_left_);
  if (const reprise::Graph graph = record_handover(); graph.size() > 0) handover_ = graph.instantiate();
}

int Program::lead_in() const { return stages_[fade_->place]->lead_in(*fade_->leaving); }

Stages Program::sounding_stages(const Section& section) const {
  Stages all{&stages_[section.first], &stages_[section.end - 1] + 1};
  if (fade_ && &layout_.section_of(fade_->place) == &section) all.push_back(fade_->leaving);
  return all;
}

/// Returns the result, which is in `out` unless that is empty.
Samples Program::record_stages(reprise::Graph& graph, const Section& section, Samples signal,
                               const Samples& out) const {
  for (std::size_t place = section.first; place < section.end; ++place) {
    const Samples& result = place + 1 == section.end && out.size() > 0 ? out : stages_[place]->output();
    stages_[place]->record(graph, signal, result);
    if (fade_ && fade_->place == place) {
      fade_->leaving->record(graph, signal, fade_->leaving->output());
      section.rig->launch(graph, "crossfade", section.rig->over(result.size()), fade_->leaving->output(), result,
                          static_cast<int>(result.size()), fade_control_.param());
    }
    signal = result;
  }
  return signal;
}

Samples Program::record_resampled(reprise::Graph& graph, const Section& section, const Samples& in,
                                  const Samples& out) const {
  const RateConverter& converter = *section.converter;
  converter.record_input(graph, in);
  for (int slot = 0; slot < converter.slots(); ++slot) {
    if (slot > 0) record_ahead(graph, section);
    converter.end_slot(graph, record_stages(graph, section, converter.begin_slot(graph, slot), {}));
  }
  const Samples& result = out.size() > 0 ? out : converter.output();
  converter.record_output(graph, result);
  return result;
}

/// A resampled section has a clock of its own.
void Program::record_ahead(reprise::Graph& graph, const Section& section) const {
  if (section.converter) section.rig->launch(graph, "tick", {});
  for (const std::shared_ptr<Stage>& stage : sounding_stages(section)) stage->record_ahead(graph);
}

/// Each launch before the samples reach the host adds to the callback, so the first and last stages use the host's
/// memory themselves where they can.
reprise::Graph Program::record_block(const Samples& in, const Samples& out) const {
  const Rig& rig = *layout_.rig;
  const auto all = static_cast<int>(out.size());
  const auto watched = static_cast<int>(Delivery::watched_of(out.size()));
  const bool is_plain = !stages_.empty() && !fade_;
  const bool stage_delivers = is_plain && watched == all;
  reprise::Graph graph = rig.new_graph();
  Samples signal = in;
  if (!is_plain || layout_.sections.front().converter || !stages_.front()->can_receive()) {
    signal = rig.allocate(in.size());
    rig.launch(graph, "receive", rig.over(in.size()), in, signal, static_cast<int>(in.size()));
  }
  for (const Section& section : layout_.sections) {
    const Samples to = stage_delivers && section.end == stages_.size() ? out : Samples{};
    signal =
        section.converter ? record_resampled(graph, section, signal, to) : record_stages(graph, section, signal, to);
  }
  if (watched < all) rig.launch(graph, "deliver", rig.over(all - watched), signal, out, watched, all, 0);
  if (!stage_delivers) rig.launch(graph, "deliver", rig.over(watched), signal, out, 0, watched, watched < all ? 1 : 0);
  rig.launch(graph, "tick", {});
  for (const Section& section : layout_.sections) record_ahead(graph, section);
  return graph;
}

reprise::Graph Program::record_reset() const {
  reprise::Graph graph = layout_.rig->new_graph();
  for (const Section& section : layout_.sections) {
    for (const std::shared_ptr<Stage>& stage : sounding_stages(section)) stage->record_reset(graph);
    if (section.converter) section.converter->record_reset(graph);
  }
  graph.fill(layout_.rig->clock(), {});
  return graph;
}

/// Copies the old stage's input history to the new one, which then starts as if it had been running.
reprise::Graph Program::record_handover() const {
  const Rig& rig = *layout_.section_of(fade_->place).rig;
  reprise::Graph graph = rig.new_graph();
  const std::vector<Ring>& olds = fade_->leaving->rings();
  const std::vector<Ring>& news = stages_[fade_->place]->rings();
  for (std::size_t i = 0; i < std::min(olds.size(), news.size()); ++i) {
    const Ring& from = olds[i];
    const Ring& to = news[i];
    if (from.width != to.width) continue;
    rig.launch(graph, "inherit", rig.blocks_of(std::size_t{1} * to.channels * to.period, to.length * to.width),
               from.memory, from.length, to.memory, to.length, to.width, to.pace, to.period);
  }
  stages_[fade_->place]->record_ahead(graph);
  return graph;
}

void Program::check() const {
  for (const std::shared_ptr<Stage>& stage : stages_) stage->check();
  if (fade_) fade_->leaving->check();
}

void Program::attach(const reprise::Stream& stream) {
  run_.attach(stream);
  reset_.attach(stream);
  if (handover_) handover_->attach(stream);
}

void Program::queue_block(const reprise::Stream& stream, std::int64_t replay, bool as_graph) {
  const bool is_first = !std::exchange(has_begun_, true);
  if (is_first && handover_) handover_->replay(stream);
  for (const auto& [control, section] : controls_) {
    if (control->advance(section->samples_in(replay - 1)) || is_first)
      run_.set_bytes(control->param(), control->bytes());
  }
  as_graph ? run_.replay(stream) : run_.launch(stream);
  if (fade_) samples_left_ = std::max(samples_left_ - layout_.section_of(fade_->place).samples_in(replay), 0);
}

void Program::queue_reset(const reprise::Stream& stream) {
  reset_.replay(stream);
  for (const auto& [control, section] : controls_) control->finish_ramp();
}

}  // namespace audio
