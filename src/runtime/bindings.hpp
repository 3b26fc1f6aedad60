#pragma once

#include "reprise/plan.hpp"
#include "runtime/loaded_model.hpp"
#include "runtime/state.hpp"

namespace reprise::runtime {

/// Memory that takes the place of some of a plan's pinned inputs and outputs, by their places.
struct Replacements {
  std::map<std::size_t, Memory> inputs;
  std::map<std::size_t, Memory> outputs;
};

/// Checks what a caller binds to a plan with these tensors, and finds the places.
Replacements replacements_for(const LoadedModel& model, const State& state, const std::vector<Tensor>& own_inputs,
                              const std::vector<Tensor>& own_outputs, const Bindings& inputs, const Bindings& outputs);

}  // namespace reprise::runtime
