#pragma once

#include <cstddef>

#include "driver/library.hpp"
#include "driver/table.hpp"

namespace reprise::driver::hip {

/// libamdhip64, from REPRISE_HIP_PATH if that is set, else from the usual places.
Library runtime_library();
/// The library that holds hipRTC, found the same way.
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
