#pragma once

#include <algorithm>
#include <bit>
#include <string>

#include "compiler/codegen/library_op.hpp"
#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise::compiler {

/// The launch of a library op that uses rp::deal_out.
struct Teams {
  /// A team has the power of two that holds `wanted` threads, or one thread on a plain CPU. `work` is about the steps
  /// that one thread would take for a task.
  Teams(const Target& target, std::int64_t task_count, std::int64_t wanted, std::int64_t work) : tasks{task_count} {
    constexpr int kBlock = 128;
    constexpr std::int64_t kLargest = 512;
    if (target.max_threads == 1) {
      turns = std::clamp<std::int64_t>(4096 / work, 1, tasks);
    } else {
      size = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::min(wanted, kLargest))));
      threads = size > target.wave_size ? size : kBlock;
      // HIP counts a grid's threads in 32 bits.
      turns = ceil_div(tasks * size, std::int64_t{1} << 30);
    }
  }

  /// The arguments `tasks` and `turns`.
  std::string arguments(LibraryKernel& kernel) const {
    const std::string first = kernel.integer(tasks);
    return first + ", " + kernel.integer(turns);
  }
  Kernel finish(LibraryKernel& kernel, std::string_view statements) const {
    return kernel.finish(statements, threads, ceil_div(tasks, turns * (threads / size)));
  }

  std::int64_t tasks;
  int size = 1;
  int threads = 1;
  std::int64_t turns = 1;
};

Kernel generate_scan(LibraryKernel& kernel);
Kernel generate_search(LibraryKernel& kernel);
Kernel generate_sort(LibraryKernel& kernel);
Kernel generate_suppress(LibraryKernel& kernel);
Kernel generate_roi_align(LibraryKernel& kernel);

}  // namespace reprise::compiler
