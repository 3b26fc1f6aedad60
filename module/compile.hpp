#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "module/includes.hpp"
#include "reprise/module.hpp"

namespace reprise {

namespace driver {
struct Compiler;
}

struct Compiled {
  std::vector<std::byte> code;
  /// The symbol of each of CompileOptions::instances.
  std::map<std::string, std::string> symbols;
  SourceFiles source;
};

/// Compiles HIP C++17 through the disk cache, with no device. Safe from many threads.
///
/// `target` is an AMD architecture ("gfx942", by hipRTC), an NVIDIA one ("sm_90", by NVRTC, to a cubin), or "cpu" or
/// "cpu:CHIP" (by the system's compiler, to a file that the cpu provider loads).
/// Throws no_device if that compiler is missing, invalid_argument if it does not know the architecture, and
/// compilation, with the log, if the source is at fault.
Compiled compile_source(std::string_view target, std::string_view source, const CompileOptions& options);
/// With `compiler` in place of the target's own.
Compiled compile_source(const driver::Compiler& compiler, std::string_view target, std::string_view source,
                        const CompileOptions& options);

/// Compiles files that an earlier call has gathered.
std::vector<std::byte> compile_files(std::string_view target, const SourceFiles& files, const CompileOptions& options);

/// The target whose code a device loads.
inline const std::string& target_of(const Device& device) {
  return device.info().provider == Provider::cpu ? device.info().spec : device.info().architecture;
}

/// Throws as that does, if nothing can be compiled for `target`.
void require_compiler(std::string_view target);

inline std::vector<std::byte> compile_code_object(std::string_view target, std::string_view source,
                                                  const CompileOptions& options = {}) {
  return compile_source(target, source, options).code;
}

}  // namespace reprise
