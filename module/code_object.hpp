#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "driver/driver.hpp"
#include "module/signature.hpp"

// Reads the code for one target: an AMD code object, a cubin, PTX, or the cpu provider's. Each call throws
// invalid_argument for a file that is cut short or damaged, which a driver would read past the end of.
namespace reprise {

/// Each kernel's parameters, by its symbol.
using KernelTable = std::map<std::string, driver::ParameterSizes>;

/// "gfx90a:xnack+", "sm_90", or "compute_80" for PTX; empty where the code does not say. Throws for anything that is
/// not linked device code.
std::string target_of(std::span<const std::byte> image);

/// The cpu provider's code objects identify their kernels only once loaded, so for those this lists every function.
KernelTable kernels_of(std::span<const std::byte> image);

/// What the code says of the parameters' types, apart from its symbols: PTX tells floats from integers, and an AMD code
/// object marks the pointers.
TypeTable types_in_code(std::span<const std::byte> image);

/// Whether the code has variables that a kernel or the host can change. Also true if that cannot be determined.
bool has_mutable_globals(std::span<const std::byte> image);
/// The symbols of those variables, as far as the code names them.
std::vector<std::string> variables_of(std::span<const std::byte> image);

}  // namespace reprise
