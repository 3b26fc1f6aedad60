#pragma once

#include "reprise/session.hpp"
#include "runtime/bound_plan.hpp"

namespace reprise::runtime {

struct Tuned {
  TuneReport report;
  /// Keeps the weights on the device.
  std::shared_ptr<const void> weights;
};

/// Searches for one signature's best answers, stores them, and gives them to the model's loader.
Tuned tune(const std::shared_ptr<LoadedModel>& model, const std::vector<ops::InputSignature>& signature,
           const TuneOptions& options);

}  // namespace reprise::runtime
