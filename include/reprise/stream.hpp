#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <variant>

#include "reprise/device.hpp"
#include "reprise/memory.hpp"

namespace reprise {
namespace detail {
struct EventState;
struct StreamState;
}  // namespace detail

// Of reprise/launch.hpp, which also defines Stream::launch.
class AnyParam;
class Function;
template <class... Parameters>
class Kernel;
struct ByValue;
struct Geometry;
struct LaunchOptions;
struct Use;
/// One argument of an untyped launch. A Use and a Param reach the kernel as pointers.
using Argument = std::variant<Use, ByValue, AnyParam>;

/// What a thread does while it waits for a device.
enum class Wait {
  spin,   ///< Keeps its core, and so wakes soonest.
  block,  ///< Sleeps.
};

struct EventOptions {
  /// Each record also reads the device's clock, which makes it a little slower.
  bool timed = false;
};

/// A point in a stream's work, which other streams and the host can wait for. It stands for its latest record; one that
/// was never recorded has been reached. Copies of the handle share one event. Every call is safe from any thread.
class Event {
 public:
  explicit Event(const Device& device, EventOptions options = {});

  const Device& device() const noexcept;

  /// Returns when the event has been reached.
  void wait(Wait how = Wait::block) const;
  /// False if it has not been reached after `timeout`. With a timeout of zero it only asks.
  [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout, Wait how = Wait::block) const;
  /// Waits for both events, and returns the time between them by the device's clock. Both must be timed, recorded, and
  /// of one device.
  std::chrono::nanoseconds time_since(const Event& start) const;

  bool operator==(const Event&) const = default;

 private:
  friend detail::Internal;
  std::shared_ptr<const detail::EventState> state_;
};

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
  /// Queues a copy between ranges of one size that do not overlap. One of them may be of another device, whose own work
  /// on it must be ordered against this stream. If that device is of another provider, the copy goes through the host,
  /// and the call returns when it is done.
  void copy(const Memory& from, const Memory& to) const;

  /// Queues one kernel, as Graph's calls of these names would add it. It cannot take a Param.
  template <class... Parameters, class... Given>
  void launch(const Kernel<Parameters...>& kernel, const Geometry& geometry, const Given&... given) const;
  template <class... Parameters, class... Given>
  void launch(const LaunchOptions& options, const Kernel<Parameters...>& kernel, const Geometry& geometry,
              const Given&... given) const;
  void launch_untyped(const Function& function, const Geometry& geometry, std::span<const Argument> arguments,
                      const LaunchOptions& options) const;

  /// Makes `event`, which must be of this device, stand for the work queued so far.
  void record(const Event& event) const;
  /// Holds later work back until `event`, as last recorded, has been reached. The host does not wait. The event may be
  /// of another device of the same provider.
  void follow(const Event& event) const;

  /// Returns when all work queued so far has finished, and throws if some of it failed. It waits in the driver's own
  /// way, which on a GPU is to spin.
  void wait() const;
  void wait(Wait how) const;
  /// False if the stream still has work after `timeout`; the work goes on. With a timeout of zero it only asks.
  [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout, Wait how = Wait::block) const;

  bool operator==(const Stream&) const = default;

 private:
  friend detail::Internal;
  explicit Stream(std::shared_ptr<detail::StreamState> state) noexcept : state_{std::move(state)} {}
  std::shared_ptr<detail::StreamState> state_;
};

/// Work that has been queued. Dropping this does not wait. It keeps the stream alive.
class Completion {
 public:
  /// Stands for everything queued on `stream` so far.
  explicit Completion(Stream stream) noexcept : stream_{std::move(stream)} {}

  /// As Stream's calls of these names. They may also wait for what was queued on the same stream since.
  void wait() const { stream_.wait(); }
  void wait(Wait how) const { stream_.wait(how); }
  [[nodiscard]] bool wait_for(std::chrono::nanoseconds timeout, Wait how = Wait::block) const {
    return stream_.wait_for(timeout, how);
  }

 private:
  Stream stream_;
};

}  // namespace reprise
