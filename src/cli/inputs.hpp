#pragma once

#include <vector>

#include "cli/commands.hpp"
#include "ops/lower.hpp"
#include "reprise/session.hpp"

namespace reprise::cli {

/// The command line's model, with those optional inputs that --input or --shape names. Throws if it is not supported.
onnx::Model read_description(const Options& options);
/// Whether the model is a folder that `reprise compile` has written. Its description has only inputs and outputs.
bool is_compiled(const Options& options);
/// The description, for a `purpose` that a compiled model cannot serve.
onnx::Model read_source(const Options& options, std::string_view purpose);

/// The graph's inputs, in order, as --input and --shape give them. Only those given by --input have a value. An open
/// extent follows a given one of the same name, and is otherwise 1, with a note in the log.
std::vector<ops::InputSignature> resolve_inputs(const onnx::Graph& graph, const Options& options);

/// Whether some --shape has a range.
bool has_ranges(const Options& options);

struct RangeInputs {
  ShapeRanges ranges;  ///< From --shape.
  Tensors samples;     ///< From --input.
};
RangeInputs resolve_ranges(const onnx::Graph& graph, const Options& options);

}  // namespace reprise::cli
