#pragma once

#include <filesystem>
#include <string>

#include "compiler/schedule/choices.hpp"
#include "onnx/model.hpp"
#include "reprise/model.hpp"

namespace reprise::runtime {

/// The file that holds one model's tuning results for one device. docs/tuning.md has the format.
class TuningStore {
 public:
  /// Without a device's name, only a file that the options name is used.
  TuningStore(const onnx::Model& model, std::string device_name, std::string target, ModelOptions options);

  /// What the options force, and then what is stored. Damage is an error in a named file, and a warning in the cache.
  compiler::Answers answers() const;
  const compiler::Answers& forced() const { return options_.choices; }
  /// Adds to what the file holds by now. Gives the file written, or warns and gives an empty path.
  std::filesystem::path keep(const compiler::Answers& winners) const;

 private:
  std::filesystem::path path() const;
  void require_trusted() const;
  void merge_into(const std::filesystem::path& file, const compiler::Answers& winners) const;

  std::string model_;
  std::string device_name_;
  std::string target_;
  ModelOptions options_;
};

}  // namespace reprise::runtime
