#pragma once

#include <optional>

#include "ir/builder.hpp"

namespace reprise::compiler {

/// A concat of like views of one value, evenly spaced, as one view.
std::optional<ir::Value> concat_as_view(ir::Builder& builder, const ir::Node& concat,
                                        const std::vector<ir::Value>& parts);

}  // namespace reprise::compiler
