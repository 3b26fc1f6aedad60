#include "runtime/loop_accumulators.hpp"

#include <algorithm>

#include "runtime/device_copy.hpp"
#include "runtime/region.hpp"

namespace reprise::runtime {

void LoopAccumulators::reset(lowering::Accumulator accumulator) {
  entries_.resize(std::max(entries_.size(), accumulator + 1));
  entries_[accumulator].count = 0;
}

bool LoopAccumulators::begin_iteration(lowering::Accumulator accumulator, std::int64_t limit) {
  return entries_[accumulator].count++ < limit;
}

bool LoopAccumulators::append(const Stream& stream, lowering::Accumulator accumulator, const DeviceTensor& row) {
  constexpr std::size_t kLeast = 4096;
  Entry& entry = entries_[accumulator];
  if (entry.count == 0) std::tie(entry.type, entry.shape) = std::tie(row.type, row.shape);
  if (entry.type != row.type || entry.shape != row.shape) return false;
  const std::size_t bytes = row.memory.size_bytes();
  const std::size_t used = bytes * entry.count++;
  if (used + bytes > entry.rows.size_bytes()) {
    const Memory larger =
        allocate_with_spare(Memory::device, stream.device(), used + bytes, std::max(2 * (used + bytes), kLeast));
    queue_copy(stream, entry.rows.slice(0, used), larger);
    entry.rows = larger;
  }
  queue_copy(stream, row.memory, entry.rows.slice(used, bytes));
  return true;
}

Tensor LoopAccumulators::measure(lowering::Accumulator accumulator) const {
  const Entry& entry = entries_[accumulator];
  if (entry.count == 0) return {ElementType::int64, {0}};
  Tensor answer{ElementType::int64, {2 + std::ssize(entry.shape)}};
  const std::span<std::int64_t> numbers = answer.mutable_values<std::int64_t>();
  numbers[0] = static_cast<std::int64_t>(entry.type);
  numbers[1] = entry.count;
  std::ranges::copy(entry.shape, numbers.begin() + 2);
  return answer;
}

void LoopAccumulators::collect(const Stream& stream, lowering::Accumulator accumulator, const Memory& to) const {
  queue_copy(stream, entries_[accumulator].rows.slice(0, to.size_bytes()), to);
}

}  // namespace reprise::runtime
