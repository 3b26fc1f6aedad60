#pragma once

#include "reprise/session.hpp"
#include "runtime/executor.hpp"

namespace reprise::runtime {

/// Searches for one signature's best answers, stores them, and gives them to the model's builder.
TuneReport tune(const std::shared_ptr<LoadedModel>& model, const std::vector<ops::InputSignature>& signature,
                const TuneOptions& options);

}  // namespace reprise::runtime
