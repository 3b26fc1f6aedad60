#pragma once

#include <thread>

#include "core/slot_list.hpp"
#include "ort/api.hpp"

namespace reprise::ort {

/// A session's runs, and whether RunOptions::SetTerminate has been called for them. It takes no lock.
class ActiveRuns {
 public:
  /// Call these two on the thread that calls Run.
  void begin(const OrtRunOptions* options);
  void end();

  /// Of the calling thread's run. With ORT_PARALLEL, a node may be on a thread that has none, and nothing tells whose
  /// it is: then of all the runs.
  bool is_terminated() const;

 private:
  struct Run {
    std::atomic<std::thread::id> thread{std::thread::id{}};
    std::atomic<const unsigned char*> flag = nullptr;
  };

  SlotList<Run>::Slot* own_run() const;

  SlotList<Run> runs_;
  mutable std::atomic<int> readers_ = 0;  ///< The threads that are reading other threads' flags.
};

}  // namespace reprise::ort
