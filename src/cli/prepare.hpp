#pragma once

#include "cli/commands.hpp"
#include "onnx/model.hpp"
#include "reprise/session.hpp"

namespace reprise::cli {

struct PreparedModel {
  Model model;
  Stream stream;
  Plan plan;
  std::optional<TuneReport> tuning;
};

/// The command line's inputs. Those that were not given hold seeded random values, with a note in the log: floats
/// between 0 and 1, and otherwise 0 or 1, which suit indices, token types and masks.
Tensors input_values(const onnx::Graph& graph, const Options& options);

/// The command line's model on its device, ready to replay. For a range, it has the shapes of the inputs that were
/// given, and otherwise the largest.
PreparedModel prepare_model(const Options& options);

}  // namespace reprise::cli
