#include "ort/ep_context.hpp"

#include <algorithm>
#include <limits>

#include "core/error.hpp"
#include "core/watched_file.hpp"
#include "plan/stored/files.hpp"
#include "reprise/version.hpp"

namespace reprise::ort {
namespace {

namespace fs = std::filesystem;

// Both providers write and read the same nodes.
constexpr std::string_view kSource = "RepriseExecutionProvider";

template <class T>
T attribute_of(const Ort::ConstNode& node, const std::string& name, T value = {}) {
  for (const Ort::ConstOpAttr& attribute : node.GetAttributes()) {
    if (attribute.GetName() == name) check(attribute.GetValue(value));
  }
  return value;
}

Ort::OpAttr text_attribute(const char* name, std::string_view text) {
  return {name, text.data(), static_cast<int>(text.size()), ORT_OP_ATTR_STRING};
}

Ort::OpAttr number_attribute(const char* name, std::int64_t number) { return {name, &number, 1, ORT_OP_ATTR_INT}; }

std::vector<std::string> names_of(const std::vector<onnx::ValueInfo>& values) {
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), &onnx::ValueInfo::name);
  return names;
}

fs::path first_given(const fs::path& one, const fs::path& other) {
  if (one.empty() && other.empty()) {
    fail(
        ErrorCode::invalid_argument,
        "a compiled model that is not embedded lies beside the ONNX file, and there is none; set ep.context_file_path");
  }
  return one.empty() ? other : one;
}

}  // namespace

ContextSettings::ContextSettings(const std::map<std::string, std::string>& session_options) {
  const auto value_of = [&](const char* key) { return session_options.contains(key) ? session_options.at(key) : ""; };
  is_enabled = value_of("ep.context_enable") == "1";
  embeds = value_of("ep.context_embed_mode") == "1";
  model_path = value_of("ep.context_file_path");
  name_prefix = value_of("ep.context_node_name_prefix");
}

bool is_our_context(const Ort::ConstNode& node) {
  return node.GetOperatorType() == "EPContext" && node.GetDomain() == "com.microsoft" &&
         attribute_of<std::string>(node, "source") == kSource;
}

Ort::Node context_node(const plan::StoredModel& stored, const Ort::ConstNode& fused, const Ort::ConstGraph& graph,
                       const ContextSettings& settings) {
  const std::vector<std::byte> bytes = plan::bundle(plan::files_of(stored));
  std::string_view content{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  std::string file;
  if (!settings.embeds) {
    const fs::path model = first_given(settings.model_path, graph.GetModelPath());
    // A name that follows the content cannot replace the file of another partition, or of a model that is still in use.
    file = fmt::format("{}_reprise_{:016x}.bin", model.stem().string(), digest_of(bytes).low);
    write_file(model.parent_path() / file, bytes);
    content = file;
  } else if (bytes.size() > std::numeric_limits<int>::max()) {
    fail(ErrorCode::invalid_argument, "an ONNX file cannot embed {} bytes; set ep.context_embed_mode to 0",
         bytes.size());
  }
  const std::string name = settings.name_prefix + fused.GetName();
  std::vector<Ort::OpAttr> attributes;
  attributes.push_back(text_attribute("ep_cache_context", content));
  attributes.push_back(number_attribute("embed_mode", settings.embeds ? 1 : 0));
  attributes.push_back(number_attribute("main_context", 1));
  attributes.push_back(text_attribute("source", kSource));
  attributes.push_back(text_attribute("partition_name", name));
  attributes.push_back(text_attribute("hardware_architecture", stored.target));
  attributes.push_back(text_attribute("ep_sdk_version", version()));
  const onnx::Graph& ends = stored.ends.graph;
  return {"EPContext", "com.microsoft", name, names_of(ends.inputs), names_of(ends.outputs), attributes};
}

plan::StoredModel read_context(const Ort::ConstNode& node, const Ort::ConstGraph& graph,
                               const ContextSettings& settings) {
  const auto content = std::make_shared<const std::string>(attribute_of<std::string>(node, "ep_cache_context"));
  if (attribute_of<std::int64_t>(node, "embed_mode", 1) != 0)
    return plan::read_bundle(fmt::format("the node '{}'", node.GetName()),
                             {std::as_bytes(std::span{*content}), content});
  const fs::path file = fs::path{*content}.lexically_normal();
  if (file.empty() || file.is_absolute() || *file.begin() == "..")
    fail(ErrorCode::invalid_model, "the node '{}' names '{}', which is not in its model's folder", node.GetName(),
         *content);
  const fs::path path = first_given(graph.GetModelPath(), settings.model_path).parent_path() / file;
  std::vector<std::shared_ptr<const WatchedFile>> watched;
  plan::StoredModel stored = plan::read_bundle(fmt::format("'{}'", path.string()), keep_file(path, watched));
  stored.ends.files.all.assign(watched.begin(), watched.end());
  return stored;
}

}  // namespace reprise::ort
