#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

#include "driver/elf.hpp"

namespace reprise::driver::cpu {

/// Finds how much static shared memory a kernel has. Its `__shared__` variables are the thread-local ones that it, or a
/// function that it calls, refers to. A code object that was linked without --emit-relocs shows none.
class StaticSharedMemory {
 public:
  explicit StaticSharedMemory(const Elf& code);

  std::size_t bytes_of(const Elf::Symbol& kernel) const;

 private:
  struct Routine {
    std::uint64_t end = 0;
    std::vector<std::uint64_t> callees;
    std::map<std::uint64_t, std::size_t> variables;  ///< Their sizes, by offset.
  };

  std::map<std::uint64_t, Routine> routines_;  ///< By address.
};

}  // namespace reprise::driver::cpu
