#pragma once

#include "plan/plan.hpp"

/// A plan as files that another program can run. docs/plan-format.md describes them.
namespace reprise::plan {

struct File {
  std::string name;
  std::vector<std::byte> bytes;
};

struct Files {
  File manifest;           ///< plan.json, which names the others.
  std::vector<File> code;  ///< One code object for each translation unit.
  File constants;
  std::size_t launch_count = 0;
};

/// Turns kernel source into a code object for the plan's target.
using CompileSource = std::function<std::vector<std::byte>(const std::string& source)>;

/// Takes a plan of `model` that has not been loaded. Throws ErrorCode::unsupported if it needs the host during a run,
/// or keeps something from one run to the next.
Files files_of(const Plan& plan, const onnx::Model& model, const std::string& target, const CompileSource& compile);

}  // namespace reprise::plan
