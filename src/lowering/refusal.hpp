#pragma once

#include "lowering/assumptions.hpp"
#include "reprise/error.hpp"

namespace reprise::lowering {

/// What lowering throws for inputs that the model does not take. It would refuse every run in which `assumptions` hold,
/// so a search for valid shapes need not try those.
struct Refusal : Error {
  Refusal(const Error& error, Assumptions assumed) : Error{error}, assumptions{std::move(assumed)} {}

  Assumptions assumptions;
};

}  // namespace reprise::lowering
