#pragma once

#include <array>

#include "ort/active_runs.hpp"
#include "ort/claims.hpp"
#include "ort/device_context.hpp"
#include "ort/ep_context.hpp"
#include "ort/options.hpp"
#include "ort/partition_report.hpp"
#include "ort/subgraph.hpp"
#include "ort/warm_up_ranges.hpp"
#include "routing/hardware.hpp"

namespace reprise::ort {

/// An ONNX Runtime version, such as {1, 24, 2}.
using Version = std::array<int, 3>;

/// What both factories give their providers.
struct Identity {
  const char* name;
  Version runtime_version;
  std::shared_ptr<DeviceContext> context;  ///< Null for the provider that takes host tensors.
};

/// The execution provider of one ONNX Runtime session.
class Provider : public OrtEp {
 public:
  Provider(Identity identity, const OrtSessionOptions* session_options, const OrtLogger* logger);

 private:
  void configure(const OrtSessionOptions* session_options);
  std::vector<Nodes> groups_in(const Ort::ConstGraph& graph) const;
  void offer(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support);
  void read_warm_up_ranges(Ort::ConstGraph graph);
  OrtNodeComputeInfo* compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused, OrtNode** context);
  OrtNodeComputeInfo* load(const Ort::ConstGraph& graph, const Ort::ConstNode& node, const Ort::ConstNode& fused);
  plan::StoredModel compile_ahead(const onnx::Model& model, const ShapeRanges& ranges) const;
  Subgraph::Host host_for(const Ort::ConstNode& fused);
  void begin_run(const OrtRunOptions* options);
  void end_run();
  void say(OrtLoggingLevel level, const std::string& message) const;
  void warn(const std::optional<std::string>& message) const;

  Identity identity_;
  Options options_;
  ContextSettings context_settings_;
  Ort::Logger logger_;
  UserInitializers given_;
  /// A wrong option, or a strict one that cannot be met. It is thrown when the first node is compiled: before 1.31, the
  /// Python package would answer an earlier failure by running on the CPU.
  std::exception_ptr mistake_;
  /// The same for a missing kernel compiler, which a model that was compiled ahead can do without.
  std::exception_ptr lacks_compiler_;
  routing::Found found_;
  routing::Route route_;
  std::optional<Device> device_;  ///< None while the route is off and no custom operator has come.
  std::optional<WarmUpRanges> warm_up_;
  PartitionReport partitions_;
  ActiveRuns runs_;
  bool has_compiled_ = false;
  std::size_t weight_bytes_ = 0;  ///< Of the nodes compiled so far.
};

}  // namespace reprise::ort
