#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "tests/emulator/isa/instruction.hpp"

namespace emulator {

/// The instructions of a loaded code object. Each is decoded when it first runs. Safe between threads.
class Code {
 public:
  Code(u64 begin, u64 size) : begin_{begin}, decoded_(size / 4) {}

  const Instruction& at(u64 address) {
    const u64 slot = (address - begin_) / 4;
    if (slot >= decoded_.size()) throw Fault{"a jump to {:#x}, outside the code object", address};
    const Instruction* known = decoded_[slot].load(std::memory_order_acquire);
    return known != nullptr ? *known : decode(slot);
  }

 private:
  const Instruction& decode(u64 slot);

  u64 begin_;
  std::vector<std::atomic<const Instruction*>> decoded_;
  std::deque<Instruction> instructions_;
};

}  // namespace emulator
