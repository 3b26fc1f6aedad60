#pragma once

#include "core/file.hpp"
#include "plan/builder.hpp"

namespace reprise::plan {

/// A model as plans that were compiled ahead. It stands in for the ONNX model and its Builder, and has no kernel
/// source: its programs name functions of `modules`, and their constants are plain data. Safe from several threads.
struct StoredModel {
  struct Module {
    SharedBytes code;
    std::vector<std::string> functions;
  };

  /// Like Builder::build. A plan without state takes any, which each run then replaces as a whole.
  Plan plan_for(const std::vector<ops::InputSignature>& signature, const std::vector<Link>& state) const;
  /// The same for one of `plans`, at the shapes that it was made for.
  Plan plan_for(const Plan& stored, const std::vector<Link>& state) const;
  /// Like Builder::extend, for a plan from plan_for().
  SegmentId extend(Plan& plan, SegmentId from, const Tensor& answer, ir::SymbolValues values,
                   const Builder::OnSegment& on_segment) const;
  /// Throws ErrorCode::unsupported for something that takes the ONNX model.
  [[noreturn]] void refuse(std::string_view what) const;

  std::string name;   ///< For messages: the folder, or the node that held it.
  std::string holds;  ///< For messages: its shapes and its state.
  std::string target;
  int largest_cluster = 1;  ///< The device must be able to run clusters of so many blocks.
  onnx::Model ends;         ///< A graph with only inputs and outputs.
  std::vector<Plan> plans;
  std::vector<Module> modules;
  /// The library's own copy kernels, and a digest of their source. Without them, running it takes a kernel compiler.
  SharedBytes services;
  std::string services_digest;
};

}  // namespace reprise::plan
