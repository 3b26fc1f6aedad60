#include "driver/cpu/block_runner.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <vector>

#include "driver/cpu/failure.hpp"

namespace reprise::driver::cpu {
namespace {

using boost::context::fiber;
using boost::context::stack_context;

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

/// Fiber stacks with a guard page each, kept for reuse.
class Stacks {
 public:
  Stacks() = default;
  Stacks(const Stacks&) = delete;
  Stacks& operator=(const Stacks&) = delete;
  ~Stacks() {
    for (void* mapping : mappings_) ::munmap(mapping, kBytes);
  }

  /// Boost's StackAllocator.
  struct Allocator {
    Stacks* stacks;
    stack_context allocate() const { return stacks->take(); }
    void deallocate(const stack_context& stack) const noexcept { stacks->spare_.push_back(stack); }
  };

  void reserve(std::size_t count) {
    spare_.reserve(count);
    while (mappings_.size() < count) {
      void* mapping =
          ::mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      require(mapping != MAP_FAILED, hipErrorOutOfMemory);
      mappings_.push_back(mapping);
      ::mprotect(mapping, ::sysconf(_SC_PAGESIZE), PROT_NONE);
      // Staggered, or the tops of all stacks would share a few cache sets.
      stack_context stack;
      stack.size = kBytes - mappings_.size() % 64 * 832;
      stack.sp = static_cast<char*>(mapping) + stack.size;
      spare_.push_back(stack);
    }
  }

 private:
  static constexpr std::size_t kBytes = 640 << 10;  // a thread on a GPU has at most 512 KiB

  stack_context take() {
    const stack_context stack = spare_.back();
    spare_.pop_back();
    return stack;
  }

  std::vector<void*> mappings_;
  std::vector<stack_context> spare_;
};

class BlockRunner {
 public:
  const char* run(const Grid& grid, std::uint64_t first, std::uint64_t last) {
    grid_ = &grid;
    fault_ = nullptr;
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
    if (!is_alone) prepare_threads();
    const auto run_thread = grid.function->kernel->run;
    for (std::uint64_t block = first; block < last; ++block, advance(context_->block, grid.blocks)) {
      if (grid.shared_bytes != 0) std::memset(shared_.data(), 0xff, grid.shared_bytes);
      if (is_alone) {
        run_thread(grid.arguments);
      } else {
        run_block();
      }
    }
    return fault_;
  }

 private:
  enum class State { fresh, ready, at_wave_operation, at_barrier, done };

  struct Thread {
    State state = State::fresh;
    __reprise::Index index{};
    fiber suspended;
    __reprise::Resolver resolver = nullptr;
    void* record = nullptr;
  };

  void prepare_threads() {
    stacks_.reserve(thread_count_);
    if (threads_.size() < thread_count_) threads_.resize(thread_count_);
    __reprise::Index index{};
    for (unsigned thread = 0; thread < thread_count_; ++thread, advance(index, grid_->threads)) {
      threads_[thread].index = index;
    }
  }

  void run_block() {
    const std::span threads{threads_.data(), thread_count_};
    for (Thread& thread : threads) thread.state = State::fresh;
    const unsigned wave_size = grid_->function->code->wave_size;
    for (bool is_waiting = true; is_waiting;) {
      for (unsigned first = 0; first < thread_count_; first += wave_size) {
        wave_ = threads.subspan(first, std::min(wave_size, thread_count_ - first));
        run_wave();
      }
      is_waiting = false;
      for (Thread& thread : threads) {
        if (thread.state != State::at_barrier) continue;
        thread.state = State::ready;
        is_waiting = true;
      }
    }
  }

  /// Returns when each lane is done or at a barrier.
  void run_wave() {
    do {
      for (lane_ = 0; lane_ < wave_.size(); ++lane_) {
        const State state = wave_[lane_].state;
        if (state != State::fresh && state != State::ready) continue;
        fiber next = state == State::fresh ? start_fiber() : std::move(wave_[lane_].suspended);
        enter_lane();
        next = std::move(next).resume();
        wave_[lane_].suspended = std::move(next);
      }
    } while (resolve_wave());
  }

  void enter_lane() {
    context_->thread = wave_[lane_].index;
    context_->lane = lane_;
  }

  /// A fiber whose thread ends goes on with the next lane, if that has not started.
  fiber start_fiber() {
    return {std::allocator_arg, Stacks::Allocator{&stacks_}, [this](fiber&& scheduler) {
              scheduler_ = std::move(scheduler);
              for (;; ++lane_, enter_lane()) {
                grid_->function->kernel->run(grid_->arguments);
                wave_[lane_].state = State::done;
                if (lane_ + 1 == wave_.size() || wave_[lane_ + 1].state != State::fresh) return std::move(scheduler_);
              }
            }};
  }

  void suspend(State state) {
    wave_[lane_].state = state;
    fiber scheduler = std::move(scheduler_).resume();
    scheduler_ = std::move(scheduler);
  }

  /// Completes the operation that lanes of the wave wait at; false if there is none.
  bool resolve_wave() {
    std::array<void*, __reprise::kMaxWaveSize> records{};
    __reprise::Resolver resolver = nullptr;
    for (std::size_t lane = 0; lane < wave_.size(); ++lane) {
      Thread& thread = wave_[lane];
      if (thread.state != State::at_wave_operation) continue;
      if (resolver == nullptr) resolver = thread.resolver;
      if (thread.resolver != resolver) {
        fault_ = "lanes of one wave are at different wave operations";
        continue;
      }
      records[lane] = thread.record;
      thread.state = State::ready;
    }
    if (resolver != nullptr) resolve(resolver, records);
    return resolver != nullptr;
  }

  void resolve(__reprise::Resolver resolver, const std::array<void*, __reprise::kMaxWaveSize>& records) {
    if (const char* fault = resolver(records.data())) fault_ = fault;
  }

  static void wait_at_barrier(void* self) { static_cast<BlockRunner*>(self)->suspend(State::at_barrier); }

  static void wait_for_wave(void* self, __reprise::Resolver resolver, void* record) {
    auto& runner = *static_cast<BlockRunner*>(self);
    runner.wave_[runner.lane_].resolver = resolver;
    runner.wave_[runner.lane_].record = record;
    runner.suspend(State::at_wave_operation);
  }

  static void resolve_alone(void* self, __reprise::Resolver resolver, void* record) {
    static_cast<BlockRunner*>(self)->resolve(resolver, {record});
  }

  const Grid* grid_ = nullptr;
  __reprise::Context* context_ = nullptr;
  const char* fault_ = nullptr;
  unsigned thread_count_ = 0;
  Stacks stacks_;
  std::vector<Thread> threads_;
  std::span<Thread> wave_;
  unsigned lane_ = 0;
  fiber scheduler_;
  // Kernels remember this address, once for each host thread.
  alignas(256) std::array<std::byte, kMaxSharedBytes> shared_;
};

}  // namespace

const char* run_blocks(const Grid& grid, std::uint64_t first, std::uint64_t last) {
  thread_local const std::unique_ptr<BlockRunner> runner{new BlockRunner};
  return runner->run(grid, first, last);
}

}  // namespace reprise::driver::cpu
