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

Stream::Stream(unsigned flags) : flags_{flags}, thread_{[this] { serve(); }} {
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
  throw_failure();
}

bool Stream::is_idle() {
  const std::scoped_lock lock{progress_->mutex};
  if (progress_->finished < queued_) return false;
  throw_failure();
  return true;
}

void Stream::throw_failure() {
  if (status_ != hipSuccess) throw Failure{std::exchange(status_, hipSuccess), std::move(reason_)};
}

void Stream::wait_for_all() { wait_unless(0); }

void Stream::wait_for_blocking() { wait_unless(kStreamNonBlocking); }

void Stream::wait_unless(unsigned flag) {
  std::vector<Marker> ends;
  {
    const std::scoped_lock lock{live().mutex};
    for (const Stream* stream : live().all) {
      if ((stream->flags_ & flag) == 0) ends.push_back(stream->mark());
    }
  }
  for (const Marker& end : ends) end.wait();
}

void Stream::serve() {
  for (;;) {
    std::unique_lock lock{progress_->mutex};
    posted_.wait(lock, [&] { return !tasks_.empty() || is_closing_; });
    if (tasks_.empty()) return;
    std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    const hipError_t status = status_of(task);
    task = nullptr;
    lock.lock();
    if (status_ == hipSuccess && status != hipSuccess) {
      status_ = status;
      reason_ = std::move(last_reason);
    }
    ++progress_->finished;
    lock.unlock();
    progress_->advanced.notify_all();
  }
}

void Event::record(Stream& stream) {
  require(&stream.chip() == chip_, hipErrorInvalidHandle);
  const std::scoped_lock lock{mutex_};
  if (is_timed_) {
    time_ = std::make_shared<Time>();
    stream.enqueue([time = time_] { *time = std::chrono::steady_clock::now(); });
  }
  marker_ = stream.mark();
}

Marker Event::marker() const {
  const std::scoped_lock lock{mutex_};
  return marker_;
}

Event::Time Event::time() const {
  const std::scoped_lock lock{mutex_};
  require(time_ != nullptr, hipErrorInvalidHandle);
  require(marker_.is_passed(), hipErrorNotReady);
  return *time_;
}

float Event::milliseconds_since(const Event& start) const {
  return std::chrono::duration<float, std::milli>{time() - start.time()}.count();
}

}  // namespace reprise::driver::cpu
