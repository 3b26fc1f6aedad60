#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <map>

#include "core/error.hpp"
#include "core/file.hpp"
#include "driver/cpu/chips.hpp"
#include "driver/cpu/clang_dialect.hpp"
#include "driver/cpu/divergence.hpp"
#include "driver/cpu/module.hpp"
#include "driver/cpu/process.hpp"
#include "driver/cpu/rewrite.hpp"
#include "driver/cpu/work_folder.hpp"
#include "driver/driver.hpp"

namespace reprise::embedded {
extern const std::string_view cpu_prelude;
}

namespace reprise::driver::cpu {
namespace {

constexpr std::string_view kArchitectureOption = "--offload-arch=";

std::string host_compiler() {
  const char* chosen = std::getenv("REPRISE_CXX");
  return chosen != nullptr && *chosen != '\0' ? chosen : "c++";
}

// Hidden symbols keep one module's variables apart from another's, and let it unload. The rest gives a GPU's
// arithmetic (fused multiply-adds, no errno, no traps) and allows the casts that kernels use for wide loads, and the
// narrowing that HIP's vectors allow in braces.
const std::vector<std::string>& common_flags() {
  static const auto& flags = *new std::vector<std::string>{"-std=c++17",
                                                           "-march=native",
                                                           "-fPIC",
                                                           "-fvisibility=hidden",
                                                           "-fno-exceptions",
                                                           "-fno-rtti",
                                                           "-fno-threadsafe-statics",
                                                           "-fno-strict-aliasing",
                                                           "-ffp-contract=fast",
                                                           "-fno-math-errno",
                                                           "-fno-trapping-math",
                                                           "-w",
                                                           "-Wno-narrowing",
                                                           "-pipe"};
  return flags;
}

/// Kernels are built with the same sanitizers as the library.
std::vector<std::string> sanitizer_flags() {
#if defined(__SANITIZE_ADDRESS__)
  // -Og, and leaving out what AddressSanitizer covers, compiles three times as fast.
  return {"-Og",
          "-g1",
          "-fsanitize=address,undefined",
          "-fno-sanitize=null,object-size,pointer-overflow,integer-divide-by-zero",
          "-fno-sanitize-recover=all",
          "-lasan",
          "-lubsan"};
#elif defined(__SANITIZE_THREAD__)
  return {"-Og", "-g1", "-fsanitize=thread", "-ltsan"};
#else
  return {};
#endif
}

// A posed device spends most of its time switching fibers, so compile time matters more there than optimisation. Below
// -O2, GCC fuses multiply-adds only with -fexpensive-optimizations, which we need to round as a GPU does.
std::vector<std::string> build_flags(bool poses) {
  std::vector<std::string> flags = sanitizer_flags();
  flags.insert(flags.begin(), {poses ? "-O1" : "-O2", poses ? "-fno-tree-vectorize" : "-ftree-vectorize",
                               "-fexpensive-optimizations", "-shared", "-nostdlib", "-Wl,-z,defs"});
  // These two show which shared memory each kernel uses.
  flags.insert(flags.end(), {"-ffunction-sections", "-Wl,--emit-relocs"});
  flags.insert(flags.end(), {"-Wl,--wrap=abort", "-lm", "-lc", "-lgcc"});
  return flags;
}

/// Our own macros, and those that identify the chip. __HIP__ and __CUDA_ARCH__ are left out, because source takes them
/// to mean that the vendor's builtins exist.
std::vector<std::string> macro_flags(const Chip& chip) {
  const std::string_view name = chip.architecture;
  std::vector<std::string> flags{"-D__REPRISE_CPU__", fmt::format("-D__REPRISE_CPU_{}__", name),
                                 fmt::format("-D__REPRISE_CHIP__=\"{}\"", name),
                                 fmt::format("-D__REPRISE_WAVE__={}", chip.wave_size)};
  if (!name.starts_with("gfx")) return flags;
  flags.insert(
      flags.end(),
      {"-D__HIP_PLATFORM_AMD__", "-D__HIPCC__", "-D__HIPCC_RTC__", "-D__HIP_DEVICE_COMPILE__", "-D__AMDGCN__",
       "-D__AMDGPU__", fmt::format("-D__{}__", name), fmt::format("-D__GFX{}__", name.substr(3, name.size() - 5)),
       fmt::format("-D__amdgcn_processor__=\"{}\"", name), fmt::format("-D__AMDGCN_WAVEFRONT_SIZE={}", chip.wave_size),
       fmt::format("-D__AMDGCN_WAVEFRONT_SIZE__={}", chip.wave_size),
       fmt::format("-D__builtin_amdgcn_wavefrontsize()={}u", chip.wave_size)});
  return flags;
}

/// The prelude, which comes before the line marker of kernel.hip, defines the wave operations and is not tracked.
std::string to_cpp(std::string_view preprocessed) {
  const std::string text = rewrite(preprocessed);
  const std::size_t start = std::min(text.find("\n# 1 \"kernel.hip\""), text.size());
  return text.substr(0, start) + track_divergence(std::string_view{text}.substr(start));
}

std::string read_text(const std::string& path) {
  const SharedBytes file = map_file(path);
  return {reinterpret_cast<const char*>(file.bytes.data()), file.bytes.size()};
}

void write_text(const std::string& path, std::string_view text) { write_file(path, std::as_bytes(std::span{text})); }

struct Program {
  std::string source;
  std::map<std::string, std::string> headers;
  /// Each name expression, and after compiling its symbol.
  std::map<std::string, std::string> symbols;
  std::string log;
  std::string code;

  bool run(const std::vector<std::string>& arguments, std::string variable = {}) {
    std::vector<std::string> command{host_compiler()};
    command.insert(command.end(), common_flags().begin(), common_flags().end());
    command.insert(command.end(), arguments.begin(), arguments.end());
    const Finished finished = run_process(command, std::move(variable));
    log += finished.output;
    return finished.succeeded;
  }

  /// Instantiates and registers each named kernel, and leaves its address in a variable.
  std::string instances() const {
    std::string text;
    int index = 0;
    for (const auto& named : symbols) {
      text += fmt::format(
          "#line 1 \"<instance>\"\nconstexpr auto __reprise_address_{0} = {1};\n"
          "static ::__reprise::Registration<__reprise_address_{0}> __reprise_registration_{0};\n"
          "auto __reprise_instance_{0} = __reprise_address_{0};\n",
          index++, named.first);
    }
    return text;
  }

  bool fits(const Module& module, const Chip& chip) {
    const std::size_t logged = log.size();
    for (const auto& [symbol, function] : module.functions()) {
      if (function.limited_shared_bytes() <= static_cast<std::size_t>(chip.shared_bytes)) continue;
      log += fmt::format("error: the kernel '{}' has {} bytes of static shared memory, and {} allows {}\n", symbol,
                         function.static_shared_bytes, chip.architecture, chip.shared_bytes);
    }
    return log.size() == logged;
  }

  void find_symbols(const Module& module) {
    int index = 0;
    for (auto& named : symbols) {
      void (*address)() = nullptr;
      std::memcpy(&address, module.variables().at(fmt::format("__reprise_instance_{}", index++)).data(),
                  sizeof address);
      for (const auto& [symbol, function] : module.functions()) {
        if (function.kernel->address == address) named.second = symbol;
      }
    }
  }

  bool compile(const Chip& chip, const std::vector<std::string>& other_flags) {
    const WorkFolder folder;
    const std::string input = folder.file("source.cpp");
    const std::string expanded = folder.file("source.ii");
    const std::string output = folder.file("code.so");
    write_text(input, fmt::format("#line 1 \"<prelude>\"\n{}\n#line 1 \"kernel.hip\"\n{}\n{}", embedded::cpu_prelude,
                                  source, instances()));
    for (const auto& [name, text] : headers) write_text(folder.file(name), text);
    std::vector<std::string> preprocess = macro_flags(chip);
    preprocess.insert(preprocess.end(), {"-E", input, "-o", expanded});
    if (!run(preprocess)) return false;
    const std::string text = to_cpp(read_text(expanded));
    write_text(expanded, text);
    std::vector<std::string> arguments = build_flags(is_posed(chip));
    arguments.insert(arguments.begin(), {expanded, "-o", output});
    arguments.insert(arguments.end(), other_flags.begin(), other_flags.end());
    // Put the compiler's temporary files in our folder, so that they are removed with it.
    const auto build = [&] { return run(arguments, "TMPDIR=" + folder.file("")); };
    if (!build()) {
      const std::string translated = without_clang_dialect(text);
      if (translated == text) return false;
      write_text(expanded, translated);
      // An undeclared name is better explained as that.
      std::string first_log = log;
      const bool is_built = build();
      log = std::move(first_log);
      if (!is_built) return false;
    }
    code = read_text(output);
    if (symbols.empty() && !is_posed(chip)) return true;
    const Module module{std::as_bytes(std::span{code}), chip};
    find_symbols(module);
    return fits(module, chip);
  }
};

Program& program_of(hiprtcProgram handle) { return *reinterpret_cast<Program*>(handle); }

hiprtcResult create_program(hiprtcProgram* handle, const char* source, const char* /*name*/, int header_count,
                            const char** headers, const char** header_names) {
  Program program{.source = source};
  for (int index = 0; index < header_count; ++index) {
    // The headers become files beside the source.
    if (std::strchr(header_names[index], '/') != nullptr) return HIPRTC_ERROR_INTERNAL_ERROR;
    program.headers[header_names[index]] = headers[index];
  }
  *handle = reinterpret_cast<hiprtcProgram>(new Program{std::move(program)});
  return HIPRTC_SUCCESS;
}

hiprtcResult destroy_program(hiprtcProgram* handle) {
  delete &program_of(*handle);
  return HIPRTC_SUCCESS;
}

hiprtcResult add_name(hiprtcProgram handle, const char* expression) {
  program_of(handle).symbols.try_emplace(expression);
  return HIPRTC_SUCCESS;
}

hiprtcResult get_symbol(hiprtcProgram handle, const char* expression, const char** symbol) {
  const auto& symbols = program_of(handle).symbols;
  const auto found = symbols.find(expression);
  if (found == symbols.end() || found->second.empty()) return HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID;
  *symbol = found->second.c_str();
  return HIPRTC_SUCCESS;
}

hiprtcResult compile_program(hiprtcProgram handle, int count, const char** options) {
  Program& program = program_of(handle);
  const Chip* chip = nullptr;
  std::vector<std::string> other_flags;
  for (const std::string_view option : std::span{options, options + count}) {
    if (option.starts_with(kArchitectureOption)) chip = find_chip(option.substr(kArchitectureOption.size()));
    if (option.starts_with("-ffp-contract=")) other_flags.emplace_back(option);
  }
  try {
    if (chip == nullptr) fail(ErrorCode::invalid_argument, "no known architecture among the options");
    return program.compile(*chip, other_flags) ? HIPRTC_SUCCESS : HIPRTC_ERROR_COMPILATION;
  } catch (const std::exception& error) {
    program.log += error.what();
    return HIPRTC_ERROR_INTERNAL_ERROR;
  }
}

template <std::string Program::*kField>
hiprtcResult get_size(hiprtcProgram handle, std::size_t* size) {
  *size = (program_of(handle).*kField).size();
  return HIPRTC_SUCCESS;
}

template <std::string Program::*kField>
hiprtcResult get_bytes(hiprtcProgram handle, char* bytes) {
  std::ranges::copy(program_of(handle).*kField, bytes);
  return HIPRTC_SUCCESS;
}

std::vector<std::string> options_for(const std::string& architecture) {
  if (find_chip(architecture) == nullptr) {
    std::vector<std::string_view> posed;
    for (const Chip& chip : std::span{kChips}.subspan(1)) posed.push_back(chip.architecture);
    fail(ErrorCode::invalid_argument, "the cpu provider cannot pose as '{}', only as {}", architecture,
         fmt::join(posed, ", "));
  }
  return {std::string{kArchitectureOption} + architecture};
}

/// The predefined macros hold the compiler's version, and what -march=native means on this machine.
std::string identity() try {
  Program probe;
  if (!probe.run({"-E", "-dM", "-x", "c++", "/dev/null"})) fail(ErrorCode::no_device, "{}", probe.log);
  // Include a rewritten sample in the cache key, so that changing the rewriter invalidates the cached code.
  std::string sample = track_divergence(rewrite(
      "__global__ __launch_bounds__(1) void k() { __shared__ int a; extern __shared__ int b[]; while (__any(a)) {} }"));
  for (const Chip& chip : kChips) sample += fmt::format("{}", fmt::join(macro_flags(chip), " "));
  return fmt::format("{}\n{}\n{}\n{}\n{}\n{}", probe.log, fmt::join(common_flags(), " "),
                     fmt::join(build_flags(false), " "), fmt::join(build_flags(true), " "), sample,
                     embedded::cpu_prelude);
} catch (const Error& error) {
  fail(error.code(), "the cpu provider needs a C++ compiler (install g++, or name one in REPRISE_CXX): {}",
       error.what());
}

RtcTable make_table() {
  RtcTable table;
  table.hiprtcCreateProgram = create_program;
  table.hiprtcDestroyProgram = destroy_program;
  table.hiprtcAddNameExpression = add_name;
  table.hiprtcCompileProgram = compile_program;
  table.hiprtcGetLoweredName = get_symbol;
  table.hiprtcGetProgramLogSize = get_size<&Program::log>;
  table.hiprtcGetProgramLog = get_bytes<&Program::log>;
  table.hiprtcGetCodeSize = get_size<&Program::code>;
  table.hiprtcGetCode = get_bytes<&Program::code>;
  return table;
}

}  // namespace

const Compiler& compiler() {
  static const Compiler& loaded =
      *new Compiler{.rtc = make_table(), .identity = identity(), .options_for = options_for};
  return loaded;
}

}  // namespace reprise::driver::cpu
