// Memory pools, and the copy engines. The host can reach all device memory, as with a large BAR.

#include <span>
#include <thread>

#include "tests/emulator/address_space.hpp"
#include "tests/emulator/hsa/runtime.hpp"

using namespace emulator;

namespace {

struct Pool {
  Owner owner;
  u32 flags;
  hsa_amd_segment_t segment = HSA_AMD_SEGMENT_GLOBAL;

  bool belongs_to(hsa_agent_t agent) const { return (owner == Owner::device) == (agent.handle == kGpu.handle); }
};

constexpr u32 kFine = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
              kCoarse = HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
constexpr Pool kPools[] = {{Owner::host, kFine},   {Owner::host, kFine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT},
                           {Owner::host, kCoarse}, {Owner::device, kCoarse},
                           {Owner::device, kFine}, {Owner::device, 0, HSA_AMD_SEGMENT_GROUP}};

const Pool& pool_of(hsa_amd_memory_pool_t handle) { return *reinterpret_cast<const Pool*>(handle.handle); }

void copy_checked(void* to, const void* from, u64 bytes) {
  for (const auto address : {reinterpret_cast<u64>(to), reinterpret_cast<u64>(from)}) {
    if (bytes > 0 && !find_region(address, bytes)) die("a copy is out of bounds: " + describe_miss(address, bytes));
  }
  hsa_memory_copy(to, from, bytes);
}

hsa_status_t copy_later(std::span<const hsa_signal_t> dependencies, hsa_signal_t done, std::function<void()> copy) {
  std::thread{[awaited = std::vector(dependencies.begin(), dependencies.end()), done, copy = std::move(copy)] {
    for (const hsa_signal_t signal : awaited) wait_until([&] { return value_of(signal) == 0; });
    complete_after(done, copy);
  }}.detach();
  return HSA_STATUS_SUCCESS;
}

}  // namespace

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void*),
                                                void* data) {
  for (const Pool& pool : kPools) {
    if (!pool.belongs_to(agent)) continue;
    const hsa_status_t status = visit({reinterpret_cast<u64>(&pool)}, data);
    if (status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t handle, hsa_amd_memory_pool_info_t attribute,
                                          void* value) {
  const Pool& pool = pool_of(handle);
  switch (attribute) {
    case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: return answer(value, pool.segment);
    case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS: return answer(value, pool.flags);
    case HSA_AMD_MEMORY_POOL_INFO_SIZE:
      return answer(value, pool.segment == HSA_AMD_SEGMENT_GROUP ? kLdsSize : kDeviceMemory);
    default: return answer(value, kPage);  // HIP's other questions are about granules
  }
}

hsa_status_t hsa_amd_agent_memory_pool_get_info(hsa_agent_t agent, hsa_amd_memory_pool_t pool,
                                                hsa_amd_agent_memory_pool_info_t attribute, void* value) {
  switch (attribute) {
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS:
      return answer(value, pool_of(pool).belongs_to(agent) ? HSA_AMD_MEMORY_POOL_ACCESS_ALLOWED_BY_DEFAULT
                                                           : HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT);
    case HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS: return answer<u32>(value, 1);
    default:
      return answer(value, hsa_amd_memory_pool_link_info_t{.atomic_support_32bit = true,
                                                           .atomic_support_64bit = true,
                                                           .link_type = HSA_AMD_LINK_INFO_TYPE_PCIE,
                                                           .numa_distance = 20});
  }
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t size, u32, void** pointer) {
  *pointer = allocate(size, pool_of(pool).owner);
  return *pointer != nullptr ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t hsa_amd_memory_pool_free(void* pointer) {
  return release(pointer) ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ALLOCATION;
}

hsa_status_t hsa_amd_agents_allow_access(u32, const hsa_agent_t*, const u32*, const void*) {
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_lock_to_pool(void* pointer, size_t size, hsa_agent_t*, int, hsa_amd_memory_pool_t, u32,
                                         void** on_device) {
  *on_device = lock(pointer, size);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_unlock(void* pointer) {
  unlock(pointer);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_pointer_info(const void* pointer, hsa_amd_pointer_info_t* info, void* (*)(size_t), u32*,
                                  hsa_agent_t**) {
  std::optional<Region> region = find_region(reinterpret_cast<u64>(pointer), 1);
  if (!region) region = find_region(reinterpret_cast<u64>(pointer) | kLockedBit, 1);
  info->type = HSA_EXT_POINTER_TYPE_UNKNOWN;
  if (!region) return HSA_STATUS_SUCCESS;
  info->type = region->owner == Owner::locked ? HSA_EXT_POINTER_TYPE_LOCKED : HSA_EXT_POINTER_TYPE_HSA;
  info->agentBaseAddress = reinterpret_cast<void*>(region->begin);
  info->hostBaseAddress = on_host(region->begin);
  info->sizeInBytes = region->size;
  info->agentOwner = region->owner == Owner::device ? kGpu : kCpu;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void* to, const void* from, size_t size) {
  std::memmove(on_host(reinterpret_cast<u64>(to)), on_host(reinterpret_cast<u64>(from)), size);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_memory_async_copy(void* to, hsa_agent_t, const void* from, hsa_agent_t, size_t size, u32 count,
                                       const hsa_signal_t* dependencies, hsa_signal_t done) {
  return copy_later({dependencies, count}, done, [=] { copy_checked(to, from, size); });
}

hsa_status_t hsa_amd_memory_async_copy_rect(const hsa_pitched_ptr_t* to, const hsa_dim3_t* to_corner,
                                            const hsa_pitched_ptr_t* from, const hsa_dim3_t* from_corner,
                                            const hsa_dim3_t* range, hsa_agent_t, hsa_amd_copy_direction_t, u32 count,
                                            const hsa_signal_t* dependencies, hsa_signal_t done) {
  const auto rows_of = [](hsa_pitched_ptr_t memory, hsa_dim3_t corner) {
    return [=](u64 y, u64 z) {
      return static_cast<char*>(memory.base) + corner.x + (corner.y + y) * memory.pitch + (corner.z + z) * memory.slice;
    };
  };
  return copy_later({dependencies, count}, done,
                    [to_row = rows_of(*to, *to_corner), from_row = rows_of(*from, *from_corner), extent = *range] {
                      for (u64 z = 0; z < extent.z; ++z) {
                        for (u64 y = 0; y < extent.y; ++y) copy_checked(to_row(y, z), from_row(y, z), extent.x);
                      }
                    });
}

// These two are newer than the headers of ROCm 5.2, so their types are the emulator's own.
extern "C" {

hsa_status_t copy_engine_status(hsa_agent_t, hsa_agent_t, u32*) asm("hsa_amd_memory_copy_engine_status");
hsa_status_t copy_engine_status(hsa_agent_t to, hsa_agent_t, u32* free_engines) {
  return answer<u32>(free_engines, to.handle == kCpu.handle ? 1 : 2);
}

decltype(hsa_amd_memory_async_copy) copy_on_engine asm("hsa_amd_memory_async_copy_on_engine")
    __attribute__((alias("hsa_amd_memory_async_copy")));
}
