#pragma once

#include "stages/model_ports.hpp"

namespace audio {

/// How to run a model on one block at a time, so that it gives what it would for the whole sound at once.
struct Context {
  int history = 0;  ///< The samples that come before the block in its input.
  int dropped = 0;  ///< The samples after the block in its output. They depend on input that has not arrived yet.
  int latency = 0;
};

/// Derives the context from the model's graph, with a history of at least `given`. Throws, with the cause, if the model
/// cannot be streamed.
Context context_for(const ModelPorts& model, int block, std::optional<int> given);

}  // namespace audio
