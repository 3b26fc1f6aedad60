#pragma once

#include <filesystem>

#include "chain.hpp"

namespace audio {

/// Whether the name ends in .nam, in any case.
bool is_capture(const std::filesystem::path& path);

/// Reads a Neural Amp Modeler file. Errors name the file and the field.
Capture read_capture(const std::filesystem::path& path);

}  // namespace audio
