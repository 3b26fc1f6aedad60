#pragma once

#include "stages/model_ports.hpp"

namespace audio {

/// How to run a model on one block at a time, so that it gives what it would for the whole sound at once.
struct Context {
  int history = 0;  ///< The samples that come before the block in its input.
  int dropped = 0;  ///< Those that follow the block in its output. They rest on sound that has not come yet.
  int latency = 0;
};

/// Works it out from the model's graph, with no less history than `given`. Throws with the cause if there is none.
Context context_for(const ModelPorts& model, int block, std::optional<int> given);

}  // namespace audio
