#pragma once

#include "models/layer_graph.hpp"
#include "stages/stage.hpp"

namespace audio {

/// A stage that streams `graph`, with an instance for each of its channels or one for all. It starts as endless silence
/// would leave it.
std::shared_ptr<Stage> make_layers(const Rig& rig, const StageSpec& spec, const LayerGraph& graph, int latency = 0);

}  // namespace audio
