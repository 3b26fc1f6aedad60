#include <bit>
#include <unordered_map>

#include "core/fork.hpp"
#include "core/log.hpp"
#include "ort/device_context.hpp"

namespace reprise::ort {
namespace {

/// Rounds up to one of four sizes per power of two, so that a growing tensor can reuse freed blocks.
std::size_t block_size(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 4, 256);
  return std::max(bytes, (bytes + step - 1) / step * step);
}

/// A caching allocator, because the driver's allocation calls take far longer than a run, and wait for the device.
class Allocator : public OrtAllocator {
 public:
  explicit Allocator(std::shared_ptr<DeviceContext> context) : OrtAllocator{}, context_{std::move(context)} {
    version = kApiVersion;
    Alloc = Reserve = [](OrtAllocator* self, std::size_t bytes) { return static_cast<Allocator*>(self)->take(bytes); };
    Free = [](OrtAllocator* self, void* first) { static_cast<Allocator*>(self)->give_back(first); };
    Info = [](const OrtAllocator* self) { return static_cast<const Allocator*>(self)->context_->memory_info(); };
  }

 private:
  Memory allocate(std::size_t bytes) {
    try {
      return Memory::device(context_->device(), block_size(bytes));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::out_of_memory) throw;
      spare_.clear();
      return Memory::device(context_->device(), bytes);
    }
  }

  void* take(std::size_t bytes) noexcept try {
    if (bytes == 0) return nullptr;
    forking::require_parent();
    const std::scoped_lock lock{mutex_};
    const auto spare = spare_.extract(block_size(bytes));
    const Memory block = spare ? spare.mapped() : allocate(bytes);
    return used_.emplace(block.device_address(), block).first->first;
  } catch (const std::exception& error) {
    log::warning("{}", error.what());
    return nullptr;
  }

  void give_back(void* first) noexcept try {
    if (forking::is_barred_child) return;
    const std::scoped_lock lock{mutex_};
    const auto block = used_.extract(first);
    if (!block) return;
    context_->host_copies().forget(first, block.mapped().size_bytes());
    spare_.emplace(block.mapped().size_bytes(), block.mapped());
  } catch (const std::exception& error) {
    log::warning("{}", error.what());
  }

  std::shared_ptr<DeviceContext> context_;
  std::mutex mutex_;
  std::unordered_map<void*, Memory> used_;
  std::multimap<std::size_t, Memory> spare_;
};

}  // namespace

OrtAllocator* new_allocator(std::shared_ptr<DeviceContext> context) { return new Allocator{std::move(context)}; }

void delete_allocator(OrtAllocator* allocator) { delete static_cast<Allocator*>(allocator); }

}  // namespace reprise::ort
