#pragma once

#include <filesystem>
#include <span>

#include "reprise/executable.hpp"

namespace reprise::detail {

/// Exports chains of one device that run one after another.
void export_in_turn(std::span<const Executable* const> chains, const std::filesystem::path& folder);

}  // namespace reprise::detail
