#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/error.hpp"
#include "driver/cuda/api.hpp"
#include "driver/driver.hpp"
#include "driver/installations.hpp"
#include "driver/library.hpp"

namespace reprise::embedded {
extern const std::string_view cuda_preamble;
}

namespace reprise::driver::cuda {
namespace {

constexpr int kNewestMajor = 13;
constexpr int kOldestMajor = 12;

/// One installed copy of NVRTC.
struct Release {
  int minor = 0;
  std::vector<std::string> architectures;
  Compiler compiler;
};

Paths nvrtc_folders() {
  const std::string home = variable("CUDA_HOME");
  Paths folders{"", (home.empty() ? "/usr/local/cuda" : home) + "/lib64"};
  for (const Paths& packages : {packages_in_use(), packages_of_environment()})
    add_wheels(folders, packages, {"nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"});
  return folders;
}

std::string nvrtc_name(int major) { return fmt::format("libnvrtc.so.{}", major); }

std::vector<std::string> nvrtc_options(const std::string& architecture) {
  // wgmma needs the "a" suffix. It costs no portability, because no later chip runs sm_90 machine code anyway.
  const std::string suffix = architecture == "sm_90" ? "a" : "";
  // HIP lets device code call a constexpr function that is not marked __device__.
  return {"--gpu-architecture=" + architecture + suffix, "--std=c++17", "--device-as-default-execution-space"};
}

RtcTable as_hiprtc(const Nvrtc& api) {
  RtcTable table;
  table.hiprtcCreateProgram = api.nvrtcCreateProgram;
  table.hiprtcDestroyProgram = api.nvrtcDestroyProgram;
  table.hiprtcAddNameExpression = api.nvrtcAddNameExpression;
  table.hiprtcCompileProgram = api.nvrtcCompileProgram;
  table.hiprtcGetLoweredName = api.nvrtcGetLoweredName;
  table.hiprtcGetProgramLogSize = api.nvrtcGetProgramLogSize;
  table.hiprtcGetProgramLog = api.nvrtcGetProgramLog;
  table.hiprtcGetCodeSize = api.nvrtcGetCUBINSize;
  table.hiprtcGetCode = api.nvrtcGetCUBIN;
  return table;
}

Release release_in(const Library& library) {
  Nvrtc table;
  REPRISE_NVRTC_ENTRIES(REPRISE_RESOLVE_ENTRY)
  Release release;
  int major = 0;
  table.nvrtcVersion(&major, &release.minor);
  // NVRTC opens this by its bare name, which finds a wheel's copy only if it is loaded already or has a run path.
  const std::string& path = library.path();
  Library::try_open(
      fmt::format("{}/libnvrtc-builtins.so.{}.{}", path.substr(0, path.rfind('/')), major, release.minor));

  int count = 0;
  table.nvrtcGetNumSupportedArchs(&count);
  std::vector<int> numbers(count);
  table.nvrtcGetSupportedArchs(numbers.data());
  for (const int number : numbers) release.architectures.push_back(fmt::format("sm_{}", number));
  const auto options_for = [path, known = release.architectures](const std::string& architecture) {
    if (std::ranges::count(known, architecture) == 0) {
      fail(ErrorCode::invalid_argument, "NVRTC in {} does not know '{}'; it knows {}", path, architecture,
           fmt::join(known, ", "));
    }
    return nvrtc_options(architecture);
  };
  release.compiler = {.rtc = as_hiprtc(table),
                      .identity = library.identity(),
                      .preamble = std::string{embedded::cuda_preamble},
                      .options_for = options_for,
                      .no_fp_contract = "--fmad=false"};
  return release;
}

/// The newest first. A major version's libraries are large, so they are loaded only when it is asked for.
const std::vector<Release>& releases_of(int major) {
  static std::mutex mutex;
  static auto& by_major = *new std::map<int, std::vector<Release>>;
  const std::lock_guard lock{mutex};
  if (by_major.contains(major)) return by_major.at(major);
  std::vector<Release> found;
  for (const std::string& folder : nvrtc_folders()) {
    if (const auto library = Library::try_open(folder.empty() ? nvrtc_name(major) : folder + "/" + nvrtc_name(major)))
      found.push_back(release_in(*library));
  }
  std::ranges::stable_sort(found, std::greater{}, &Release::minor);
  return by_major[major] = std::move(found);
}

/// The newest major version whose code the driver loads. Without a driver, code is compiled for another machine.
int newest_accepted_major() {
  const auto library = Library::try_open("libcuda.so.1");
  decltype(Api::cuDriverGetVersion) get_version = nullptr;
  if (library) library->resolve(get_version, "cuDriverGetVersion", Need::optional);
  int version = 0;
  return get_version != nullptr && get_version(&version) == hipSuccess ? std::min(version / 1000, kNewestMajor)
                                                                       : kNewestMajor;
}

}  // namespace

bool has_compiler_up_to(int newest_major) {
  for (int major = std::min(newest_major, kNewestMajor); major >= kOldestMajor; --major) {
    if (!releases_of(major).empty()) return true;
  }
  return false;
}

const Compiler& compiler(std::string_view architecture) {
  static const int accepted = newest_accepted_major();
  const Release* newest = nullptr;
  for (int major = accepted; major >= kOldestMajor; --major) {
    for (const Release& release : releases_of(major)) {
      if (architecture.empty() || std::ranges::count(release.architectures, architecture) > 0) return release.compiler;
      if (newest == nullptr) newest = &release;
    }
  }
  // Its options_for() says that it does not know the architecture.
  if (newest != nullptr) return newest->compiler;
  // One that is too new for this machine's driver can still compile for another's.
  for (int major = kNewestMajor; major > accepted && major >= kOldestMajor; --major) {
    if (!releases_of(major).empty()) return releases_of(major).front().compiler;
  }
  // This throws with the places that were tried, unless NVRTC has been installed since.
  static const Release& late =
      *new Release{release_in({{nvrtc_name(kNewestMajor), nvrtc_name(kOldestMajor)}, nvrtc_folders()})};
  return late.compiler;
}

}  // namespace reprise::driver::cuda
