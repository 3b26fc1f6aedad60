#pragma once

#include <string>
#include <vector>

#include "driver/table.hpp"

// A provider's table under the names that AMD's headers declare, so that a repro reads the same here and in an export.
// stand_alone.hip is this file's counterpart there.
namespace repro {

using namespace reprise::driver;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define REPRO_DECLARE_ENTRY(need, result, name, ...) inline result (*name)(__VA_ARGS__) = nullptr;
REPRISE_HIP_ENTRIES(REPRO_DECLARE_ENTRY)
REPRISE_HIPRTC_ENTRIES(REPRO_DECLARE_ENTRY)

constexpr unsigned hipStreamNonBlocking = kStreamNonBlocking;
constexpr unsigned hipEventDisableTiming = kEventDisableTiming;
constexpr unsigned hipHostMallocMapped = kHostMallocMapped;

bool is_amd_runtime();
std::string architecture();
/// Compiles for the device with the raw entries.
hiprtcProgram compile(const char* source, const std::vector<std::string>& name_expressions);
/// A code object for the device, from the disk cache if it is there. The bytes are never freed.
const std::string& code_for(const char* source);

}  // namespace repro
