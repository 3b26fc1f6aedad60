#include "runtime/constant_store.hpp"

#include <algorithm>
#include <set>

#include "core/shape.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "ir/host_weights.hpp"
#include "reprise/stream.hpp"

namespace reprise::runtime {
namespace {

using compiler::Buffer;

/// More threads gain nothing: page faults and the PCIe bus are the limit.
constexpr std::size_t kMostWorkers = 8;
constexpr std::size_t kBytesPerWorker = 1 << 20;

std::size_t padded(const Buffer* buffer) {
  return round_up(static_cast<std::int64_t>(buffer->bytes), compiler::kBufferAlignment);
}

}  // namespace

Constants ConstantStore::load(const compiler::Schedule& schedule) {
  const auto key_of = [&](const Buffer& buffer) -> const Digest& { return schedule.program[buffer.value].key; };
  Constants constants;
  std::vector<const Buffer*> missing;
  std::set<Digest> missing_keys;
  for (std::size_t i = 0; i < schedule.buffers.size(); ++i) {
    const Buffer& buffer = schedule.buffers[i];
    if (buffer.kind != Buffer::Kind::constant) continue;
    constants[i] = known_[key_of(buffer)].lock();
    if (!constants[i] && missing_keys.insert(key_of(buffer)).second) missing.push_back(&buffer);
  }
  if (missing.empty()) return constants;

  std::ranges::stable_sort(missing, std::greater{}, &Buffer::bytes);
  const std::shared_ptr<Allocation> allocation = upload(schedule.program, missing);
  allocations_.push_back(allocation);
  for (std::size_t i = 0; i < missing.size(); ++i)
    known_[key_of(*missing[i])] = std::shared_ptr<Memory>{allocation, &allocation->parts[i]};
  for (auto& [buffer, memory] : constants) memory = known_[key_of(schedule.buffers[buffer])].lock();
  std::erase_if(known_, [](const auto& entry) { return entry.second.expired(); });
  std::erase_if(allocations_, [](const auto& each) { return each.expired(); });
  return constants;
}

std::shared_ptr<ConstantStore::Allocation> ConstantStore::upload(const ir::Program& program,
                                                                 const std::vector<const Buffer*>& buffers) const {
  const log::Stopwatch stopwatch{"preparing weights"};
  std::size_t bytes = 0;
  for (const Buffer* buffer : buffers) bytes += padded(buffer);
  auto allocation = std::make_shared<Allocation>(Allocation{Memory::device(device_, bytes)});
  std::size_t offset = 0;
  for (const Buffer* buffer : buffers) {
    allocation->parts.push_back(allocation->whole.slice(offset, buffer->bytes));
    offset += padded(buffer);
  }
  const Stream stream{device_};
  std::vector<ir::WeightEvaluator> evaluators(std::min(bytes / kBytesPerWorker + 1, kMostWorkers),
                                              ir::WeightEvaluator{program});
  for_each_index(buffers.size(), evaluators.size(), [&](std::size_t i, std::size_t worker) {
    stream.upload(evaluators[worker].evaluate(buffers[i]->value).bytes(), allocation->parts[i]);
  });
  stream.wait();
  return allocation;
}

std::size_t ConstantStore::size_bytes() const {
  std::size_t bytes = 0;
  for (const std::weak_ptr<Allocation>& each : allocations_) {
    if (const std::shared_ptr<Allocation> allocation = each.lock()) bytes += allocation->whole.size_bytes();
  }
  return bytes;
}

}  // namespace reprise::runtime
