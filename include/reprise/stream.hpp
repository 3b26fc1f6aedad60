#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "reprise/device.hpp"
#include "reprise/memory.hpp"

namespace reprise {
namespace detail {
struct StreamState;
}

/// A queue of work that a device runs in order. Copies of the handle share one queue; when the last goes, it waits
/// for the work. Every call is safe from any thread.
class Stream {
 public:
  explicit Stream(const Device& device);

  const Device& device() const noexcept;

  /// Queues a copy from ordinary host memory, through pinned staging. `from` may be reused as soon as this returns.
  /// The sizes must be equal.
  void upload(std::span<const std::byte> from, const Memory& to) const;
  /// Copies to ordinary host memory, behind the work queued so far, and returns when the bytes have arrived.
  void download(const Memory& from, std::span<std::byte> to) const;

  /// Returns when all work queued so far has finished, and throws if some of it failed. On a GPU it spins.
  void wait() const;

  bool operator==(const Stream&) const = default;

 private:
  friend detail::Internal;
  std::shared_ptr<detail::StreamState> state_;
};

/// Work that has been queued. Dropping this does not wait. It keeps the stream alive.
class Completion {
 public:
  /// Stands for everything queued on `stream` so far.
  explicit Completion(Stream stream) noexcept : stream_{std::move(stream)} {}

  /// Returns when the work has finished. It may also wait for what was queued on the same stream since.
  void wait() const { stream_.wait(); }

 private:
  Stream stream_;
};

}  // namespace reprise
