#include "module/compile.hpp"

#include <algorithm>
#include <cctype>
#include <mutex>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "core/log.hpp"
#include "driver/driver.hpp"
#include "module/disk_cache.hpp"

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
  if (target.starts_with("sm_")) return {driver::cuda::compiler(), std::string{target}};
  fail(ErrorCode::invalid_argument, "unknown architecture '{}'; name one like gfx942, sm_90, cpu or cpu:gfx942",
       target);
}

std::string define_line(std::string_view define) {
  const std::size_t equals = std::min(define.find('='), define.size());
  const std::string_view name = define.substr(0, equals);
  const std::string_view value = equals < define.size() ? define.substr(equals + 1) : "1";
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, is_word) ||
      value.find_first_of(std::string_view{"\r\n\0", 3}) != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "the define '{}' is not NAME or NAME=VALUE on one line", define);
  }
  // The blank line ends the macro even if its value ends in a backslash.
  return fmt::format("#define {} {}\n\n", name, value);
}

/// The name and the defines go into the text, where all three compilers read them alike.
std::string whole_text(const driver::Compiler& compiler, std::string_view source, const CompileOptions& options) {
  if (source.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "'{}' holds a zero byte; kernel source must be UTF-8 text", options.name);
  }
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  std::string text = compiler.preamble;
  for (const std::string& define : options.defines) text += define_line(define);
  text += "#line 1 \"";
  for (const char c : options.name) {
    if (c == '"' || c == '\\') text += '\\';
    text += std::iscntrl(static_cast<unsigned char>(c)) != 0 ? ' ' : c;
  }
  return text.append("\"\n").append(source).append("\n");
}

/// One program of a run-time compiler.
class Program {
 public:
  Program(const driver::RtcTable& rtc, const std::string& text) : rtc_{rtc} {
    check(rtc_.hiprtcCreateProgram(&handle_, text.c_str(), "kernel.hip", 0, nullptr, nullptr), "hiprtcCreateProgram");
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() { rtc_.hiprtcDestroyProgram(&handle_); }

  /// False if the source is at fault.
  bool compile(const std::vector<std::string>& options) {
    std::vector<const char*> words(options.size());
    std::ranges::transform(options, words.begin(), &std::string::c_str);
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

 private:
  void check(driver::hiprtcResult result, const char* call) const {
    if (result == driver::HIPRTC_SUCCESS) return;
    throw Error{ErrorCode::driver, fmt::format("{} failed with code {}: {}", call, static_cast<int>(result), log()),
                call};
  }

  const driver::RtcTable& rtc_;
  driver::hiprtcProgram handle_ = nullptr;
};

}  // namespace

std::vector<std::byte> compile_code_object(std::string_view target, std::string_view source,
                                           const CompileOptions& options) {
  const auto [compiler, architecture] = toolchain_for(target);
  const std::vector<std::string> flags = compiler.options_for(architecture);
  const std::string text = whole_text(compiler, source, options);
  const Digest key = Hasher{}.add(compiler.identity).add(flags).add(text).digest();
  if (auto cached = disk_cache::find(key)) return std::move(*cached);

  log::debug("compiling {} for {}", options.name, target);
  static std::mutex one_at_a_time;
  const auto lock = compiler.is_reentrant ? std::unique_lock<std::mutex>{} : std::unique_lock{one_at_a_time};
  Program program{compiler.rtc, text};
  if (!program.compile(flags)) {
    fail(ErrorCode::compilation, "{} does not compile for {}:\n{}", options.name, target, program.log());
  }
  std::vector<std::byte> code = program.code();
  disk_cache::store(key, code);
  return code;
}

}  // namespace reprise
