#pragma once

#include <optional>

#include "ir/builder.hpp"

namespace reprise::compiler {

/// A concat of evenly spaced views of one value, with equal shapes and strides, as a single view.
std::optional<ir::Value> concat_as_view(ir::Builder& builder, const ir::Node& concat,
                                        const std::vector<ir::Value>& parts);

}  // namespace reprise::compiler
