#include "samples/repros/runner.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>
#include <sstream>
#include <system_error>
#include <thread>

#include "device/device_state.hpp"
#include "graph/repro/comparison.hpp"
#include "module/compile.hpp"
#include "reprise/error.hpp"
#include "samples/repros/support.hpp"

namespace repro {
namespace {

using reprise::Provider;
using Clock = std::chrono::steady_clock;

constexpr int kCouldNotRun = 2;
constexpr off_t kMostOutput = 64 << 10;

/// The device of a repro's process.
reprise::DeviceInfo info;

const Compiler& compiler() {
  if (info.provider == Provider::hip) return hip::compiler();
  return info.provider == Provider::cuda ? cuda::compiler(info.architecture) : cpu::compiler();
}

reprise::Device open_device(const Settings& settings) {
  auto device = settings.device.empty() ? reprise::Device::best() : reprise::Device::open(settings.device);
  const reprise::detail::DeviceState& state = reprise::detail::state_of(device);
  state.activate();
  info = state.info;
  Table table = state.hip;
  RtcTable rtc = compiler().rtc;
  if (settings.wrap) settings.wrap(table, rtc);
  use_table(table);
#define BIND_RTC(need, result, name, ...) name = rtc.name;
  REPRISE_HIPRTC_ENTRIES(BIND_RTC)
  return device;
}

[[noreturn]] void be_the_child(int output, const std::function<void()>& work) {
  // Use a new process group, so that a timeout also kills any compilers that the repro has started.
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(output, STDOUT_FILENO);
  ::dup2(output, STDERR_FILENO);
  try {
    work();
  } catch (const std::exception& error) {
    conclude(kCouldNotRun, error.what());
  }
  pass();
}

struct Ended {
  /// As waitpid gives it; nothing if the time ran out.
  std::optional<int> status;
  std::string output;
};

Ended in_a_process(const Settings& settings, const std::function<void()>& work) {
  std::fflush(nullptr);
  const int output = ::memfd_create("repro-output", MFD_CLOEXEC);
  const pid_t child = output < 0 ? -1 : ::fork();
  if (child < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
  if (child == 0) be_the_child(output, work);
  ::setpgid(child, child);

  Ended ended;
  for (const auto start = Clock::now(); !ended.status && Clock::now() - start < settings.time_limit;) {
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
    if (int status = 0; ::waitpid(child, &status, WNOHANG) == child) ended.status = status;
  }
  if (!ended.status) {
    ::kill(-child, SIGKILL);
    ::waitpid(child, nullptr, 0);
  }
  const off_t size = ::lseek(output, 0, SEEK_END);
  ended.output.resize(std::min(size, kMostOutput));
  const ssize_t read = ::pread(output, ended.output.data(), ended.output.size(), size - std::ssize(ended.output));
  ended.output.resize(std::max<ssize_t>(read, 0));
  ::close(output);
  return ended;
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

std::string last_line(const std::string& text) {
  const std::vector<std::string> lines = lines_of(text);
  return lines.empty() ? "" : lines.back();
}

/// A flag, at first false, that this process shares with those that it starts.
std::shared_ptr<bool> shared_flag() {
  void* page = ::mmap(nullptr, sizeof(bool), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "cannot map a page"};
  return {static_cast<bool*>(page), [](bool* flag) { ::munmap(flag, sizeof(bool)); }};
}

Result judge(const Ended& ended, const Settings& settings) {
  const auto result = [&](Status status, std::string message) {
    return Result{.status = status, .message = std::move(message), .output = ended.output};
  };
  if (!ended.status) return result(Status::hang, fmt::format("no result after {:g} s", settings.time_limit.count()));
  if (WIFSIGNALED(*ended.status)) return result(Status::crash, ::strsignal(WTERMSIG(*ended.status)));
  const std::string last = last_line(ended.output);
  switch (WEXITSTATUS(*ended.status)) {
    case 0: return result(Status::pass, "");
    case 1: return result(Status::fail, last);
    case kCouldNotRun: return result(Status::error, last);
    case 77: return result(Status::not_applicable, last);
    default: return result(Status::crash, fmt::format("exit status {}", WEXITSTATUS(*ended.status)));
  }
}

}  // namespace

bool is_amd_runtime() { return info.provider == Provider::hip; }

std::string architecture() { return info.architecture; }

hiprtcProgram compile(const char* source, const std::vector<std::string>& name_expressions) {
  const std::vector<std::string> options = compiler().options_for(info.architecture);
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), &std::string::c_str);
  hiprtcProgram program = nullptr;
  CHECK(hiprtcCreateProgram(&program, (compiler().preamble + source).c_str(), "repro.hip", 0, nullptr, nullptr));
  for (const std::string& expression : name_expressions) CHECK(hiprtcAddNameExpression(program, expression.c_str()));
  CHECK(hiprtcCompileProgram(program, static_cast<int>(words.size()), words.data()));
  return program;
}

const std::string& code_for(const char* source) {
  const auto code =
      reprise::compile_code_object(info.provider == Provider::cpu ? info.spec : info.architecture, source);
  return *new std::string{reinterpret_cast<const char*>(code.data()), code.size()};
}

Platform describe(const Settings& settings) {
  const Result result = judge(in_a_process(settings,
                                           [&] {
                                             open_device(settings);
                                             conclude(0, fmt::format("{}\n{}\n{}\n{}", info.spec, info.name,
                                                                     info.architecture, info.driver_version));
                                           }),
                              settings);
  const std::vector<std::string> lines = lines_of(result.output);
  if (result.status != Status::pass || lines.size() < 4) {
    const char* prefix = result.status == Status::error ? "" : "the device does not open: ";
    throw reprise::Error{reprise::ErrorCode::no_device, prefix + result.message};
  }
  return {lines.end()[-4], lines.end()[-3], lines.end()[-2], lines.end()[-1]};
}

Result run_isolated(const Repro& repro, const Settings& settings) {
  const auto work = [&] {
    open_device(settings);
    repro.reproduce();
  };
  const auto start = Clock::now();
  Result result;
  for (int process = 0; process < repro.processes(); ++process) {
    result = judge(in_a_process(settings, work), settings);
    if (result.status != Status::pass) break;
  }
  result.repro = &repro;
  result.seconds = std::chrono::duration<double>{Clock::now() - start}.count();
  return result;
}

Result run_isolated(const exported::Case& graph, const Settings& settings) {
  const std::shared_ptr<bool> has_launched = shared_flag();
  const auto work = [&] {
    // Never destroyed: a runtime that has failed may hang while it cleans up.
    auto& replayer = *new exported::Replayer{graph, reprise::target_of(open_device(settings))};
    exported::Comparison comparison{replayer};
    *has_launched = true;
    const exported::Verdict verdict = comparison.judge();
    conclude(verdict.status, verdict.message);
  };
  const auto start = Clock::now();
  Result result = judge(in_a_process(settings, work), settings);
  result.seconds = std::chrono::duration<double>{Clock::now() - start}.count();
  if (result.status == Status::pass) result.message = last_line(result.output);
  if (is_fault(result.status) && !*has_launched) {
    result.status = Status::error;
    result.message = "the plain launches failed: " + result.message;
  }
  return result;
}

bool is_fault(Status status) { return status == Status::fail || status == Status::crash || status == Status::hang; }

}  // namespace repro
