#include "core/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <random>
#include <system_error>

#include "core/error.hpp"

namespace reprise {
namespace {

[[noreturn]] void fail_io(std::string_view verb, const std::filesystem::path& path, int number) {
  fail(ErrorCode::io, "cannot {} '{}': {}", verb, path.string(), std::generic_category().message(number));
}

struct Descriptor {
  int number;
  ~Descriptor() {
    if (number >= 0) ::close(number);
  }
};

}  // namespace

SharedBytes map_file(const std::filesystem::path& path) {
  // O_NONBLOCK: opening a named pipe must not wait for a writer.
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status {};
  if (file.number < 0 || ::fstat(file.number, &status) != 0) fail_io("read", path, errno);
  if (S_ISDIR(status.st_mode)) fail_io("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "cannot read '{}': not a regular file", path.string());
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return {};
  void* memory = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number, 0);
  if (memory == MAP_FAILED) fail_io("map", path, errno);
  return {{static_cast<const std::byte*>(memory), size},
          std::shared_ptr<void>{memory, [size](void* mapped) { ::munmap(mapped, size); }}};
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  std::random_device random;
  const auto partial = path.parent_path() / fmt::format(".{:08x}{:08x}.partial", random(), random());
  std::FILE* file = std::fopen(partial.c_str(), "wbxe");
  if (file == nullptr) fail_io("write", path, errno);
  const bool written = bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  if (std::fclose(file) == 0 && written && std::rename(partial.c_str(), path.c_str()) == 0) return;
  const int number = errno;
  ::unlink(partial.c_str());
  fail_io("write", path, number);
}

}  // namespace reprise
