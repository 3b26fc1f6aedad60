#pragma once

#include <filesystem>
#include <system_error>

#include "core/error.hpp"

namespace reprise::cli {

inline void create_output_folder(const std::filesystem::path& folder) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) fail(ErrorCode::io, "cannot create the folder '{}': {}", folder.string(), error.message());
}

}  // namespace reprise::cli
