#pragma once

#include "reprise/plan.hpp"
#include "runtime/loaded_model.hpp"
#include "runtime/state.hpp"

// Checks on the memory that a caller gives for a model's inputs and outputs. Each error names the tensor.
namespace reprise::runtime {

/// Memory for some of a model's inputs and outputs, by their places.
struct IoMemory {
  std::map<std::size_t, Memory> inputs;
  std::map<std::size_t, Memory> outputs;
  /// Inputs and outputs that are one buffer. They are not among the above.
  std::vector<std::pair<plan::Link, Memory>> shared{};
};

/// Finds the places. Throws for an unknown name, for state, for memory of another device, and for an output that
/// overlaps another binding. With `may_share`, it may be the very memory of an input.
IoMemory resolve(const LoadedModel& model, const State& state, const Bindings& inputs, const Bindings& outputs,
                 bool may_share = false);
/// Kernels may write an output before they have read all the inputs, so no output may overlap another tensor.
void require_outputs_apart(const LoadedModel& model, const IoMemory& io);

/// An input or output, for messages.
struct IoName {
  std::string_view role;  ///< "input" or "output".
  std::string_view name;
};

void require_on(const Device& device, const Memory& memory, IoName tensor);
void require_size(const Memory& memory, std::size_t bytes, IoName tensor);
/// The address must be a multiple of the element's size.
void require_aligned(const Memory& memory, ElementType type, IoName tensor);
/// The start of `memory`, as an output of this type and shape. Throws if it is too small, or misaligned.
DeviceTensor output_in(const Memory& memory, ElementType type, const Shape& shape, std::string_view name);

}  // namespace reprise::runtime
