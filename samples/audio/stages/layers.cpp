#include "stages/layers.hpp"

#include <algorithm>
#include <cstring>

#include "stages/layer_program.hpp"

namespace audio {
namespace {

constexpr int kMostThreads = 256;

class Layers : public Stage {
 public:
  Layers(const Rig& rig, const StageSpec& spec, const LayerGraph& graph, int latency)
      : Stage{rig, spec},
        width_{graph.input().channels},
        latency_{latency},
        lead_in_{std::min(graph.layers().back().history, half_a_second())} {
    // The odd stride keeps an LSTM's reads down a column in different banks.
    LayerProgram program{graph, chunk_, rig.is_host() ? chunk_ : chunk_ + 1};
    if (!rig.is_host()) {
      const int rows = std::min((program.widest + kTile - 1) / kTile, kMostThreads / chunk_);
      threads_ = {static_cast<std::uint32_t>(chunk_), static_cast<std::uint32_t>(rows)};
    }
    if (program.scratch * sizeof(float) <= rig.device().info().shared_memory_per_block) {
      shared_bytes_ = program.scratch * sizeof(float);
    } else {
      spill_ = static_cast<int>(program.state.size());
      program.state.resize(program.state.size() + program.scratch);
    }
    length_ = static_cast<int>(program.code.size());
    std::vector<int> words(length_ * sizeof(Instruction) / sizeof(int));
    std::memcpy(words.data(), program.code.data(), words.size() * sizeof(int));
    code_ = rig.upload(words);
    // No allocation may be empty.
    program.weights.push_back(0);
    program.state.resize(program.state.size() + kRingPadding);
    weights_ = rig.upload(program.weights);
    rest_ = rig.upload(settled(program));
    states_ = rig.allocate(rest_.size() * instances());
  }

  void record(reprise::Graph& graph, const Samples& in, const Samples& out) const override {
    launch(graph, in, out, states_, 0);
  }

  void record_reset(reprise::Graph& graph) const override {
    const auto size = static_cast<int>(rest_.size());
    rig_.launch(graph, "reset_layers", rig_.blocks_of(instances(), size), rest_, states_, size);
  }

  bool can_receive() const override { return true; }
  bool takes_any_count() const override { return true; }
  int latency() const override { return latency_; }
  int lead_in(const Stage& /*leaving*/) const override { return lead_in_; }

 private:
  std::uint32_t instances() const { return channels_ / width_; }
  int half_a_second() const { return rig_.rate() / 2; }

  void launch(reprise::Graph& graph, const Samples& in, const Samples& out, const Samples& states, int settling) const {
    const std::uint32_t count = settling > 0 ? 1 : instances();
    rig_.launch(graph, "run_layers", {count, threads_, shared_bytes_}, in, out, width_, code_, length_, weights_,
                states, static_cast<int>(states.size() / count), spill_, chunk_, settling);
  }

  /// The state after endless silence. A layer is then constant, so one sample finds all of its ring. An LSTM gets half
  /// a second, as in NeuralAmpModelerCore.
  std::vector<float> settled(const LayerProgram& program) const {
    std::vector<float> state = program.state;
    const Samples memory = rig_.upload(state);
    reprise::Graph graph = rig_.new_graph();
    launch(graph, output(), output(), memory, half_a_second());
    rig_.run(graph);
    rig_.download(memory, state);
    for (const Place& ring : program.rings) {
      for (int channel = 0; channel < ring.channels; ++channel) {
        const auto row = state.begin() + ring.offset + channel * ring.stride;
        std::fill_n(row + 1, ring.stride - 1, *row);
      }
    }
    return state;
  }

  int width_;  ///< The channels of one instance.
  int latency_;
  int lead_in_;
  int chunk_ = std::min((rig_.block() + 31) / 32 * 32, rig_.is_host() ? 64 : 128);
  reprise::Dim3 threads_;
  std::uint32_t shared_bytes_ = 0;
  int spill_ = -1;
  int length_ = 0;
  reprise::Array<int> code_;
  Samples weights_;
  Samples rest_;
  Samples states_;
};

}  // namespace

std::shared_ptr<Stage> make_layers(const Rig& rig, const StageSpec& spec, const LayerGraph& graph, int latency) {
  return std::make_shared<Layers>(rig, spec, graph, latency);
}

std::shared_ptr<Stage> make_stage(const Rig& rig, const StageSpec& spec, const Capture& capture) {
  return make_layers(rig, spec, *capture.layers);
}

}  // namespace audio
