#pragma once

#include <span>

#include "ort/api.hpp"

namespace reprise::ort {

/// Whether ONNX Runtime knows the node's operator only from us.
bool is_custom(const Ort::ConstNode& node);

/// Schemas for those operators, so that a model that has them loads. The same on any machine, and made without a
/// device.
std::span<OrtCustomOpDomain* const> custom_domains();

}  // namespace reprise::ort
