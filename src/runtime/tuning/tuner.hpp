#pragma once

#include "reprise/session.hpp"
#include "runtime/executor.hpp"

namespace reprise::runtime {

/// Searches for one signature's best answers, stores them, and gives them to the model's builder.
/// The signatures share the budget, and the report's times are those of the last.
TuneReport tune(const std::shared_ptr<LoadedModel>& model, std::span<const std::vector<ops::InputSignature>> signatures,
                const TuneOptions& options);

}  // namespace reprise::runtime
