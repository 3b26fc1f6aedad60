#include "driver/cpu/launch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <mutex>
#include <thread>

#include "core/thread_pool.hpp"
#include "driver/cpu/failure.hpp"
#include "driver/cpu/memory.hpp"

namespace reprise::driver::cpu {
namespace {

constexpr std::chrono::microseconds kTimeToWake{40};

std::uint64_t volume(dim3 extent) { return std::uint64_t{extent.x} * extent.y * extent.z; }

std::span<const __reprise::Parameter> parameters_of(const Function& function) {
  return {function.kernel->parameters, function.kernel->parameter_count};
}

/// The first failure among a launch's host threads.
class Outcome {
 public:
  /// Returns whether the blocks succeeded.
  bool run(const Grid& grid, std::uint64_t first, std::uint64_t last) noexcept {
    std::string fault;
    hipError_t status = status_of([&] { fault = run_blocks(grid, first, last); });
    if (!fault.empty()) status = hipErrorLaunchFailure;
    if (hipError_t none = hipSuccess; status != hipSuccess && status_.compare_exchange_strong(none, status))
      fault_ = std::move(fault);
    return status == hipSuccess;
  }

  /// Throws if it was not the kernel's own.
  std::string fault() const {
    require(status_ == hipSuccess || !fault_.empty(), status_);
    return fault_;
  }

 private:
  std::atomic<hipError_t> status_ = hipSuccess;
  std::string fault_;
};

}  // namespace

int blocks_per_compute_unit(const Chip& chip) { return std::max(128 / compute_units_of(chip), 1); }

Launch::Launch(const hipKernelNodeParams& parameters)
    : function_{static_cast<const Function*>(parameters.func)},
      blocks_{parameters.gridDim},
      threads_{parameters.blockDim},
      shared_bytes_{parameters.sharedMemBytes} {
  require(function_ != nullptr, hipErrorInvalidHandle);
  require(parameters.extra == nullptr && (parameters.kernelParams != nullptr || parameters_of(*function_).empty()));
  require(blocks_.x < 1U << 31 && blocks_.y < 1U << 16 && blocks_.z < 1U << 16 && volume(blocks_) > 0);
  require(std::max({threads_.x, threads_.y, threads_.z}) <= kMaxThreadsPerBlock && volume(threads_) > 0);
  require(volume(threads_) <= std::min<unsigned>(function_->kernel->max_threads, kMaxThreadsPerBlock));
  for (const auto axis : {&dim3::x, &dim3::y, &dim3::z}) {
    require(std::uint64_t{blocks_.*axis} * (threads_.*axis) < std::uint64_t{1} << 32, hipErrorInvalidConfiguration);
  }
  require(shared_bytes_ + function_->limited_shared_bytes() <= static_cast<unsigned>(chip().max_shared_bytes));
  void* const* argument = parameters.kernelParams;
  for (const __reprise::Parameter& parameter : parameters_of(*function_)) {
    const auto* bytes = static_cast<const std::byte*>(*argument++);
    arguments_.insert(arguments_.end(), bytes, bytes + parameter.size);
  }
  check_pointers();
}

void Launch::check_pointers() const {
  const std::byte* argument = arguments_.data();
  for (const __reprise::Parameter& parameter : parameters_of(*function_)) {
    const void* pointer = nullptr;
    if (parameter.is_pointer) std::memcpy(&pointer, argument, sizeof pointer);
    require(pointer == nullptr || memory::is_reachable(pointer, chip()), hipErrorInvalidDevicePointer);
    argument += parameter.size;
  }
}

hipKernelNodeParams Launch::parameters(std::vector<void*>& slots) const {
  slots.clear();
  auto* argument = const_cast<std::byte*>(arguments_.data());
  for (const __reprise::Parameter& parameter : parameters_of(*function_)) {
    slots.push_back(argument);
    argument += parameter.size;
  }
  return {threads_, nullptr, const_cast<Function*>(function_), blocks_, slots.data(), shared_bytes_};
}

void Launch::make_cooperative() {
  const std::uint64_t most = std::uint64_t{1} * blocks_per_compute_unit(chip()) * compute_units_of(chip());
  require(volume(blocks_) <= most && volume(blocks_) * volume(threads_) <= kMostCooperativeThreads,
          hipErrorCooperativeLaunchTooLarge);
  is_cooperative_ = true;
}

void Launch::run() const {
  thread_local std::vector<void*> slots;
  const Grid grid{function_, blocks_, threads_, shared_bytes_, parameters(slots).kernelParams};
  const std::string fault = is_cooperative_ ? run_at_once(grid) : run_in_turns(grid);
  if (!fault.empty()) throw Failure{hipErrorLaunchFailure, fmt::format("{}: {}", function_->symbol, fault)};
}

std::string Launch::run_in_turns(const Grid& grid) const {
  const std::uint64_t blocks = volume(blocks_);
  const std::uint64_t workers =
      function_->is_brief ? 1 : std::min<std::uint64_t>({blocks, kMaxFibers / volume(threads_), core_count()});
  const std::uint64_t share = workers == 1 ? blocks : std::max<std::uint64_t>(blocks / (8 * workers), 1);
  std::atomic<std::uint64_t> next = 0;
  Outcome outcome;
  const auto work = [&] {
    for (std::uint64_t first = 0; (first = next.fetch_add(share)) < blocks;) {
      if (!outcome.run(grid, first, std::min(first + share, blocks))) return;
    }
  };
  const auto start = std::chrono::steady_clock::now();
  run_with_helpers(workers - 1, std::cref(work));
  function_->is_brief = std::chrono::steady_clock::now() - start < kTimeToWake;
  return outcome.fault();
}

std::string Launch::run_at_once(Grid grid) {
  const auto blocks = static_cast<std::ptrdiff_t>(volume(grid.blocks));
  // Their fibers are beyond kMaxFibers, and the process has mappings for only one such launch.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock{one_at_a_time};
  Cooperation shared{std::barrier{blocks}};
  grid.cooperation = &shared;
  Outcome outcome;
  std::vector<std::jthread> threads;
  threads.reserve(blocks);
  try {
    for (std::ptrdiff_t block = 0; block < blocks; ++block) {
      threads.emplace_back([&, block] {
        if (!outcome.run(grid, block, block + 1)) shared.has_failed = true;
        shared.barrier.arrive_and_drop();
      });
    }
  } catch (...) {
    shared.has_failed = true;
    for (std::ptrdiff_t block = std::ssize(threads); block < blocks; ++block) shared.barrier.arrive_and_drop();
    throw;
  }
  threads.clear();
  return outcome.fault();
}

}  // namespace reprise::driver::cpu
