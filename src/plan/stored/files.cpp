#include <algorithm>
#include <cstring>

#include "core/shape.hpp"
#include "core/thread_pool.hpp"
#include "core/watched_file.hpp"
#include "plan/stored/manifest.hpp"

namespace reprise::plan {
namespace {

constexpr const char* kFormat = "reprise-plan";
constexpr int kFlatVersion = 1;
constexpr int kTreeVersion = 2;
constexpr std::string_view kBundleMark = "reprise-bundle-1";
constexpr std::int64_t kBundleAlignment = 64;

std::string_view code_extension(std::string_view target) {
  if (target.starts_with("cpu")) return "so";
  return target.starts_with("sm_") ? "cubin" : "hsaco";
}

/// A digest of the digests of its pieces, so that all cores can check a large file.
std::string checksum_of(std::span<const std::byte> bytes) {
  constexpr std::size_t kPiece = 1 << 22;
  std::vector<Digest> pieces((bytes.size() + kPiece - 1) / kPiece);
  for_each_index(pieces.size(), core_count(), [&](std::size_t i, std::size_t /*worker*/) {
    pieces[i] = digest_of(bytes.subspan(i * kPiece, std::min(kPiece, bytes.size() - i * kPiece)));
  });
  return digest_of(std::as_bytes(std::span{pieces})).hex();
}

/// The text is ASCII. Bytes of a name that are not UTF-8 become U+FFFD.
std::vector<std::byte> text_of(const Json& json, int indent = -1) {
  const std::string text = json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
  const std::span<const std::byte> bytes = std::as_bytes(std::span{text});
  return {bytes.begin(), bytes.end()};
}

void read_into(StoredModel& model, const OpenFile& open) {
  Json manifest = parse_manifest(open(kManifest).bytes);
  require(manifest.at("format") == kFormat, "its format");
  const int version = manifest.at("version");
  if (version != kFlatVersion && version != kTreeVersion) {
    fail(ErrorCode::unsupported, "{} holds a model of version {}, and this Reprise reads versions up to {}", model.name,
         version, kTreeVersion);
  }
  // The first writers of version 1 gave no checksums.
  const bool has_checksums = version > kFlatVersion || manifest.contains("checksums") || manifest.contains("checksum");
  if (has_checksums) {
    const std::string own = manifest.at("checksum");
    manifest.erase("checksum");
    require(own == checksum_of(text_of(manifest)), "the checksum of plan.json");
  }
  const auto checked = [&](const std::string& name) {
    require(!name.empty() && name.find('/') == std::string::npos, "a file's name");
    SharedBytes file = open(name);
    if (has_checksums) require(manifest.at("checksums").at(name) == checksum_of(file.bytes), "the checksum of " + name);
    return file;
  };
  model.target = manifest.at("target");
  model.largest_cluster = manifest.value("largest_cluster", 1);
  for (const Json& name : manifest.at("modules")) model.modules.push_back({checked(name)});
  if (manifest.contains("services")) {
    model.services = checked(manifest.at("services"));
    model.services_digest = manifest.at("services_digest");
  }
  read_plans(manifest, checked(manifest.at("constants")), model);
}

template <class Read>
StoredModel reading(std::string name, const Read& read) {
  StoredModel model{.name = std::move(name)};
  const auto fail_as_damaged = [&](const char* cause) {
    fail(ErrorCode::invalid_model, "{} is damaged: {}. Compile the model again", model.name, cause);
  };
  try {
    read(model);
  } catch (const Json::exception& error) {
    fail_as_damaged(error.what());
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported || error.code() == ErrorCode::io) throw;
    fail_as_damaged(error.what());
  }
  return model;
}

}  // namespace

Json parse_manifest(std::span<const std::byte> bytes) {
  // Copying or printing a value recurses.
  constexpr int kDeepest = 32;
  int depth = 0;
  bool is_text = false;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    const auto letter = static_cast<char>(bytes[i]);
    i += letter == '\\' ? 1 : 0;
    is_text ^= letter == '"';
    if (!is_text) depth += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
    require(depth < kDeepest, "its nesting");
  }
  const char* text = reinterpret_cast<const char*>(bytes.data());
  return Json::parse(text, text + bytes.size());
}

Files files_of(const StoredModel& model) {
  const bool is_first_version = is_flat(model.plans);
  Files files;
  const auto add = [&](const std::string& stem, std::span<const std::byte> code) {
    return files
        .emplace_back(File{fmt::format("{}.{}", stem, code_extension(model.target)), {code.begin(), code.end()}})
        .name;
  };
  Json manifest{{"format", kFormat},        {"version", is_first_version ? kFlatVersion : kTreeVersion},
                {"target", model.target},   {"largest_cluster", model.largest_cluster},
                {"modules", Json::array()}, {"constants", "constants.bin"}};
  ModuleOf module_of;
  for (const StoredModel::Module& module : model.modules) {
    for (const std::string& function : module.functions) module_of[function] = files.size();
    manifest["modules"].push_back(add(fmt::format("kernels_{}", files.size()), module.code.bytes));
  }
  manifest["services"] = add("services", model.services.bytes);
  manifest["services_digest"] = model.services_digest;
  files.push_back(
      {"constants.bin", is_first_version ? write_flat(model, module_of, manifest) : write_trees(model, manifest)});
  model.ends.files.require_unchanged();
  for (const File& file : files) manifest["checksums"][file.name] = checksum_of(file.bytes);
  // As a reader will see it.
  manifest = parse_manifest(text_of(manifest));
  manifest["checksum"] = checksum_of(text_of(manifest));
  files.push_back({kManifest, text_of(manifest, is_first_version ? 2 : -1)});
  return files;
}

StoredModel read_stored(std::string name, const OpenFile& open) {
  return reading(std::move(name), [&](StoredModel& model) { read_into(model, open); });
}

StoredModel read_folder(const std::filesystem::path& folder) {
  if (!std::filesystem::exists(folder / kManifest))
    fail(ErrorCode::io, "'{}' is a folder, but no compiled model: it has no {}", folder.string(), kManifest);
  std::vector<std::shared_ptr<const WatchedFile>> watched;
  StoredModel model = read_stored(fmt::format("'{}'", folder.string()),
                                  [&](const std::string& name) { return keep_file(folder / name, watched); });
  model.ends.files.all.assign(watched.begin(), watched.end());
  return model;
}

void write_folder(const std::filesystem::path& folder, const Files& files) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::io, "cannot create the folder '{}': {}", folder.string(), error.message());
  // It is written last, so that it never stands beside the files of another model.
  std::filesystem::remove(folder / kManifest, error);
  for (const File& file : files) write_file(folder / file.name, file.bytes);
}

std::vector<std::byte> bundle(const Files& files) {
  Json sizes = Json::object();
  for (const File& file : files) sizes[file.name] = file.bytes.size();
  const std::span<const std::byte> mark = std::as_bytes(std::span{kBundleMark});
  std::vector<std::byte> bytes{mark.begin(), mark.end()};
  const auto append = [&](const std::vector<std::byte>& part) {
    bytes.insert(bytes.end(), part.begin(), part.end());
    bytes.resize(round_up(std::ssize(bytes), kBundleAlignment));
  };
  append(text_of(sizes));
  for (const File& file : files) append(file.bytes);
  return bytes;
}

StoredModel read_bundle(std::string name, const SharedBytes& bytes) {
  return reading(std::move(name), [&](StoredModel& model) {
    const std::string_view text{reinterpret_cast<const char*>(bytes.bytes.data()), bytes.bytes.size()};
    std::size_t end = text.find('\n') + 1;
    require(text.starts_with(kBundleMark) && end > 0, "its first line");
    const Json sizes = parse_manifest(bytes.bytes.subspan(kBundleMark.size(), end - kBundleMark.size()));
    std::map<std::string, SharedBytes> files;
    for (const auto& [file, entry] : sizes.items()) {
      const std::size_t start = round_up(static_cast<std::int64_t>(end), kBundleAlignment);
      const std::size_t size = entry;
      require(start <= text.size() && size <= text.size() - start, "its length");
      files[file] = {bytes.bytes.subspan(start, size), bytes.owner};
      end = start + size;
    }
    read_into(model, [&](const std::string& file) {
      require(files.contains(file), "the list of files");
      return files.at(file);
    });
  });
}

}  // namespace reprise::plan
