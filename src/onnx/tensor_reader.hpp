#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "core/watched_file.hpp"
#include "onnx/reader.hpp"
#include "onnx/wire.hpp"

namespace reprise::onnx {

using WatchedFiles = std::vector<std::shared_ptr<const WatchedFile>>;

/// Reads the TensorProtos of one file.
class TensorReader {
 public:
  /// `owner` keeps the file's bytes alive. Without a `path` there can be no external data, whose mapped files are added
  /// to `watched`.
  TensorReader(std::shared_ptr<const void> owner, std::optional<std::filesystem::path> path, const Limits& limits,
               WatchedFiles& watched)
      : owner_{std::move(owner)}, path_{std::move(path)}, limits_{limits}, watched_{watched} {}

  NamedTensor read(wire::Message message);

 private:
  SharedBytes external_bytes(const std::map<std::string, std::string>& keys, std::size_t size, std::string_view what);
  const SharedBytes& external_file(const std::string& location, std::string_view what);

  std::shared_ptr<const void> owner_;
  std::optional<std::filesystem::path> path_;
  Limits limits_;
  WatchedFiles& watched_;
  std::map<std::string, SharedBytes> external_files_;
};

/// Throws if these are the bytes of a Git LFS pointer, which stands where a file was not downloaded.
void reject_lfs_pointer(std::span<const std::byte> bytes, std::string_view what);

}  // namespace reprise::onnx
