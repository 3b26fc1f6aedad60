#pragma once

#include <cstddef>

#include "driver/library.hpp"
#include "driver/table.hpp"

namespace reprise::driver::hip {

/// The libamdhip64 that the process has loaded, or else the first in the places that docs/devices.md lists.
Library runtime_library();
/// The library that holds hipRTC, of the loaded runtime's release if there is one.
Library compiler_library();

Table resolve_table(const Library& library);

/// hipStreamAddCallback, which stands in where there is no hipLaunchHostFunc.
using AddCallback = hipError_t (*)(hipStream_t, void (*)(hipStream_t, hipError_t, void*), void*, unsigned);

/// hipDeviceProp_t changed with ROCm 6, and the plain symbol kept the old layout. Only its gcnArchName is read.
struct PropertiesLayout {
  const char* symbol;
  std::size_t size;
  std::size_t architecture_offset;
};
constexpr PropertiesLayout kProperties5{"hipGetDeviceProperties", 792, 396};
constexpr PropertiesLayout kProperties6{"hipGetDevicePropertiesR0600", 1472, 1160};

}  // namespace reprise::driver::hip
