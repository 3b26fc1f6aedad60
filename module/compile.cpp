#include "module/compile.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <set>
#include <sstream>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "driver/driver.hpp"
#include "module/bytes.hpp"
#include "module/constants.hpp"
#include "module/disk_cache.hpp"
#include "module/includes.hpp"

namespace reprise {
namespace {

struct Toolchain {
  const driver::Compiler& compiler;
  std::string architecture;
};

Toolchain toolchain_for(std::string_view target) {
  if (target == "cpu") return {driver::cpu::compiler(), "cpu"};
  if (target.starts_with("cpu:")) return {driver::cpu::compiler(), std::string{target.substr(4)}};
  if (target.starts_with("gfx")) return {driver::hip::compiler(), std::string{target}};
  if (target.starts_with("sm_")) return {driver::cuda::compiler(target), std::string{target}};
  fail(ErrorCode::invalid_argument, "unknown architecture '{}'; name one like gfx942, sm_90, cpu or cpu:gfx942",
       target);
}

// The compilers paste these into the source.
void check_instance(const std::string& instance) {
  if (instance.find_first_not_of(' ') == std::string::npos ||
      instance.find_first_of(std::string_view{"\r\n;#\"\\\0", 7}) != std::string::npos) {
    fail(ErrorCode::invalid_argument, "the instance '{}' is not a kernel's name, like reduce<float, 256>", instance);
  }
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  return pointers;
}

SourceFiles with_constants_tagged(SourceFiles files) {
  files.main = tag_constants(files.main);
  for (std::string& header : files.headers) header = tag_constants(header);
  return files;
}

/// The first name in a compiler's log that belongs to textures or surfaces, or nothing.
std::string_view texture_name_in(std::string_view log) {
  constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  for (std::size_t at = 0, end = 0; at < log.size(); at = end) {
    // Not the tokenizer's words, which would take in the curly quotes round a name.
    end = std::min(log.find_first_not_of(kNameCharacters, at), log.size());
    if (end == at) ++end;
    const std::string_view word = log.substr(at, end - at);
    if (word == "texture" && log.substr(end).starts_with('<')) return word;
    for (const char* start : {"hipTextureObject", "hipSurfaceObject", "cudaTextureObject", "cudaSurfaceObject", "tex1D",
                              "tex2D", "tex3D", "texCubemap", "surf1D", "surf2D", "surf3D", "surfCubemap"}) {
      if (word.starts_with(start)) return word;
    }
  }
  return {};
}

/// A hipRTC or NVRTC program handle.
class Program {
 public:
  Program(const driver::RtcTable& rtc, const SourceFiles& files) : rtc_{rtc} {
    check(rtc_.hiprtcCreateProgram(&handle_, files.main.c_str(), "kernel.hip", static_cast<int>(files.headers.size()),
                                   pointers_to(files.headers).data(), pointers_to(files.header_names).data()),
          "hiprtcCreateProgram");
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { rtc_.hiprtcDestroyProgram(&handle_); }

  /// Returns false if the source has an error.
  bool compile(const std::vector<std::string>& options, const std::set<std::string>& instances) {
    for (const std::string& instance : instances) {
      check(rtc_.hiprtcAddNameExpression(handle_, instance.c_str()), "hiprtcAddNameExpression");
    }
    std::vector<const char*> words = pointers_to(options);
    const driver::hiprtcResult result =
        rtc_.hiprtcCompileProgram(handle_, static_cast<int>(words.size()), words.data());
    if (result != driver::HIPRTC_ERROR_COMPILATION) check(result, "hiprtcCompileProgram");
    return result == driver::HIPRTC_SUCCESS;
  }

  std::string log() const {
    std::size_t size = 0;
    if (handle_ == nullptr || rtc_.hiprtcGetProgramLogSize(handle_, &size) != driver::HIPRTC_SUCCESS) return {};
    // NVRTC ends the log with a zero, and hipRTC does not.
    std::string text(size + 1, '\0');
    if (size > 0) rtc_.hiprtcGetProgramLog(handle_, text.data());
    text.resize(text.find_last_not_of(std::string_view{"\n\0", 2}) + 1);
    return text;
  }

  std::vector<std::byte> code() const {
    std::size_t size = 0;
    check(rtc_.hiprtcGetCodeSize(handle_, &size), "hiprtcGetCodeSize");
    std::vector<std::byte> bytes(size);
    check(rtc_.hiprtcGetCode(handle_, reinterpret_cast<char*>(bytes.data())), "hiprtcGetCode");
    return bytes;
  }

  /// One line for each template instance. hipRTC 5 finds only names that are spelt as it demangles them, and the other
  /// lines stay empty.
  std::string symbols(const std::set<std::string>& instances) const {
    std::string lines;
    for (const std::string& instance : instances) {
      const char* symbol = nullptr;
      const driver::hiprtcResult result = rtc_.hiprtcGetLoweredName(handle_, instance.c_str(), &symbol);
      if (result != driver::HIPRTC_ERROR_NAME_EXPRESSION_NOT_VALID) check(result, "hiprtcGetLoweredName");
      if (result == driver::HIPRTC_SUCCESS) lines += symbol;
      lines += '\n';
    }
    return lines;
  }

 private:
  void check(driver::hiprtcResult result, const char* call) const {
    if (result == driver::HIPRTC_SUCCESS) return;
    throw Error{ErrorCode::driver, fmt::format("{} failed with code {}: {}", call, static_cast<int>(result), log()),
                call};
  }

  const driver::RtcTable& rtc_;
  driver::hiprtcProgram handle_ = nullptr;
};

/// One source, with all that decides its code.
class Job {
 public:
  Job(const driver::Compiler& compiler, std::string_view target, SourceFiles files, const CompileOptions& options)
      : compiler_{compiler},
        target_{target},
        options_{options},
        flags_{compiler.options_for(toolchain_for(target).architecture)},
        files_{std::move(files)},
        instances_{options.instances.begin(), options.instances.end()} {
    if (!options.fp_contract) flags_.push_back(compiler.no_fp_contract);
    std::ranges::for_each(instances_, check_instance);
    key_ = Hasher{}
               .add(compiler.identity)
               .add(flags_)
               .add(files_.main)
               .add(files_.headers)
               .add(options.instances)
               .digest();
  }

  std::optional<Compiled> find() {
    auto code = disk_cache::find(key_, options_.cache_dir);
    if (!code) return std::nullopt;
    if (instances_.empty()) return assemble(std::move(*code), {});
    const auto symbols = disk_cache::find(symbols_key(), options_.cache_dir);
    return symbols ? std::optional{assemble(std::move(*code), text_of(*symbols))} : std::nullopt;
  }

  /// Nothing if the source has an error.
  std::optional<Compiled> compile() {
    log::debug("compiling {} for {}", options_.name, target_);
    static std::mutex one_at_a_time;
    const auto lock = compiler_.is_reentrant ? std::unique_lock<std::mutex>{} : std::unique_lock{one_at_a_time};
    Program program{compiler_.rtc, target_.starts_with("sm_") ? with_constants_tagged(files_) : files_};
    if (!program.compile(flags_, instances_)) {
      log_ = program.log();
      return std::nullopt;
    }
    std::vector<std::byte> code = program.code();
    const std::string symbols = program.symbols(instances_);
    if (files_.is_complete) {
      disk_cache::store(key_, code, options_.cache_dir);
      if (!instances_.empty()) disk_cache::store(symbols_key(), std::as_bytes(std::span{symbols}), options_.cache_dir);
    }
    return assemble(std::move(code), symbols);
  }

  /// Whether some name is declared twice, in any of the three compilers' words.
  bool has_clash() const {
    const auto phrases = {"redefinition",    "redeclar",    "conflicting decl",
                          "already been de", "ambiguating", "previous declaration"};
    return std::ranges::any_of(phrases, [&](const char* phrase) { return log_.find(phrase) != std::string::npos; });
  }

  [[noreturn]] void report() const {
    const std::string_view texture = texture_name_in(log_);
    const std::string cause =
        texture.empty()
            ? ""
            : fmt::format(" it uses {}, and textures and surfaces are not supported; pass a pointer", texture);
    fail(ErrorCode::compilation, "{} does not compile for {}:{}\n{}", options_.name, target_, cause, log_);
  }

 private:
  Digest symbols_key() const { return Hasher{}.add(key_).add("symbols").digest(); }

  Compiled assemble(std::vector<std::byte> code, std::string_view symbols) {
    Compiled compiled{.code = std::move(code), .source = std::move(files_)};
    std::istringstream lines{std::string{symbols}};
    for (const std::string& instance : instances_) {
      if (std::string symbol; std::getline(lines, symbol) && !symbol.empty()) compiled.symbols[instance] = symbol;
    }
    return compiled;
  }

  const driver::Compiler& compiler_;
  std::string_view target_;
  const CompileOptions& options_;
  std::vector<std::string> flags_;
  SourceFiles files_;
  std::set<std::string> instances_;
  Digest key_;
  std::string log_;
};

}  // namespace

void require_compiler(std::string_view target) {
  const auto [compiler, architecture] = toolchain_for(target);
  compiler.options_for(architecture);
}

Compiled compile_source(std::string_view target, std::string_view source, const CompileOptions& options) {
  return compile_source(toolchain_for(target).compiler, target, source, options);
}

Compiled compile_source(const driver::Compiler& compiler, std::string_view target, std::string_view source,
                        const CompileOptions& options) {
  const std::string preamble = compiler.preamble + compiler.corrections;
  Job plain{compiler, target, gather_includes(source, options, BuiltIns::as_included, preamble), options};
  if (auto found = plain.find()) return std::move(*found);
  // hipRTC has its headers built in, and source counts on that. They slow the other compilers down, and may clash with
  // a program's own names, so they are added only where they are missed.
  Job with_all{compiler, target, gather_includes(source, options, BuiltIns::all, preamble), options};
  if (auto found = with_all.find()) return std::move(*found);
  if (auto compiled = plain.compile()) return std::move(*compiled);
  if (auto compiled = with_all.compile()) return std::move(*compiled);
  (with_all.has_clash() && !plain.has_clash() ? plain : with_all).report();
}

std::vector<std::byte> compile_files(std::string_view target, const SourceFiles& files, const CompileOptions& options) {
  Job job{toolchain_for(target).compiler, target, files, options};
  if (auto found = job.find()) return std::move(found->code);
  if (auto compiled = job.compile()) return std::move(compiled->code);
  job.report();
}

}  // namespace reprise
