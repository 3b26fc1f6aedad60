#include "ort/provider.hpp"

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/text.hpp"
#include "device/allocation.hpp"
#include "ort/graph_reader.hpp"
#include "runtime/compile_ahead.hpp"

namespace reprise::ort {
namespace {

using routing::Profile;

std::map<std::string, std::string> entries_of(const OrtSessionOptions* session_options) {
  OrtKeyValuePairs* entries = nullptr;
  Ort::ThrowOnError(Ort::GetApi().GetSessionOptionsConfigEntries(session_options, &entries));
  const auto pairs = Ort::KeyValuePairs{entries}.GetKeyValuePairs();
  return {pairs.begin(), pairs.end()};
}

Options options_of(const char* provider, const std::map<std::string, std::string>& entries) {
  const std::string prefix = fmt::format("ep.{}.", normalised(provider));
  std::map<std::string, std::string> given;
  for (const auto& [key, value] : entries) {
    if (key.starts_with(prefix)) given[key.substr(prefix.size())] = value;
  }
  Options options = parse_options(given);
  options.request.installed = Ort::GetAvailableProviders();
  return options;
}

/// A compute call has its tensors in the fused node's order.
void arrange_ends(onnx::Graph& graph, const Ort::ConstNode& fused) {
  const auto arrange = [](std::vector<onnx::ValueInfo>& ends, const Values& order) {
    std::map<std::string, onnx::ValueInfo> by_name;
    for (const onnx::ValueInfo& end : ends) by_name[end.name] = end;
    ends.clear();
    for (const Ort::ConstValueInfo& value : order) ends.push_back(by_name.at(value.GetName()));
  };
  arrange(graph.inputs, fused.GetInputs());
  arrange(graph.outputs, fused.GetOutputs());
}

Provider& self_of(OrtEp* provider) { return *static_cast<Provider*>(provider); }

}  // namespace

void Provider::configure(const OrtSessionOptions* session_options) {
  const std::map<std::string, std::string> entries = entries_of(session_options);
  options_ = options_of(identity_.name, entries);
  context_settings_ = ContextSettings{entries};
  if (options_.user_compute_stream && !identity_.context)
    fail(ErrorCode::invalid_argument, "the option 'user_compute_stream' is for RepriseDeviceExecutionProvider");
  const bool is_off = options_.request.profile == Profile::off;
  if (!is_off) found_ = routing::find_hardware(options_.device);
  try {
    route_ = routing::route(found_.hardware, options_.request);
  } catch (const Error&) {
    if (!found_.device || found_.hardware.obstacle.empty()) throw;
    lacks_compiler_ = std::current_exception();
    return;
  }
  if (route_.profile != Profile::off) device_ = found_.device;
  say(route_.lacks_device ? ORT_LOGGING_LEVEL_WARNING : ORT_LOGGING_LEVEL_INFO,
      device_
          ? fmt::format("Reprise's route is {} on {}: {}", name_of(route_.profile), device_->info().spec, route_.reason)
          : fmt::format("Reprise leaves standard operators to the next provider: {}", route_.reason));
}

Provider::Provider(Identity identity, const OrtSessionOptions* session_options, const OrtLogger* logger)
    : OrtEp{}, identity_{std::move(identity)}, logger_{logger}, given_{session_options, identity_.context != nullptr} {
  try {
    configure(session_options);
  } catch (const Error& error) {
    say(ORT_LOGGING_LEVEL_ERROR, error.what());
    mistake_ = std::current_exception();
  }
  ort_version_supported = kApiVersion;
  GetName = [](const OrtEp* self) noexcept { return static_cast<const Provider*>(self)->identity_.name; };
  GetCapability = [](OrtEp* self, const OrtGraph* graph, OrtEpGraphSupportInfo* support) noexcept {
    return guarded([&] { self_of(self).offer(Ort::ConstGraph{graph}, support); });
  };
  Compile = [](OrtEp* self, const OrtGraph** graphs, const OrtNode** fused, std::size_t count,
               OrtNodeComputeInfo** results, OrtNode** contexts) noexcept {
    return guarded([&] {
      for (std::size_t i = 0; i < count; ++i)
        results[i] = self_of(self).compile(Ort::ConstGraph{graphs[i]}, Ort::ConstNode{fused[i]},
                                           contexts != nullptr ? contexts + i : nullptr);
    });
  };
  ReleaseNodeComputeInfos = [](OrtEp*, OrtNodeComputeInfo** subgraphs, std::size_t count) noexcept {
    // The parent's other threads may have been changing them.
    if (forking::is_barred_child) return;
    for (OrtNodeComputeInfo* subgraph : std::span{subgraphs, count}) delete static_cast<Subgraph*>(subgraph);
  };
  OnRunStart = [](OrtEp* self, const OrtRunOptions* options) noexcept {
    return guarded([&] { self_of(self).begin_run(options); });
  };
  OnRunEnd = [](OrtEp* self, const OrtRunOptions*, bool) noexcept { return guarded([&] { self_of(self).end_run(); }); };
  if (!identity_.context) return;
  CreateSyncStreamForDevice = [](OrtEp* self, const OrtMemoryDevice*, OrtSyncStreamImpl** stream) noexcept {
    return guarded(
        [&] { *stream = new_stream(self_of(self).identity_.context, self_of(self).options_.user_compute_stream); });
  };
}

void Provider::begin_run(const OrtRunOptions* options) {
  if (!has_compiled_) return;
  forking::require_parent();
  if (identity_.context) identity_.context->host_copies().begin_run();
  runs_.begin(options);
}

void Provider::end_run() {
  if (!has_compiled_) return;
  runs_.end();
  if (identity_.context) identity_.context->host_copies().end_run();
}

void Provider::say(OrtLoggingLevel level, const std::string& message) const {
  if (level >= logger_.GetLoggingSeverityLevel())
    logger_.LogMessage(level, "reprise", 0, identity_.name, message.c_str());
}

void Provider::warn(const std::optional<std::string>& message) const {
  if (message) say(ORT_LOGGING_LEVEL_WARNING, *message);
}

std::vector<Nodes> Provider::groups_in(const Ort::ConstGraph& graph) const {
  if (mistake_ || lacks_compiler_) {
    for (const Ort::ConstNode& node : graph.GetNodes()) {
      if (node.GetEpName().empty() && !is_our_context(node)) return {{node}};
    }
    return {};
  }
  // These releases give the fused nodes of different graphs the same names, so one graph must have them all.
  const bool has_one_graph = identity_.runtime_version < Version{1, 24, 4};
  if (has_one_graph && has_compiled_) return {};
  const bool is_body = graph.GetParentNode() != nullptr;
  const auto on_refusal = [&](const Ort::ConstNode& node, const std::string& why) {
    say(ORT_LOGGING_LEVEL_INFO,
        fmt::format("Reprise leaves the node '{}' ({}): {}", node.GetName(), node.GetOperatorType(), why));
  };
  return claim(graph, given_,
               {.takes_standard_operators = route_.profile != Profile::off && !(has_one_graph && is_body),
                .loses_implicit_inputs = identity_.runtime_version < Version{1, 27, 0},
                .on_refusal = on_refusal,
                .limits = options_.model.limits});
}

/// ONNX Runtime asks about bodies first, so this looks for the model's own graph.
void Provider::read_warm_up_ranges(Ort::ConstGraph graph) try {
  if (mistake_ || !options_.warm_up || warm_up_) return;
  while (graph.GetParentNode() != nullptr) graph = graph.GetParentNode().GetGraph();
  warm_up_.emplace(inputs_of(graph), *options_.warm_up);
} catch (const Error& error) {
  mistake_ = std::make_exception_ptr(
      Error{ErrorCode::invalid_argument, fmt::format("Reprise's option 'warm_up' is wrong: {}", error.what())});
}

void Provider::offer(const Ort::ConstGraph& graph, OrtEpGraphSupportInfo* support) {
  read_warm_up_ranges(graph);
  if (!mistake_) given_.look_in(graph);
  // The CPU provider would take the nodes that read it, and silently use the model's own value.
  if (identity_.context && !given_.on_device().empty()) {
    mistake_ = std::make_exception_ptr(Error{
        ErrorCode::invalid_argument,
        fmt::format("the initializer '{}' was added in device memory; add it in host memory", given_.on_device())});
  }
  const auto fuse = [&](const Nodes& group, bool takes_constants) {
    const OrtNodeFusionOptions fusion{.ort_version_supported = kApiVersion,
                                      .drop_constant_initializers = takes_constants};
    const std::vector<const OrtNode*> nodes{group.begin(), group.end()};
    Ort::ThrowOnError(Ort::GetEpApi().EpGraphSupportInfo_AddNodesToFuse(support, nodes.data(), nodes.size(), &fusion));
  };
  bool has_contexts = false;
  for (const Ort::ConstNode& node : graph.GetNodes()) {
    if (!node.GetEpName().empty() || !is_our_context(node)) continue;
    has_contexts = true;
    fuse({node}, false);
  }
  // The rest of such a model is what Reprise left to other providers.
  if (has_contexts) return;
  const std::vector<Nodes> groups = groups_in(graph);
  // With the route off, only custom operators are taken, and nothing better is expected.
  if (route_.profile != Profile::off) warn(partitions_.on_offer(graph, groups));
  for (const Nodes& group : groups) fuse(group, true);
}

Subgraph::Host Provider::host_for(const Ort::ConstNode& fused) {
  const auto say_of_it = [this, name = fused.GetName()](OrtLoggingLevel level, const std::string& message) {
    say(level, fmt::format("Reprise's partition '{}': {}", name, message));
  };
  return {device_.value(), options_, route_.profile != Profile::eager, identity_.context, runs_, say_of_it};
}

OrtNodeComputeInfo* Provider::load(const Ort::ConstGraph& graph, const Ort::ConstNode& node,
                                   const Ort::ConstNode& fused) {
  if (context_settings_.is_enabled)
    fail(ErrorCode::invalid_argument, "the model is compiled already, so ep.context_enable must be 0");
  if (!device_) device_ = found_.device ? *found_.device : Device::open("cpu");
  if (identity_.context) identity_.context->bind(*device_);
  auto subgraph =
      std::make_unique<Subgraph>(host_for(fused), read_context(node, graph, context_settings_), node, fused);
  if (options_.warm_up) subgraph->warm_up({});
  return subgraph.release();
}

plan::StoredModel Provider::compile_ahead(const onnx::Model& model, const ShapeRanges& ranges) const try {
  if (std::ranges::any_of(model.graph.inputs, &onnx::ValueInfo::is_optional))
    fail(ErrorCode::unsupported, "an input of the optional type cannot be compiled ahead");
  return runtime::compile_ahead(model, {.arch = options_.arch,
                                        .device = options_.arch.empty() ? device_ : std::nullopt,
                                        .shapes = ranges,
                                        .most_data_size = options_.most_data_size,
                                        .model = options_.model});
} catch (const Error& error) {
  fail(error.code(), "Reprise cannot write an EPContext node, whose shapes its option 'warm_up' gives: {}",
       error.what());
}

OrtNodeComputeInfo* Provider::compile(const Ort::ConstGraph& graph, const Ort::ConstNode& fused, OrtNode** context) {
  if (mistake_) std::rethrow_exception(mistake_);
  has_compiled_ = true;
  if (const Nodes nodes = graph.GetNodes(); nodes.size() == 1 && is_our_context(nodes[0]))
    return load(graph, nodes[0], fused);
  if (lacks_compiler_) std::rethrow_exception(lacks_compiler_);
  warn(partitions_.on_compile());
  if (!device_) device_ = Device::open("cpu");
  if (identity_.context) identity_.context->bind(*device_);
  const auto read = [&](GraphReader& reader) {
    return reader.read(graph.GetNodes(), graph.GetInputs(), graph.GetOutputs());
  };

  GraphReader viewer{graph, given_, GraphReader::Weights::viewed, options_.model.limits};
  read(viewer);
  weight_bytes_ += viewer.weight_bytes();
  if (const std::size_t free = detail::free_bytes(*device_); weight_bytes_ > free) {
    fail(ErrorCode::out_of_memory, "the model is too large for {} ({}): its weights need {} bytes, and {} are free",
         device_->info().spec, device_->info().name, weight_bytes_, free);
  }

  // ONNX Runtime frees the constants, and later shapes may need them in another layout.
  GraphReader copier{graph, given_, GraphReader::Weights::copied, options_.model.limits};
  onnx::Model model = read(copier);
  arrange_ends(model.graph, fused);
  say(ORT_LOGGING_LEVEL_INFO, fmt::format("Reprise runs {} nodes as '{}'", model.graph.nodes.size(), fused.GetName()));
  const bool is_body = graph.GetParentNode() != nullptr;
  ShapeRanges ranges = warm_up_ ? warm_up_->of(model.graph, is_body) : ShapeRanges{};
  Ort::Node stored{nullptr};
  if (context_settings_.is_enabled)
    stored = context_node(compile_ahead(model, ranges), fused, graph, context_settings_);
  auto subgraph = std::make_unique<Subgraph>(host_for(fused), std::move(model), graph);
  if (context_settings_.is_enabled) {
    *context = stored.release();
  } else if (warm_up_) {
    subgraph->warm_up(std::move(ranges));
  }
  return subgraph.release();
}

}  // namespace reprise::ort
