#include "cli/test_case.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "onnx/reader.hpp"

namespace reprise::cli {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// The entries whose names have this prefix and suffix, sorted.
Paths entries(const fs::path& folder, std::string_view prefix, std::string_view suffix) {
  std::error_code error;
  const fs::directory_iterator listing{folder, error};
  if (error) fail(ErrorCode::io, "cannot read the folder '{}': {}", folder.string(), error.message());
  Paths paths;
  for (const fs::directory_entry& entry : listing) {
    const std::string name = entry.path().filename().string();
    // Hidden entries include the "._model.onnx" that macOS leaves in archives.
    if (!name.starts_with('.') && name.starts_with(prefix) && name.ends_with(suffix)) paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  return paths;
}

Paths data_set_folders(const fs::path& folder) {
  Paths folders = entries(folder, "test_data_set_", "");
  std::erase_if(folders, [](const fs::path& path) { return !fs::is_directory(path); });
  return folders;
}

bool is_case(const fs::path& folder) { return !data_set_folders(folder).empty() || fs::exists(folder / "model.onnx"); }

/// Tensors are matched by name if they have all the names of `required`, and otherwise by position.
Tensors read_tensors(const fs::path& folder, std::string_view kind, const std::vector<TensorInfo>& required,
                     const std::vector<TensorInfo>& optional, const Limits& limits) {
  const std::size_t count = entries(folder, fmt::format("{}_", kind), ".pb").size();
  if (count < required.size() || count > required.size() + optional.size()) {
    fail(ErrorCode::invalid_argument, "'{}' has {} {}_N.pb files, but the model needs {}", folder.string(), count, kind,
         required.size());
  }
  std::vector<TensorInfo> declared = required;
  declared.insert(declared.end(), optional.begin(), optional.end());
  Tensors by_name;
  Tensors by_position;
  for (std::size_t i = 0; i < count; ++i) {
    const fs::path file = folder / fmt::format("{}_{}.pb", kind, i);
    if (!optional.empty() && onnx::holds_empty_optional(file)) continue;
    const onnx::NamedTensor read = onnx::read_named_tensor(file, limits);
    if (std::ranges::count(declared, read.name, &TensorInfo::name) != 0) by_name.emplace(read.name, read.tensor);
    by_position.emplace(declared[i].name, read.tensor);
  }
  const bool named = std::ranges::all_of(required, [&](const TensorInfo& info) { return by_name.contains(info.name); });
  return named && by_name.size() == by_position.size() ? by_name : by_position;
}

}  // namespace

Paths find_cases(const fs::path& folder) {
  if (is_case(folder)) return {folder};
  Paths cases = entries(folder, "", "");
  std::erase_if(cases, [](const fs::path& path) { return !fs::is_directory(path) || !is_case(path); });
  if (cases.empty()) {
    fail(ErrorCode::invalid_argument, "'{}' holds no case; a case is a folder with model.onnx and test_data_set_0",
         folder.string());
  }
  return cases;
}

fs::path model_of_case(const fs::path& folder) {
  const Paths models = entries(folder, "", ".onnx");
  return models.size() == 1 ? models.front() : folder / "model.onnx";
}

std::vector<DataSet> read_data_sets(const fs::path& folder, const Model& model, const Limits& limits) {
  if (model.outputs().empty()) fail(ErrorCode::invalid_argument, "the model has no output to compare");
  std::vector<DataSet> sets;
  for (const fs::path& set : data_set_folders(folder)) {
    sets.push_back({set.filename().string(),
                    read_tensors(set, "input", model.inputs(), model.optional_inputs(), limits),
                    read_tensors(set, "output", model.outputs(), {}, limits)});
  }
  if (sets.empty()) fail(ErrorCode::invalid_argument, "'{}' has no test_data_set_N folder", folder.string());
  return sets;
}

}  // namespace reprise::cli
