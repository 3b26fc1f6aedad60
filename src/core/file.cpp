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
#include "core/shape.hpp"

namespace reprise {
namespace {

constexpr std::string_view kPartial = ".partial";

}  // namespace

Descriptor::~Descriptor() {
  if (number >= 0) ::close(number);
}

void fail_io(std::string_view verb, const std::filesystem::path& path, int number) {
  fail(ErrorCode::io, "cannot {} '{}': {}", verb, path.string(), std::generic_category().message(number));
}

// O_NONBLOCK: opening a named pipe must not wait for a writer.
InputFile::InputFile(std::filesystem::path name)
    : path{std::move(name)}, descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)} {
  struct stat status {};
  if (descriptor.number < 0 || ::fstat(descriptor.number, &status) != 0) fail_io("read", path, errno);
  if (S_ISDIR(status.st_mode)) fail_io("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) fail(ErrorCode::io, "cannot read '{}': not a regular file", path.string());
  size = static_cast<std::size_t>(status.st_size);
}

SharedBytes InputFile::map() const {
  if (size == 0) return {};
  void* memory = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor.number, 0);
  if (memory == MAP_FAILED) fail_io("map", path, errno);
  // ThreadSanitizer would remember the accesses to a part of a page, and blame them on what is loaded there next.
  const std::size_t whole_pages = round_up(static_cast<std::int64_t>(size), ::sysconf(_SC_PAGESIZE));
  return {{static_cast<const std::byte*>(memory), size},
          std::shared_ptr<void>{memory, [whole_pages](void* mapped) { ::munmap(mapped, whole_pages); }}};
}

SharedBytes InputFile::copy() const {
  const std::shared_ptr<std::byte[]> memory{new std::byte[size]};
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(::pread(descriptor.number, memory.get() + done, size - done, done));
    if (count < 0) fail_io("read", path, errno);
    if (count == 0) fail(ErrorCode::io, "cannot read '{}': it was cut short meanwhile", path.string());
    done += count;
  }
  return {{memory.get(), size}, memory};
}

SharedBytes map_file(const std::filesystem::path& path) { return InputFile{path}.map(); }

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes, FileAccess access) {
  std::random_device random;
  const auto partial = path.parent_path() / fmt::format(".{:08x}{:08x}{}", random(), random(), kPartial);
  const int file =
      ::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, access == FileAccess::owner_only ? 0600 : 0666);
  if (file < 0) fail_io("write", path, errno);
  for (ssize_t count = 0; !bytes.empty(); bytes = bytes.subspan(count)) {
    count = TEMP_FAILURE_RETRY(::write(file, bytes.data(), bytes.size()));
    if (count <= 0) break;
  }
  if (::close(file) == 0 && bytes.empty() && std::rename(partial.c_str(), path.c_str()) == 0) return;
  const int number = errno;
  ::unlink(partial.c_str());
  fail_io("write", path, number);
}

bool is_partial_file(std::string_view name) {
  constexpr std::size_t kDigitsEnd = 17;
  return name.starts_with('.') && name.find_first_not_of("0123456789abcdef", 1) == kDigitsEnd &&
         name.substr(kDigitsEnd) == kPartial;
}

}  // namespace reprise
