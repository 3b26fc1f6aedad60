#include "driver/cpu/launch.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "core/log.hpp"
#include "core/thread_pool.hpp"
#include "driver/cpu/block_runner.hpp"
#include "driver/cpu/failure.hpp"
#include "driver/cpu/fiber_loan.hpp"
#include "driver/cpu/memory.hpp"

namespace reprise::driver::cpu {
namespace {

constexpr std::chrono::microseconds kTimeToWake{40};

std::uint64_t volume(dim3 extent) { return std::uint64_t{extent.x} * extent.y * extent.z; }

std::span<const __reprise::Parameter> parameters_of(const Function& function) {
  return {function.kernel->parameters, function.kernel->parameter_count};
}

}  // namespace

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
  require(shared_bytes_ <= static_cast<unsigned>(function_->chip->max_shared_bytes));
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

void Launch::run() const {
  thread_local std::vector<void*> slots;
  const Grid grid{function_, blocks_, threads_, shared_bytes_, parameters(slots).kernelParams};

  const std::uint64_t blocks = volume(blocks_);
  const std::uint64_t workers =
      function_->is_brief ? 1 : std::min<std::uint64_t>({blocks, kMaxFibers / volume(threads_), core_count()});
  const std::uint64_t share = workers == 1 ? blocks : std::max<std::uint64_t>(blocks / (8 * workers), 1);
  std::atomic<std::uint64_t> next = 0;
  std::atomic<hipError_t> status = hipSuccess;
  const auto run_shares = [&] {
    for (std::uint64_t first = 0; (first = next.fetch_add(share)) < blocks;) {
      if (const char* fault = run_blocks(grid, first, std::min(first + share, blocks))) {
        if (status.exchange(hipErrorLaunchFailure) == hipSuccess) log::warning("a kernel failed: {}", fault);
        return;
      }
    }
  };
  const auto work = [&] {
    if (const hipError_t failure = status_of(run_shares)) status = failure;
  };
  const auto start = std::chrono::steady_clock::now();
  run_with_helpers(workers - 1, std::cref(work));
  function_->is_brief = std::chrono::steady_clock::now() - start < kTimeToWake;
  require(status == hipSuccess, status);
}

}  // namespace reprise::driver::cpu
