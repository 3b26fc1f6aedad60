#pragma once

#include <cstddef>
#include <string_view>

#include "driver/table.hpp"
#include "reprise/device.hpp"

// Reported faults of AMD's runtime, injected by wrapping any provider's table. A fault has the name of its repro
// (docs/repros.md). Crashes abort the process and the hang is for ever; a race is lost every time on `cpu`.
namespace reprise::test {

/// Throws invalid_argument for an unknown name.
void inject(std::string_view fault, driver::Table& table);
/// B25 is the only fault of the compiler.
void inject_b25(driver::RtcTable& table);

/// A second opening of `device`, with the fault in its table.
Device with_fault(const Device& device, std::string_view fault);

/// How often a fault has struck since the last injection: 0 shows that the caller kept clear of it.
std::size_t strikes();
/// The most device memory that B06, B07 or B19 has held at one time since the last injection.
std::size_t most_bytes_leaked();

/// B06 and B07 take this much for each update of a node. B07 finds memory full once an exec has had kUpdatesUntilFull.
constexpr std::size_t kBytesPerUpdate = 1024;
constexpr std::size_t kUpdatesUntilFull = 16384;

}  // namespace reprise::test
