#pragma once

#include <string>
#include <vector>

#include "graph/repro/hip_names.hpp"

// Adds the compiler to HIP's names, so that a repro reads the same here and in an export. stand_alone.hip is this
// file's counterpart there.
namespace repro {

REPRISE_HIPRTC_ENTRIES(REPRO_DECLARE_ENTRY)

bool is_amd_runtime();
std::string architecture();
/// Compiles for the device with the raw entries.
hiprtcProgram compile(const char* source, const std::vector<std::string>& name_expressions);
/// A code object for the device, from the disk cache if it is there. The bytes are never freed.
const std::string& code_for(const char* source);

}  // namespace repro
