#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

namespace reprise::ort {

/// What small device tensors hold, where the host has seen it on its way. This spares shape values a read-back.
///
/// Between runs the user may write to a tensor, so a copy serves only the run, and so the thread, that made it. Within
/// a run every write is ours, and must be reported. Safe from any thread.
class HostCopies {
 public:
  static constexpr std::size_t kMostBytes = 512;

  void begin_run();
  void end_run();

  void forget(const void* address, std::size_t bytes);
  /// `content` has been written at `address`.
  void note(const void* address, std::span<const std::byte> content);
  /// False if the content is not known.
  bool recall(const void* address, std::span<std::byte> content) const;

 private:
  using Copies = std::map<std::uintptr_t, std::vector<std::byte>>;

  mutable std::mutex mutex_;
  std::map<std::thread::id, Copies> runs_;
};

}  // namespace reprise::ort
