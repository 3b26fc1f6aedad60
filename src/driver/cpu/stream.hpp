#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// How far a stream has come. Events keep it after the stream has gone.
struct Progress {
  std::mutex mutex;
  std::condition_variable advanced;
  std::uint64_t finished = 0;
};

/// A place in a stream: what an event holds. The default one has been passed.
struct Marker {
  std::shared_ptr<Progress> progress;
  std::uint64_t count = 0;

  bool is_passed() const;
  void wait() const;
};

/// A thread that runs tasks in order. Safe from any thread.
class Stream {
 public:
  Stream();
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  /// Finishes the queue first.
  ~Stream();

  void enqueue(std::function<void()> task);
  /// The end of what is queued now.
  Marker mark() const;
  /// Waits, and throws the first failure since the last call.
  void synchronize();

  /// Waits for what is queued now on every stream.
  static void wait_for_all();

 private:
  void serve();

  std::shared_ptr<Progress> progress_ = std::make_shared<Progress>();
  // All under the progress's mutex.
  std::condition_variable posted_;
  std::deque<std::function<void()>> tasks_;
  std::uint64_t queued_ = 0;
  hipError_t status_ = hipSuccess;
  bool is_closing_ = false;

  std::thread thread_;
};

}  // namespace reprise::driver::cpu
