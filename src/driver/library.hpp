#pragma once

#include <optional>
#include <string>
#include <vector>

namespace reprise::driver {

enum class Need { required, optional };

/// A vendor's shared library. It is never unloaded: drivers leave threads and exit handlers behind.
class Library {
 public:
  /// Opens the first of `names` that is in one of `folders`. The folder "" means the dynamic loader's own search path.
  /// Throws no_device, listing what was tried.
  Library(const std::vector<std::string>& names, const std::vector<std::string>& folders);
  /// Nothing if `file` is absent or does not load.
  static std::optional<Library> try_open(const std::string& file);

  /// Throws no_device if a required symbol is missing.
  template <class Function>
  void resolve(Function*& entry, const char* name, Need need) const {
    entry = reinterpret_cast<Function*>(find(name, need));
  }

  const std::string& path() const noexcept { return path_; }
  /// The file's path, size and time of change.
  std::string identity() const;

 private:
  Library() = default;
  bool open(const std::string& file);
  void* find(const char* name, Need need) const;

  void* handle_ = nullptr;
  std::string path_;
};

/// Expands an entry list into calls that fill `table` from `library`.
#define REPRISE_RESOLVE_ENTRY(need, result, name, ...) library.resolve(table.name, #name, Need::need);

}  // namespace reprise::driver
