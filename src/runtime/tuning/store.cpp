#include "runtime/tuning/store.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "module/cache_folder.hpp"
#include "module/cache_upkeep.hpp"

namespace reprise::runtime {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

constexpr std::string_view kFormat = disk_cache::kTuningFormat;
constexpr std::uint64_t kVersion = 1;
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

/// Writing JSON recurses, though reading does not.
bool is_within(const Json& json, int levels) {
  if (!json.is_structured()) return true;
  return levels > 0 && std::all_of(json.begin(), json.end(), [&](const Json& x) { return is_within(x, levels - 1); });
}

Json read_results(const fs::path& path) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorCode::invalid_argument, "the tuning file '{}' {}", path.string(), why);
  };
  const SharedBytes file = map_file(path);
  Json json;
  try {
    json = Json::parse(std::string_view{reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()});
  } catch (const Json::exception& error) {
    refuse(fmt::format("is not JSON in UTF-8: {}", error.what()));
  }
  if (!is_within(json, kDeepest + 1)) refuse("is nested too deeply");
  if (!json.is_object() || json["format"] != kFormat) refuse(fmt::format(R"(lacks "format": "{}")", kFormat));
  if (!json["version"].is_number_unsigned() || json["version"] == 0) refuse("has no version number");
  if (json["version"].get<std::uint64_t>() > kVersion)
    refuse(fmt::format("has version {}, and needs a later release of Reprise", json["version"].dump()));
  const Json& choices = json["choices"];
  if (!choices.is_object() || !std::all_of(choices.begin(), choices.end(), [](const Json& x) { return x.is_string(); }))
    refuse(R"(needs "choices", an object whose values are strings)");
  return json;
}

/// The file itself is replaced by each write, so it cannot hold the lock.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& path) : folder_{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)} {
    if (folder_.number < 0 || TEMP_FAILURE_RETRY(::flock(folder_.number, LOCK_EX)) != 0) fail_io("lock", path, errno);
  }
  // Closing the descriptor would not unlock it if the host program has forked meanwhile.
  ~FolderLock() { ::flock(folder_.number, LOCK_UN); }

 private:
  Descriptor folder_;
};

}  // namespace

TuningStore::TuningStore(const onnx::Model& model, std::string device_name, std::string target, ModelOptions options)
    : model_{structure_of(model.graph)},
      device_name_{std::move(device_name)},
      target_{std::move(target)},
      options_{std::move(options)} {}

fs::path TuningStore::path() const {
  if (!options_.tuning_file.empty()) return options_.tuning_file;
  std::string precision = options_.allow_tf32 ? "tf32" : "";
  if (options_.precision != Precision::fp32) precision += options_.precision == Precision::fp16 ? "fp16" : "bf16";
  const Digest key = Hasher{}.add(model_).add(device_name_).add(target_).add(precision.c_str()).digest();
  return disk_cache::folder(options_.cache_dir) / disk_cache::kTuningFolder / (key.hex() + ".json");
}

void TuningStore::require_trusted() const {
  if (!options_.tuning_file.empty()) return;
  disk_cache::require_private(disk_cache::folder(options_.cache_dir), disk_cache::kTuningFolder / path().filename());
}

compiler::Answers TuningStore::answers() const {
  compiler::Answers answers = options_.choices;
  const bool is_named = !options_.tuning_file.empty();
  if (!options_.use_tuning || (!is_named && device_name_.empty())) return answers;
  try {
    const fs::path file = path();
    std::error_code unreachable;
    if (!fs::exists(file, unreachable)) return answers;
    require_trusted();
    answers.merge(read_results(file)["choices"].get<compiler::Answers>());
    log::debug("using the tuning results in '{}'", file.string());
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
  write_file(file, std::as_bytes(std::span{text}),
             options_.tuning_file.empty() ? FileAccess::owner_only : FileAccess::by_umask);
}

fs::path TuningStore::keep(const compiler::Answers& winners) const try {
  require_trusted();
  if (options_.tuning_file.empty()) disk_cache::create_private_folders(path().parent_path());
  fs::path file = fs::weakly_canonical(fs::absolute(path()));
  fs::create_directories(file.parent_path());
  const FolderLock lock{file.parent_path()};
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
