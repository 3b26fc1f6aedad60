#pragma once

#include <filesystem>

#include "graph/repro/case.hpp"

namespace repro::exported {

/// Throws unless `folder` is empty or does not exist. An export replaces nothing.
void require_vacant(const std::filesystem::path& folder);

/// Writes the case and its stand-alone program. If that fails, it removes what it wrote.
void write_folder(const Case& exported, const std::filesystem::path& folder);

}  // namespace repro::exported
