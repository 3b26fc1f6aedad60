#pragma once

#include "plan/stored/files.hpp"
#include "reprise/compile.hpp"

namespace reprise::runtime {

/// The model's plans for those shapes, with all their branches, and their kernels' code.
plan::StoredModel compile_ahead(const onnx::Model& model, const CompileModelOptions& options);
/// The same, written into a folder.
CompileModelReport compile_into(const onnx::Model& model, const std::filesystem::path& folder,
                                const CompileModelOptions& options);

/// For `arch`, or else for the device.
compiler::Target target_for(const std::string& arch, const std::optional<Device>& device, const ModelOptions& options);

}  // namespace reprise::runtime
