#include "files.hpp"

#include <array>
#include <fstream>

#include "mistake.hpp"

namespace audio {

std::string read_file(const std::filesystem::path& path, std::size_t most_bytes) {
  std::ifstream file{path, std::ios::binary};
  std::string bytes;
  for (std::array<char, 1 << 14> piece{}; file;) {
    file.read(piece.data(), piece.size());
    bytes.append(piece.data(), file.gcount());
    if (bytes.size() > most_bytes) fail("'{}' is larger than the limit of {} bytes", path.string(), most_bytes);
  }
  if (!file.eof()) fail("cannot read '{}': {}", path.string(), std::generic_category().message(errno));
  return bytes;
}

}  // namespace audio
