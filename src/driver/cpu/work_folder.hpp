#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/file.hpp"

namespace reprise::driver::cpu {

/// A private folder in TMPDIR for one compilation. The first one of a process removes those of killed processes.
class WorkFolder {
 public:
  WorkFolder();
  ~WorkFolder();

  std::string file(std::string_view name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;  ///< Held for as long as the folder is in use.
};

}  // namespace reprise::driver::cpu
