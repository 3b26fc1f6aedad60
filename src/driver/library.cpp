#include "driver/library.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <sys/stat.h>

#include "core/error.hpp"

namespace reprise::driver {

Library::Library(const std::vector<std::string>& names, const std::vector<std::string>& folders) {
  std::string refusals;
  for (const std::string& name : names) {
    for (const std::string& folder : folders) {
      const std::string candidate = folder.empty() ? name : fmt::format("{}/{}", folder, name);
      if (open(candidate)) return;
      // Report why a library that exists failed to load. One that is absent only goes into the list of paths tried.
      const std::string reason = ::dlerror();
      if (!reason.starts_with(candidate + ": cannot open")) refusals += fmt::format("; {}: {}", candidate, reason);
    }
  }
  std::vector<std::string> places = folders;
  for (std::string& place : places) {
    if (place.empty()) place = "the library path";
  }
  fail(ErrorCode::no_device, "cannot load {} from {}{}", fmt::join(names, " or "), fmt::join(places, " or "), refusals);
}

std::optional<Library> Library::try_open(const std::string& file) {
  Library library;
  return library.open(file) ? std::optional{library} : std::nullopt;
}

bool Library::open(const std::string& file) {
  handle_ = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle_ == nullptr) return false;
  link_map* loaded = nullptr;
  path_ = ::dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : file;
  return true;
}

void* Library::find(const char* name, Need need) const {
  void* symbol = ::dlsym(handle_, name);
  if (symbol == nullptr && need == Need::required) {
    fail(ErrorCode::no_device, "{} lacks {}; it is too old", path_, name);
  }
  return symbol;
}

std::string Library::identity() const {
  struct stat status {};
  ::stat(path_.c_str(), &status);
  return fmt::format("{} {} {}", path_, status.st_size, status.st_mtime);
}

}  // namespace reprise::driver
