#pragma once

#include "cli/commands.hpp"
#include "reprise/session.hpp"

namespace reprise::cli {

/// From --tf32, --untuned, --tuning, --choose and --limit.
ModelOptions model_options(const Options& options);

/// Shows progress on a terminal, and says on standard error what came of it.
TuneReport tune(Session& session, const Tensors& inputs, const Options& options);

}  // namespace reprise::cli
