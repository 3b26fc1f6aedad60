#include "driver/cpu/stream.hpp"

#include <utility>
#include <vector>

#include "driver/cpu/failure.hpp"

namespace reprise::driver::cpu {
namespace {

struct LiveStreams {
  std::mutex mutex;
  std::vector<const Stream*> all;
};

LiveStreams& live() {
  static LiveStreams& streams = *new LiveStreams;
  return streams;
}

}  // namespace

bool Marker::is_passed() const {
  if (!progress) return true;
  const std::scoped_lock lock{progress->mutex};
  return progress->finished >= count;
}

void Marker::wait() const {
  if (!progress) return;
  std::unique_lock lock{progress->mutex};
  progress->advanced.wait(lock, [&] { return progress->finished >= count; });
}

Stream::Stream() : thread_{[this] { serve(); }} {
  const std::scoped_lock lock{live().mutex};
  live().all.push_back(this);
}

Stream::~Stream() {
  {
    const std::scoped_lock lock{progress_->mutex};
    is_closing_ = true;
  }
  posted_.notify_one();
  thread_.join();
  const std::scoped_lock lock{live().mutex};
  std::erase(live().all, this);
}

void Stream::enqueue(std::function<void()> task) {
  {
    const std::scoped_lock lock{progress_->mutex};
    tasks_.push_back(std::move(task));
    ++queued_;
  }
  posted_.notify_one();
}

Marker Stream::mark() const {
  const std::scoped_lock lock{progress_->mutex};
  return {progress_, queued_};
}

void Stream::synchronize() {
  mark().wait();
  const std::scoped_lock lock{progress_->mutex};
  const hipError_t status = std::exchange(status_, hipSuccess);
  require(status == hipSuccess, status);
}

void Stream::wait_for_all() {
  std::vector<Marker> ends;
  {
    const std::scoped_lock lock{live().mutex};
    for (const Stream* stream : live().all) ends.push_back(stream->mark());
  }
  for (const Marker& end : ends) end.wait();
}

void Stream::serve() {
  for (;;) {
    std::unique_lock lock{progress_->mutex};
    posted_.wait(lock, [&] { return !tasks_.empty() || is_closing_; });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    const hipError_t status = status_of(task);
    lock.lock();
    if (status_ == hipSuccess) status_ = status;
    ++progress_->finished;
    lock.unlock();
    progress_->advanced.notify_all();
  }
}

}  // namespace reprise::driver::cpu
