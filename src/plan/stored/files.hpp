#pragma once

#include "plan/stored/stored_model.hpp"

/// A compiled model as files. docs/plan-format.md describes them.
namespace reprise::plan {

inline constexpr const char* kManifest = "plan.json";

struct File {
  std::string name;
  std::vector<std::byte> bytes;
};
/// The manifest, which names the others, comes last.
using Files = std::vector<File>;

/// Whether version 1 can hold the plans: there is one, of fixed shapes, and it needs no host during or between runs.
bool is_flat(const std::vector<Plan>& plans);
/// Takes plans that have not been loaded, whose constants it computes.
Files files_of(const StoredModel& model);

/// Gives the bytes of a file that the manifest names.
using OpenFile = std::function<SharedBytes(const std::string& name)>;
/// Throws ErrorCode::invalid_model for a file that is damaged, and ErrorCode::unsupported for a later version.
StoredModel read_stored(std::string name, const OpenFile& open);
StoredModel read_folder(const std::filesystem::path& folder);
/// If this fails, the folder holds the model that it held before, or none.
void write_folder(const std::filesystem::path& folder, const Files& files);

/// The files as one run of bytes, and back.
std::vector<std::byte> bundle(const Files& files);
StoredModel read_bundle(std::string name, const SharedBytes& bytes);

}  // namespace reprise::plan
