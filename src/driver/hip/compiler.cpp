#include <fmt/format.h>

#include <algorithm>
#include <csignal>

#include "core/error.hpp"
#include "driver/driver.hpp"
#include "driver/hip/libraries.hpp"
#include "driver/installations.hpp"

namespace reprise::driver::hip {
namespace {

const Library& rtc_library() {
  static const Library& library = *new Library{compiler_library()};
  return library;
}

/// The code object manager, which holds the compiler proper. hipRTC either links it or loads it on first use.
const Library& comgr_library() {
  static const Library& library = *new Library{[] {
    void (*linked)() = nullptr;
    rtc_library().resolve(linked, "amd_comgr_get_isa_count", Need::optional);
    if (linked != nullptr) return rtc_library();
    const std::string beside = rtc_library().path().substr(0, rtc_library().path().rfind('/'));
    return Library{{"libamd_comgr.so.3", "libamd_comgr.so.2", "libamd_comgr.so"},
                   {entries_of(beside, "libamd_comgr.so").empty() ? "" : beside}};
  }()};
  return library;
}

std::vector<std::string> known_processors() {
  int (*get_count)(std::size_t*) = nullptr;
  int (*get_name)(std::size_t, const char**) = nullptr;
  comgr_library().resolve(get_count, "amd_comgr_get_isa_count", Need::required);
  comgr_library().resolve(get_name, "amd_comgr_get_isa_name", Need::required);
  std::size_t count = 0;
  get_count(&count);
  std::vector<std::string> processors;
  for (std::size_t index = 0; index < count; ++index) {
    const char* name = nullptr;
    if (get_name(index, &name) != 0) continue;
    const std::string_view isa = name;  // "amdgcn-amd-amdhsa--gfx942"
    processors.emplace_back(isa.substr(isa.find("--") + 2));
  }
  return processors;
}

std::vector<std::string> options_for(const std::string& architecture) {
  // hipRTC kills the process when it is given a processor that it does not know, or a feature that the processor
  // lacks. Features are left out, since such code runs under either setting.
  const std::string processor = architecture.substr(0, architecture.find(':'));
  static const auto& known = *new std::vector<std::string>{known_processors()};
  if (std::ranges::find(known, processor) == known.end()) {
    fail(ErrorCode::invalid_argument, "hipRTC in {} does not know '{}'; it knows {}", rtc_library().path(),
         architecture, fmt::join(known, ", "));
  }
  std::vector<std::string> options{"--offload-arch=" + processor, "-std=c++17", "-O3"};
  // Generic targets exist from this version on, and ROCm 6 defaults to an older one.
  if (processor.ends_with("-generic")) options.emplace_back("-mcode-object-version=6");
  return options;
}

/// LLVM replaces the thread's signal stack and never restores it. The stack's owner, such as AddressSanitizer, expects
/// to get it back.
hiprtcResult compile_keeping_signal_stack(hiprtcProgram program, int count, const char** options) {
  decltype(RtcTable::hiprtcCompileProgram) compile = nullptr;
  rtc_library().resolve(compile, "hiprtcCompileProgram", Need::required);
  stack_t own{};
  sigaltstack(nullptr, &own);
  const hiprtcResult result = compile(program, count, options);
  sigaltstack(&own, nullptr);
  return result;
}

Compiler load_compiler() {
  const Library& library = rtc_library();
  RtcTable table;
  REPRISE_HIPRTC_ENTRIES(REPRISE_RESOLVE_ENTRY)
  table.hiprtcCompileProgram = compile_keeping_signal_stack;
  // hiprtcVersion returns 9.0 in every release, so the library files identify the version instead.
  std::string identity = library.identity() + '\n' + comgr_library().identity();
  for (const char* name : {"HIPRTC_COMPILE_OPTIONS_APPEND", "HIPRTC_LINK_OPTIONS_APPEND"})
    identity += '\n' + variable(name);
  // ROCm 5.2 crashes when threads compile at once. Later releases take a lock of their own, so nothing is lost.
  return {.rtc = table,
          .identity = identity,
          .corrections = "#include <reprise/hip_corrections.h>",
          .options_for = options_for,
          .is_reentrant = false};
}

}  // namespace

const Compiler& compiler() {
  static const Compiler& loaded = *new Compiler{load_compiler()};
  return loaded;
}

}  // namespace reprise::driver::hip
