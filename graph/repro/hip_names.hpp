#pragma once

#include "driver/table.hpp"

// A provider's table under the names that AMD's headers declare, so that code reads the same here and in a stand-alone
// program. amd_hip.hip is this file's counterpart there.
namespace repro {

using namespace reprise::driver;

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define REPRO_DECLARE_ENTRY(need, result, name, ...) inline result (*name)(__VA_ARGS__) = nullptr;
REPRISE_HIP_ENTRIES(REPRO_DECLARE_ENTRY)

constexpr unsigned hipStreamNonBlocking = kStreamNonBlocking;
constexpr unsigned hipEventDisableTiming = kEventDisableTiming;
constexpr unsigned hipHostMallocMapped = kHostMallocMapped;

/// Makes the names stand for this table's entries, in the whole process.
inline void use_table(const Table& table) {
#define REPRO_BIND_ENTRY(need, result, name, ...) name = table.name;
  REPRISE_HIP_ENTRIES(REPRO_BIND_ENTRY)
}

}  // namespace repro
