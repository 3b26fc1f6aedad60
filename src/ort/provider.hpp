#pragma once

#include "ort/device_context.hpp"
#include "ort/options.hpp"

namespace reprise::ort {

/// What both factories give their providers.
struct Identity {
  const char* name;
  int runtime_version;                     ///< ONNX Runtime's: 24 for 1.24.2.
  std::shared_ptr<DeviceContext> context;  ///< Null for the provider that takes host tensors.
};

/// Reprise in one session.
class Provider : public OrtEp {
 public:
  /// Routes the session, and throws for a wrong option or a strict one that cannot be met.
  Provider(Identity identity, const OrtSessionOptions* session_options, const OrtLogger* logger);

 private:
  void offer(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support) const;
  OrtNodeComputeInfo* compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused);
  void say(OrtLoggingLevel level, const std::string& message) const;

  Identity identity_;
  Options options_;
  Ort::Logger logger_;
  routing::Route route_;
  std::optional<Device> device_;  ///< None while the route is off and no custom operator has come.
  std::size_t weight_bytes_ = 0;  ///< Of the nodes compiled so far.
};

}  // namespace reprise::ort
