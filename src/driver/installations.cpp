#include "driver/installations.hpp"

#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <sstream>

namespace reprise::driver {
namespace {

void add_once(Paths& paths, std::string path) {
  if (std::ranges::count(paths, path) == 0) paths.push_back(std::move(path));
}

}  // namespace

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

Paths loaded_files() {
  std::error_code ignored;
  Paths files{std::filesystem::read_symlink("/proc/self/exe", ignored)};
  const auto add = [](dl_phdr_info* object, std::size_t, void* found) {
    if (object->dlpi_name != nullptr && *object->dlpi_name != '\0')
      static_cast<Paths*>(found)->emplace_back(object->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(add, &files);
  return files;
}

Paths entries_of(const std::string& folder, std::string_view prefix) {
  Paths found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error)) {
    if (entry->path().filename().native().starts_with(prefix)) found.push_back(entry->path());
  }
  std::ranges::sort(found, [](const auto& a, const auto& b) { return ::strverscmp(a.c_str(), b.c_str()) > 0; });
  return found;
}

Paths packages_in_use() {
  Paths folders;
  for (const std::string& file : loaded_files()) {
    for (const std::string_view name : {"/site-packages/", "/dist-packages/"}) {
      if (const std::size_t at = file.rfind(name); at != std::string::npos)
        add_once(folders, file.substr(0, at + name.size() - 1));
    }
  }
  return folders;
}

Paths packages_of_environment() {
  Paths folders;
  std::istringstream list{variable("PYTHONPATH")};
  // A relative entry would load code from wherever the program happens to run.
  for (std::string folder; std::getline(list, folder, ':');) {
    if (folder.starts_with('/')) add_once(folders, folder);
  }
  for (const std::string& prefix : {variable("VIRTUAL_ENV"), variable("CONDA_PREFIX")}) {
    if (!prefix.starts_with('/')) continue;
    for (const std::string& python : entries_of(prefix + "/lib", "python3"))
      add_once(folders, python + "/site-packages");
  }
  return folders;
}

void add_wheels(Paths& folders, const Paths& packages, const Paths& subfolders) {
  std::error_code ignored;
  for (const std::string& root : packages) {
    for (const std::string& subfolder : subfolders) {
      const auto folder = std::filesystem::path{root} / subfolder;
      if (std::filesystem::is_directory(folder, ignored)) add_once(folders, folder);
    }
  }
}

}  // namespace reprise::driver
