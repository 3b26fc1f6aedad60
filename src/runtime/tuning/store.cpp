#include "runtime/tuning/store.hpp"

#include <dirent.h>
#include <sys/file.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "module/disk_cache.hpp"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kFormat = "reprise-tuning";
constexpr int kVersion = 1;
constexpr int kDeepest = 16;

/// Leaves out the weights' values, which do not affect speed. Files are found by this, so it must never change.
std::string structure_of(const onnx::Graph& graph) {
  Hasher hasher;
  for (const onnx::ValueInfo& input : graph.inputs) hasher.add(input.name).add(name_of(input.type));
  for (const auto& [name, tensor] : graph.initializers)
    hasher.add(name).add(name_of(tensor.type())).add(tensor.shape());
  for (const onnx::Node& node : graph.nodes) hasher.add(node.op_type).add(node.inputs).add(node.outputs);
  return hasher.digest().hex();
}

Json read_results(const fs::path& path) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorCode::invalid_argument, "the tuning file '{}' {}", path.string(), why);
  };
  const SharedBytes file = map_file(path);
  Json json;
  try {
    json = Json::parse(std::string_view{reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()},
                       [&](int depth, Json::parse_event_t, Json&) {
                         if (depth > kDeepest) refuse("is nested too deeply");
                         return true;
                       });
  } catch (const Json::exception& error) {
    refuse(fmt::format("is not JSON in UTF-8: {}", error.what()));
  }
  if (!json.is_object() || json["format"] != kFormat) refuse(fmt::format(R"(lacks "format": "{}")", kFormat));
  if (!json["version"].is_number_unsigned() || json["version"] == 0) refuse("has no version number");
  if (json["version"] > kVersion)
    refuse(fmt::format("has version {}, and needs a later release of Reprise", json["version"].dump()));
  const Json& choices = json["choices"];
  if (!choices.is_object() || !std::all_of(choices.begin(), choices.end(), [](const Json& x) { return x.is_string(); }))
    refuse(R"(needs "choices", an object whose values are strings)");
  return json;
}

struct CloseFolder {
  void operator()(DIR* folder) const { ::closedir(folder); }
};

/// The file itself is replaced by each write, so it cannot hold the lock.
std::unique_ptr<DIR, CloseFolder> lock_folder(const fs::path& folder) {
  std::unique_ptr<DIR, CloseFolder> lock{::opendir(folder.c_str())};
  if (!lock || ::flock(::dirfd(lock.get()), LOCK_EX) != 0)
    fail(ErrorCode::io, "cannot lock '{}': {}", folder.string(), std::generic_category().message(errno));
  return lock;
}

}  // namespace

TuningStore::TuningStore(const onnx::Model& model, std::string device_name, std::string target, ModelOptions options)
    : model_{structure_of(model.graph)},
      device_name_{std::move(device_name)},
      target_{std::move(target)},
      options_{std::move(options)} {}

fs::path TuningStore::path() const {
  if (!options_.tuning_file.empty()) return options_.tuning_file;
  const Digest key =
      Hasher{}.add(model_).add(device_name_).add(target_).add(options_.allow_tf32 ? "tf32" : "").digest();
  return disk_cache::folder(options_.cache_dir) / "tuning" / (key.hex() + ".json");
}

compiler::Answers TuningStore::answers() const {
  compiler::Answers answers = options_.choices;
  const bool is_named = !options_.tuning_file.empty();
  if (!options_.use_tuning || (!is_named && device_name_.empty())) return answers;
  try {
    std::error_code unreachable;
    if (!fs::exists(path(), unreachable)) return answers;
    answers.merge(read_results(path())["choices"].get<compiler::Answers>());
    log::debug("using the tuning results in '{}'", path().string());
  } catch (const Error& error) {
    if (is_named) throw;
    log::warning("running untuned: {}", error.what());
  }
  return answers;
}

void TuningStore::merge_into(const fs::path& file, const compiler::Answers& winners) const {
  Json json = fs::exists(file) ? read_results(file) : Json{{"format", kFormat}, {"choices", Json::object()}};
  json.update({{"version", kVersion},
               {"device", device_name_},
               {"target", target_},
               {"tf32", options_.allow_tf32},
               {"model", model_}});
  for (const auto& [subject, option] : winners) json["choices"][subject] = option;
  const std::string text = json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
  write_file(file, std::as_bytes(std::span{text}));
}

fs::path TuningStore::keep(const compiler::Answers& winners) const try {
  if (options_.tuning_file.empty()) disk_cache::create_folder(options_.cache_dir);
  fs::path file = fs::weakly_canonical(fs::absolute(path()));
  fs::create_directories(file.parent_path());
  const auto lock = lock_folder(file.parent_path());
  try {
    merge_into(file, winners);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_argument) throw;
    merge_into(file += ".new", winners);
    log::warning("{}; it is left alone, and the results are in '{}'", error.what(), file.string());
  }
  return file;
} catch (const std::runtime_error& error) {
  log::warning("the tuning results hold for this process only: {}", error.what());
  return {};
}

}  // namespace reprise::runtime
