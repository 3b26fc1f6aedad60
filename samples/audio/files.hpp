#pragma once

#include <filesystem>
#include <string>

namespace audio {

/// A whole file. Throws, with its name, if it cannot be read or has more than `most_bytes`.
std::string read_file(const std::filesystem::path& path, std::size_t most_bytes);

}  // namespace audio
