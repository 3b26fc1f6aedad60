#pragma once

#include <algorithm>
#include <bit>

#include "compiler/codegen/library_op.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

/// The launch of a library op that uses rp::for_each_task. A team is the neighbouring threads that share a task.
struct Teams {
  /// A team has `wanted` threads rounded up to a power of two, or one thread on a plain CPU. `work` estimates the steps
  /// that a single thread would need for a task.
  Teams(const Target& target, Size task_count, std::int64_t wanted, std::int64_t work) : tasks{std::move(task_count)} {
    constexpr int kBlock = 128;
    constexpr std::int64_t kLargest = 512;
    if (target.max_threads == 1) {
      iterations = std::clamp<std::int64_t>(4096 / work, 1, tasks.most());
    } else {
      size = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::min(wanted, kLargest))));
      threads = size > target.wave_size ? size : kBlock;
      // HIP counts a grid's threads in 32 bits.
      iterations = ceil_div(tasks.most() * size, std::int64_t{1} << 30);
    }
  }

  /// Ends the kernel by calling `function` with the output, the tasks, the iterations, and then `rest`.
  Kernel finish(LibraryKernel& kernel, const Expr& function, const Exprs& rest) const {
    Exprs arguments{kernel.output(), kernel.integer(tasks), kernel.integer(iterations)};
    arguments.insert(arguments.end(), rest.begin(), rest.end());
    return kernel.finish(call_void(function, arguments), threads, ceil_div(tasks, iterations * (threads / size)));
  }

  Size tasks;
  int size = 1;
  int threads = 1;
  std::int64_t iterations = 1;
};

Kernel generate_scan(LibraryKernel& kernel);
Kernel generate_search(LibraryKernel& kernel);
Kernel generate_sort(LibraryKernel& kernel);
Kernel generate_suppress(LibraryKernel& kernel);
Kernel generate_roi_align(LibraryKernel& kernel);

}  // namespace reprise::compiler
