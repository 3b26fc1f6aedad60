#include "ort/user_initializers.hpp"

#include <protozero/pbf_writer.hpp>

#include "core/error.hpp"
#include "ort/graph_reader.hpp"

namespace reprise::ort {
namespace {

/// No nodes, so that no provider takes part. Each output is an empty constant. Field numbers are those of onnx.proto.
std::string model_that_returns(const std::map<std::string, ONNXTensorElementDataType>& constants) {
  using protozero::pbf_writer;
  std::string bytes;
  pbf_writer model{bytes};
  model.add_int64(1, 10);
  pbf_writer{model, 8}.add_int64(2, 21);
  pbf_writer graph{model, 7};
  graph.add_string(2, "initializers");
  for (const auto& [name, type] : constants) {
    pbf_writer constant{graph, 5};
    constant.add_int64(1, 0);
    constant.add_int32(2, type);
    constant.add_string(8, name);
    constant.commit();
    pbf_writer output{graph, 12};
    output.add_string(1, name);
    pbf_writer kind{output, 2};
    pbf_writer{kind, 1}.add_int32(1, type);
  }
  graph.commit();
  return bytes;
}

/// The probing session must not write to the user's files or log.
Ort::SessionOptions for_a_quiet_session(const Ort::SessionOptions& given) {
  Ort::SessionOptions options = given.Clone();
  options.SetGraphOptimizationLevel(ORT_DISABLE_ALL).SetOptimizedModelFilePath("").DisableProfiling();
  options.SetExecutionMode(ORT_SEQUENTIAL).SetIntraOpNumThreads(1).DisableCpuMemArena();
  options.SetLogSeverityLevel(ORT_LOGGING_LEVEL_FATAL)
      .SetEpSelectionPolicy(OrtExecutionProviderDevicePolicy_PREFER_CPU);
  return options;
}

Ort::SessionOptions clone_of(const OrtSessionOptions* options) { return Ort::ConstSessionOptions{options}.Clone(); }

}  // namespace

UserInitializers::UserInitializers(const OrtSessionOptions* options, bool has_device_tensors)
    : options_{clone_of(options)}, tried_{clone_of(options)}, has_device_tensors_{has_device_tensors} {}

bool UserInitializers::was_given(const std::string& name) {
  // The options keep its address, but no session is made with them.
  float number = 0;
  const Ort::MemoryInfo host = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
  const Ort::Value any = Ort::Value::CreateTensor(host, &number, 1, nullptr, 0);
  return !Ort::Status{Ort::GetApi().AddInitializer(tried_, name.c_str(), any)}.IsOK();
}

void UserInitializers::collect(const Ort::ConstGraph& graph, Types& given) {
  const auto ask_about = [&](const Values& values) {
    for (const Ort::ConstValueInfo& value : values) {
      const bool is_constant = value.IsConstantInitializer();
      // An initializer that a run may override comes as an input.
      if (!is_constant && !(has_device_tensors_ && (value.IsOptionalGraphInput() || value.IsFromOuterScope())))
        continue;
      if (!asked_.insert(value.GetName()).second || !was_given(value.GetName())) continue;
      if (!is_constant) {
        failures_[value.GetName()] = "ONNX Runtime would put the model's own value in device memory";
        continue;
      }
      const auto tensor = value.TypeInfo().GetTensorTypeAndShapeInfo();
      if (std::ranges::count(tensor.GetShape(), 0) == 0) given[value.GetName()] = tensor.GetElementType();
    }
  };
  ask_about(graph.GetOutputs());
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    ask_about(values_read_by(node));
    for (const auto& [name, body] : node.GetSubgraphs()) collect(body, given);
  }
}

void UserInitializers::fetch(const Types& given) {
  const Ort::Env env;  // The process has only one.
  const std::string model = model_that_returns(given);
  Ort::Session session{env, model.data(), model.size(), for_a_quiet_session(options_)};
  std::vector<const char*> names;
  for (const auto& [name, type] : given) names.push_back(name.c_str());
  // These are copies, so the user's buffers need not outlive our use of them.
  std::vector<Ort::Value> results = session.Run({}, nullptr, nullptr, 0, names.data(), names.size());
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto owner = std::make_shared<const Ort::Value>(std::move(results[i]));
    const Tensor view = view_of(owner->GetConst());
    if (view.size() != 0) {
      values_.try_emplace(names[i], view.type(), view.shape(), view.bytes(), owner);
    } else {
      failures_[on_device_ = names[i]] = "it is not in host memory";
    }
  }
}

void UserInitializers::look_in(const Ort::ConstGraph& graph) {
  Types given;
  collect(graph, given);
  try {
    if (!given.empty()) fetch(given);
  } catch (const std::exception& error) {
    for (const auto& [name, type] : given) failures_[name] = error.what();
  }
}

const Tensor* UserInitializers::find(const std::string& name) const {
  if (const auto value = values_.find(name); value != values_.end()) return &value->second;
  const auto failure = failures_.find(name);
  if (failure == failures_.end()) return nullptr;
  fail(ErrorCode::unsupported, "the session's options replace the initializer '{}', and that value cannot be had: {}",
       name, failure->second);
}

}  // namespace reprise::ort
