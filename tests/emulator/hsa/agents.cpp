// The system: one CPU and one GPU.

#include <hsa/hsa_ven_amd_loader.h>

#include <array>

#include "tests/emulator/address_space.hpp"
#include "tests/emulator/hsa/runtime.hpp"

using namespace emulator;

namespace {

// Attributes that are newer than the headers of ROCm 5.2.
constexpr int kMemoryAvailable = 0xA015, kTimestampFrequency = 0xA016, kCopyEngines = 0xA10A,
              kMemoryProperties = 0xA114;

hsa_status_t answer_text(void* destination, std::string_view text) {
  static_cast<char*>(destination)[text.copy(static_cast<char*>(destination), text.size())] = '\0';
  return HSA_STATUS_SUCCESS;
}

}  // namespace

hsa_status_t hsa_init() {
  chip();
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down() { return HSA_STATUS_SUCCESS; }

hsa_status_t hsa_status_string(hsa_status_t, const char** text) {
  *text = "an error in the emulator";
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void* value) {
  switch (attribute) {
    case HSA_SYSTEM_INFO_TIMESTAMP: return answer(value, timestamp());
    case HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY: return answer<u64>(value, 1'000'000'000);
    default: return answer(value, false);  // HIP's other questions are about optional features
  }
}

/// HIP asks only for the loader's extension.
hsa_status_t hsa_system_get_major_extension_table(u16, u16, size_t size, void* table) {
  std::memset(table, 0, size);
  static_cast<hsa_ven_amd_loader_1_00_pfn_t*>(table)->hsa_ven_amd_loader_query_host_address = [](const void* on_device,
                                                                                                 const void** on_host) {
    *on_host = on_device;
    return HSA_STATUS_SUCCESS;
  };
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void*), void* data) {
  const hsa_status_t status = visit(kCpu, data);
  return status != HSA_STATUS_SUCCESS ? status : visit(kGpu, data);
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t, hsa_status_t (*visit)(hsa_isa_t, void*), void* data) {
  return visit({1}, data);
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t, hsa_isa_info_t attribute, void* value) {
  const std::string name =
      fmt::format("amdgcn-amd-amdhsa--{}{}", chip().name, chip().family == Family::cdna ? ":sramecc+:xnack-" : "");
  if (attribute == HSA_ISA_INFO_NAME_LENGTH) return answer<u32>(value, name.size());
  if (attribute != HSA_ISA_INFO_NAME) return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  name.copy(static_cast<char*>(value), name.size());
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void* value) {
  static u32 flush_registers[2];
  switch (static_cast<int>(attribute)) {
    case HSA_AGENT_INFO_DEVICE:
      return answer(value, agent.handle == kGpu.handle ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
    case HSA_AGENT_INFO_NAME: return answer_text(value, chip().name);
    case HSA_AMD_AGENT_INFO_PRODUCT_NAME: return answer_text(value, fmt::format("Emulated {}", chip().name));
    case HSA_AMD_AGENT_INFO_UUID: return answer_text(value, "GPU-0000000000000001");
    case HSA_AGENT_INFO_PROFILE: return answer(value, HSA_PROFILE_BASE);
    case HSA_AGENT_INFO_VERSION_MAJOR:
    case HSA_AGENT_INFO_VERSION_MINOR: return answer<u16>(value, 1);
    case HSA_AGENT_INFO_EXTENSIONS: return answer(value, std::array<u8, 128>{});
    // gfx90a synchronises a grid with the GWS unit, which is not emulated. Later chips use atomics.
    case HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES: return answer(value, std::string_view{chip().name} != "gfx90a");
    case HSA_AMD_AGENT_INFO_SVM_DIRECT_HOST_ACCESS: return answer(value, false);
    case HSA_AMD_AGENT_INFO_HDP_FLUSH:
      return answer(value, hsa_amd_hdp_flush_t{&flush_registers[0], &flush_registers[1]});

    case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT:
    case HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT: return answer(value, chip().compute_units);
    case HSA_AGENT_INFO_WAVEFRONT_SIZE: return answer<u32>(value, chip().wave_size());
    case HSA_AMD_AGENT_INFO_NUM_SIMDS_PER_CU: return answer<u32>(value, chip().family == Family::cdna ? 4 : 2);
    case HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU: return answer<u32>(value, 32);
    case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE: return answer<u32>(value, 1024);
    case HSA_AGENT_INFO_WORKGROUP_MAX_DIM: return answer(value, std::array<u16, 3>{1024, 1024, 1024});
    case HSA_AGENT_INFO_QUEUE_MAX_SIZE: return answer<u32>(value, 1 << 17);
    case kMemoryAvailable: return answer(value, free_device_memory());
    case kMemoryProperties: return answer<u64>(value, chip().is_integrated);
    case kTimestampFrequency: return answer<u32>(value, 100'000'000);

    // HIP needs answers to these, but they describe no real card.
    case HSA_AGENT_INFO_CACHE_SIZE: return answer(value, std::array<u32, 4>{32 << 10, 4 << 20});
    case HSA_AMD_AGENT_INFO_CACHELINE_SIZE: return answer<u32>(value, 128);
    case HSA_AMD_AGENT_INFO_MEMORY_WIDTH: return answer<u32>(value, 256);
    case HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY:
    case HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY: return answer<u32>(value, 2000);
    case kCopyEngines: return answer<u32>(value, 2);
    case HSA_AMD_AGENT_INFO_ASIC_REVISION:
    case HSA_AMD_AGENT_INFO_BDFID:
    case HSA_AMD_AGENT_INFO_CHIP_ID:
    case HSA_AMD_AGENT_INFO_DOMAIN:
    case HSA_AMD_AGENT_INFO_DRIVER_NODE_ID: return answer<u32>(value, 1);
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t hsa_amd_coherency_set_type(hsa_agent_t, hsa_amd_coherency_type_t) { return HSA_STATUS_SUCCESS; }
