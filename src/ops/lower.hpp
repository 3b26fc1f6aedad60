#pragma once

#include "lowering/lower.hpp"

/// The entry points for the layers above: the lowering engine, run with Reprise's operator table.
namespace reprise::ops {

using lowering::Follow;
using lowering::InputSignature;
using lowering::kMaxShapeInput;
using lowering::NodeNames;

/// See lowering::require_supported.
void require_supported(const onnx::Model& model);

/// See lowering::lower.
void lower(const onnx::Model& model, const std::vector<InputSignature>& inputs, NodeNames& names, const Follow& follow,
           ir::SymbolValues symbol_values = {}, lowering::Hardware hardware = {});

}  // namespace reprise::ops
