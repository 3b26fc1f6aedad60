#include "driver/cpu/block_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "driver/cpu/escape.hpp"
#include "driver/cpu/fiber_loan.hpp"

namespace reprise::driver::cpu {
namespace {

__reprise::Index index_of(std::uint64_t linear, dim3 extent) {
  return {static_cast<unsigned>(linear % extent.x), static_cast<unsigned>(linear / extent.x % extent.y),
          static_cast<unsigned>(linear / extent.x / extent.y)};
}

void advance(__reprise::Index& index, dim3 extent) {
  if (++index.x < extent.x) return;
  index.x = 0;
  if (++index.y < extent.y) return;
  index.y = 0;
  ++index.z;
}

class BlockRunner {
 public:
  std::string run(const Grid& grid, std::uint64_t first, std::uint64_t last) {
    grid_ = &grid;
    fault_.clear();
    is_abandoned_ = false;
    thread_count_ = grid.threads.x * grid.threads.y * grid.threads.z;
    const bool is_alone = thread_count_ == 1;
    context_ = grid.function->code->context();
    *context_ = {.block = index_of(first, grid.blocks),
                 .block_size = {grid.threads.x, grid.threads.y, grid.threads.z},
                 .grid_size = {grid.blocks.x, grid.blocks.y, grid.blocks.z},
                 .dynamic_shared = shared_.data(),
                 .scheduler = this,
                 .barrier = is_alone ? nullptr : wait_at_barrier,
                 .wave_operation = is_alone ? resolve_alone : wait_for_wave};
    position_ = grid.function->position != nullptr ? grid.function->position() : &no_position_;
    *position_ = nullptr;
    const Fiber::Work work{[](void* self) { static_cast<BlockRunner*>(self)->run_lanes(); }, this};
    std::optional<FiberLoan> loan;
    // A block of a cooperative launch must not wait for a loan: the blocks that have one wait for it.
    std::optional<std::deque<Fiber>> own;
    if (!is_alone && grid.cooperation != nullptr) {
      for (own.emplace(); own->size() < thread_count_;) own->emplace_back(work, *own);
    }
    if (!is_alone) prepare_threads(own ? own->begin() : loan.emplace(thread_count_, work).fibers().begin());
#if defined(__SANITIZE_ADDRESS__)
    ASAN_POISON_MEMORY_REGION(shared_.data(), shared_.size());
    ASAN_UNPOISON_MEMORY_REGION(shared_.data(), grid.shared_bytes);
#endif
    for (std::uint64_t block = first; block < last && !is_abandoned_; ++block, advance(context_->block, grid.blocks)) {
      if (grid.shared_bytes != 0) std::memset(shared_.data(), 0xff, grid.shared_bytes);
      if (is_alone) {
        run_thread();
      } else {
        run_block();
      }
    }
    return fault_;
  }

  bool is_cooperative() const { return grid_->cooperation != nullptr; }

  /// Only in a cooperative launch.
  void wait_for_grid() {
    if (thread_count_ > 1) return suspend(State::at_grid_barrier);
    pass_grid_barrier();
    if (is_abandoned_) Escape::leave("");
  }

  /// When a lane finishes, its fiber runs the next lane, if that has not started yet.
  void run_lanes() {
    for (;; ++lane_, enter_lane()) {
      if (!is_abandoned_) run_thread();
      wave_[lane_].state = State::done;
      if (lane_ + 1 == wave_.size() || wave_[lane_ + 1].state != State::fresh) break;
    }
    idle_.push_back(running_);
  }

 private:
  enum class State { fresh, ready, at_wave_operation, polling, at_barrier, at_grid_barrier, done };

  struct Thread {
    State state = State::fresh;
    __reprise::Index index{};
    Fiber* fiber = nullptr;
    __reprise::Resolver resolver = nullptr;
    void* record = nullptr;
    __reprise::Position* position = nullptr;
    /// While the lane waits at a wave operation: the loop iteration and call site of each Position, outermost first.
    std::vector<std::pair<unsigned, unsigned>> path;
  };

  void prepare_threads(const std::deque<Fiber>::iterator& fibers) {
    idle_.resize(thread_count_);
    std::transform(fibers, fibers + thread_count_, idle_.rbegin(), [](Fiber& fiber) { return &fiber; });
    if (threads_.size() < thread_count_) threads_.resize(thread_count_);
    __reprise::Index index{};
    for (unsigned thread = 0; thread < thread_count_; ++thread, advance(index, grid_->threads)) {
      threads_[thread].index = index;
    }
  }

  void run_block() {
    const std::span threads{threads_.data(), thread_count_};
    for (Thread& thread : threads) {
      thread.state = State::fresh;
      thread.position = nullptr;
    }
    const unsigned wave_size = grid_->function->code->wave_size;
    for (bool is_waiting = true; is_waiting;) {
      for (unsigned first = 0; first < thread_count_; first += wave_size) {
        wave_ = threads.subspan(first, std::min(wave_size, thread_count_ - first));
        run_wave();
      }
      is_waiting = wake_pollers(threads) || wake(threads, State::at_barrier);
      if (is_waiting) continue;
      is_waiting = wake(threads, State::at_grid_barrier);
      if (is_waiting) pass_grid_barrier();
    }
  }

  /// If the thread fails, the block's other threads leave when they next wake.
  void run_thread() {
    Escape escape;
    const char* reason = escape.guard(grid_->function->kernel->run, grid_->arguments);
    if (reason == nullptr || std::exchange(is_abandoned_, true)) return;
    const __reprise::Index block = context_->block;
    const __reprise::Index thread = context_->thread;
    fault_ = fmt::format("{}, in block ({}, {}, {}), thread ({}, {}, {})", reason, block.x, block.y, block.z, thread.x,
                         thread.y, thread.z);
  }

  void pass_grid_barrier() {
    if (is_abandoned_) return;
    grid_->cooperation->barrier.arrive_and_wait();
    is_abandoned_ = grid_->cooperation->has_failed;
  }

  static bool wake(std::span<Thread> threads, State waiting) {
    bool any = false;
    for (Thread& thread : threads) {
      if (thread.state != waiting) continue;
      thread.state = State::ready;
      any = true;
    }
    return any;
  }

  /// It is a deadlock if all who polled in the last round have only polled again.
  bool wake_pollers(std::span<Thread> threads) {
    const bool is_stuck = repeated_polls_ > 0 && repeated_polls_ == polls_before_;
    polls_before_ = std::exchange(polls_, 0);
    repeated_polls_ = 0;
    if (polls_before_ == 0) return false;
    for (Thread& thread : threads) {
      if (is_stuck && thread.state == State::polling) static_cast<__reprise::Poll*>(thread.record)->is_hopeless = true;
    }
    if (is_stuck && !is_abandoned_) fault_ = "threads wait at a barrier that no thread can complete";
    return wake(threads, State::polling);
  }

  /// Returns when each lane is done, at a barrier, or waiting for a lane that polls.
  void run_wave() {
    do {
      for (lane_ = 0; lane_ < wave_.size(); ++lane_) {
        const State state = wave_[lane_].state;
        if (state != State::fresh && state != State::ready) continue;
        running_ = wave_[lane_].fiber;
        if (state == State::fresh) {
          running_ = idle_.back();
          idle_.pop_back();
        }
        enter_lane();
        running_->resume();
      }
    } while (resolve_wave());
  }

  void enter_lane() {
    context_->thread = wave_[lane_].index;
    context_->lane = lane_;
    *position_ = wave_[lane_].position;
  }

  void suspend(State state) {
    wave_[lane_].state = state;
    wave_[lane_].fiber = running_;
    wave_[lane_].position = *position_;
    Escape& escape = Escape::suspend();
    running_->suspend();
    escape.resume();
    if (is_abandoned_) Escape::leave("");
  }

  /// Completes the earliest operation that lanes of the wave wait at; false if there is none. Lanes that are further
  /// on keep waiting, so the wave reconverges after a branch.
  bool resolve_wave() {
    const Thread* first = nullptr;
    for (const Thread& thread : wave_) {
      if (thread.state == State::polling) return false;
      if (thread.state == State::at_wave_operation && (first == nullptr || thread.path < first->path)) first = &thread;
    }
    if (first == nullptr) return false;
    std::array<void*, __reprise::kMaxWaveSize> records{};
    for (std::size_t lane = 0; lane < wave_.size(); ++lane) {
      Thread& thread = wave_[lane];
      if (thread.state != State::at_wave_operation || thread.path != first->path) continue;
      if (thread.resolver != first->resolver) {
        fault_ = "lanes of one wave are at different wave operations";
        continue;
      }
      records[lane] = thread.record;
      thread.state = State::ready;
    }
    resolve(first->resolver, records);
    return true;
  }

  void resolve(__reprise::Resolver resolver, const std::array<void*, __reprise::kMaxWaveSize>& records) {
    if (const char* fault = resolver(records.data()); fault != nullptr && !is_abandoned_) fault_ = fault;
  }

  static void wait_at_barrier(void* self) { static_cast<BlockRunner*>(self)->suspend(State::at_barrier); }

  static void wait_for_wave(void* self, __reprise::Resolver resolver, void* record) {
    auto& runner = *static_cast<BlockRunner*>(self);
    Thread& thread = runner.wave_[runner.lane_];
    thread.resolver = resolver;
    thread.record = record;
    if (resolver == nullptr) {
      ++runner.polls_;
      runner.repeated_polls_ += static_cast<__reprise::Poll*>(record)->is_first ? 0 : 1;
      return runner.suspend(State::polling);
    }
    thread.path.clear();
    for (const __reprise::Position* at = *runner.position_; at != nullptr; at = at->outer)
      thread.path.emplace_back(at->iteration, at->site);
    std::ranges::reverse(thread.path);
    runner.suspend(State::at_wave_operation);
  }

  static void resolve_alone(void* self, __reprise::Resolver resolver, void* record) {
    static_cast<BlockRunner*>(self)->resolve(resolver, {record});
  }

  const Grid* grid_ = nullptr;
  __reprise::Context* context_ = nullptr;
  __reprise::Position** position_ = nullptr;
  __reprise::Position* no_position_ = nullptr;
  std::string fault_;
  bool is_abandoned_ = false;
  unsigned thread_count_ = 0;
  std::vector<Fiber*> idle_;
  std::vector<Thread> threads_;
  std::span<Thread> wave_;
  unsigned lane_ = 0;
  unsigned polls_ = 0;  ///< In this round.
  unsigned repeated_polls_ = 0;
  unsigned polls_before_ = 0;
  Fiber* running_ = nullptr;
  // Kernels cache this address, once for each host thread.
  alignas(1024) std::array<std::byte, kMaxSharedBytes> shared_;
};

}  // namespace

std::string run_blocks(const Grid& grid, std::uint64_t first, std::uint64_t last) {
  thread_local const auto runner = std::make_unique_for_overwrite<BlockRunner>();
  return runner->run(grid, first, last);
}

void wait_for_grid(void* scheduler) { static_cast<BlockRunner*>(scheduler)->wait_for_grid(); }

bool is_cooperative(void* scheduler) { return static_cast<BlockRunner*>(scheduler)->is_cooperative(); }

}  // namespace reprise::driver::cpu
