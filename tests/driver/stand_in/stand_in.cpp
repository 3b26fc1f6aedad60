// The cpu provider under libamdhip64's name and symbols, as one gfx942. It is a HIP runtime with none of the known
// faults, for the tests that the emulator cannot serve. It keeps a failure until hipGetLastError reads it, as ROCm 7
// does.

#include <algorithm>
#include <cstring>
#include <string_view>
#include <type_traits>
#include <utility>

#include "driver/driver.hpp"
#include "tests/driver/stand_in/metadata_note.hpp"

namespace reprise::driver {
namespace {

constexpr const cpu::Chip& kChip = *cpu::find_chip("gfx942");
constexpr int kOrdinal = &kChip - cpu::kChips.data();

const Table& inner() { return cpu::driver().hip; }
const RtcTable& inner_rtc() { return cpu::compiler().rtc; }

/// Takes code that was built for any of the cpu provider's devices.
template <class Load>
hipError_t on_any_chip(const Load& load) {
  hipError_t status = hipErrorNoBinaryForGpu;
  for (int ordinal = 0; ordinal < std::ssize(cpu::kChips) && status == hipErrorNoBinaryForGpu; ++ordinal) {
    inner().hipSetDevice(ordinal);
    status = load();
  }
  return status;
}

/// For the entries that make something on the current device.
template <auto kEntry, class... Parameters>
hipError_t on_our_chip(Parameters... parameters) {
  inner().hipSetDevice(kOrdinal);
  return (inner().*kEntry)(parameters...);
}

hipError_t get_pointer_attributes(hipPointerAttribute_t* attributes, const void* pointer) {
  const hipError_t status = inner().hipPointerGetAttributes(attributes, pointer);
  attributes->device = 0;
  return status;
}

Table exported() {
  Table table = inner();
  table.hipMalloc = on_our_chip<&Table::hipMalloc>;
  table.hipStreamCreateWithFlags = on_our_chip<&Table::hipStreamCreateWithFlags>;
  table.hipEventCreateWithFlags = on_our_chip<&Table::hipEventCreateWithFlags>;
  table.hipPointerGetAttributes = get_pointer_attributes;
  table.hipGetDevice = [](int* ordinal) {
    *ordinal = 0;
    return hipSuccess;
  };
  table.hipRuntimeGetVersion = [](int* version) {
    *version = 60'342'134;
    return hipSuccess;
  };
  table.hipGetDeviceCount = [](int* count) {
    *count = 1;
    return hipSuccess;
  };
  table.hipSetDevice = [](int ordinal) { return ordinal == 0 ? hipSuccess : hipErrorInvalidDevice; };
  table.hipDeviceGetName = [](char* name, int size, int) { return inner().hipDeviceGetName(name, size, kOrdinal); };
  table.hipDeviceGetAttribute = [](int* value, hipDeviceAttribute_t attribute, int) {
    if (attribute == hipDeviceAttributeSharedMemPerBlockOptin) return hipErrorInvalidValue;
    return inner().hipDeviceGetAttribute(value, attribute, kOrdinal);
  };
  table.hipModuleLoad = [](hipModule_t* module, const char* path) {
    return on_any_chip([&] { return inner().hipModuleLoad(module, path); });
  };
  table.hipModuleLoadData = [](hipModule_t* module, const void* image) {
    return on_any_chip([&] { return inner().hipModuleLoadData(module, image); });
  };
  table.hipGraphUpload = [](hipGraphExec_t exec, hipStream_t stream) {
    return exec != nullptr && stream != nullptr ? hipSuccess : hipErrorInvalidValue;
  };
  return table;
}

thread_local hipError_t last_error = hipSuccess;

template <auto kEntry, class Result, class... Parameters>
void keep_failures_of(Result (*&entry)(Parameters...)) {
  if constexpr (std::is_same_v<Result, hipError_t>) {
    if (entry == nullptr) return;
    entry = [](Parameters... parameters) {
      static const auto call = exported().*kEntry;
      const hipError_t status = call(parameters...);
      if (status != hipSuccess && status != hipErrorNotReady) last_error = status;
      return status;
    };
  }
}

Table keeping_failures() {
  Table table = exported();
#define KEEP_FAILURES(need, result, name, ...) keep_failures_of<&Table::name>(table.name);
  REPRISE_HIP_ENTRIES(KEEP_FAILURES)
  return table;
}

std::string code_of(hiprtcProgram program) {
  std::size_t size = 0;
  inner_rtc().hiprtcGetCodeSize(program, &size);
  std::string image(size, '\0');
  inner_rtc().hiprtcGetCode(program, image.data());
  const cpu::Module module{std::as_bytes(std::span{image}), kChip};
  return stand_in::with_metadata_note(image, module);
}

RtcTable exported_rtc() {
  RtcTable table = inner_rtc();
  table.hiprtcGetCodeSize = [](hiprtcProgram program, std::size_t* size) {
    *size = code_of(program).size();
    return HIPRTC_SUCCESS;
  };
  table.hiprtcGetCode = [](hiprtcProgram program, char* bytes) {
    std::ranges::copy(code_of(program), bytes);
    return HIPRTC_SUCCESS;
  };
  return table;
}

/// Every other byte is junk, so that reading at the wrong offset shows.
int describe(char* properties, std::size_t size, std::size_t architecture_offset) {
  constexpr char kTarget[] = "gfx942:sramecc+:xnack-";
  std::memset(properties, '?', size);
  std::memcpy(properties + architecture_offset, kTarget, sizeof kTarget);
  return hipSuccess;
}

}  // namespace
}  // namespace reprise::driver

using Entry = void (*)();

// An indirect function gives each symbol the address of a table's entry, whatever its signature.
#define EXPORT_FROM(table, name)                                   \
  __attribute__((visibility("hidden"))) Entry resolve_##name() {   \
    return reinterpret_cast<Entry>(reprise::driver::table().name); \
  }                                                                \
  void name() __attribute__((ifunc("resolve_" #name)));
#define EXPORT_HIP(need, result, name, ...) EXPORT_FROM(keeping_failures, name)
#define EXPORT_RTC(need, result, name, ...) EXPORT_FROM(exported_rtc, name)

extern "C" {

REPRISE_HIP_ENTRIES(EXPORT_HIP)
REPRISE_HIPRTC_ENTRIES(EXPORT_RTC)

int hipGetLastError() { return std::exchange(reprise::driver::last_error, reprise::driver::hipSuccess); }

int hipGetDeviceProperties(char* properties, int /*ordinal*/) {
  return reprise::driver::describe(properties, 792, 396);
}

int hipGetDevicePropertiesR0600(char* properties, int /*ordinal*/) {
  return reprise::driver::describe(properties, 1472, 1160);
}

int amd_comgr_get_isa_count(std::size_t* count) {
  *count = 1;
  return 0;
}

int amd_comgr_get_isa_name(std::size_t /*index*/, const char** name) {
  *name = "amdgcn-amd-amdhsa--gfx942";
  return 0;
}
}
