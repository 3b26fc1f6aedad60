#include "compiler/target/target.hpp"

#include <algorithm>
#include <charconv>

#include "core/amd_names.hpp"
#include "core/error.hpp"

namespace reprise::compiler {
namespace {

/// A prefix and a number, which may hold a letter: "sm_90a".
bool is_numbered(std::string_view processor, std::string_view prefix) {
  if (!processor.starts_with(prefix)) return false;
  const std::string_view number = processor.substr(prefix.size());
  return number.size() >= 2 && number.size() <= 4 && number.find_first_not_of("0123456789") >= 2 &&
         number.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

struct AmdChip {
  std::string_view prefix;
  MmaFamily mma_family;
  int compute_units;  ///< Of its largest product.
  int shared_kilobytes;
  ComputeUnit unit;
};

// From ROCm's table of GPU specifications and AMD's matrix instruction calculator. Nothing here is measured or fitted.
// The load widths, the FMA rates, the gfx115x rows and gfx950's MMA rate are estimates, which no document has
// confirmed. The first row that fits is used. A builtin that a processor lacks aborts hipRTC, so an unlisted one gets
// no MMA.
// clang-format off
constexpr AmdChip kAmdChips[] = {
    // prefix          MMA                    units LDS   registers blocks load half  TF32  float32 FMA
    {"gfx90a",         MmaFamily::mfma,       110,  64,  {128 << 10, 1,    64,  1024, 0,    256,    128}},
    {"gfx942",         MmaFamily::mfma,       304,  64,  {128 << 10, 1,    64,  2048, 1024, 256,    128}},
    {"gfx950",         MmaFamily::mfma,       256,  160, {128 << 10, 1,    64,  2048, 0,    256,    128}},
    {"gfx9-4-generic", MmaFamily::mfma,       304,  64,  {128 << 10, 1,    64,  2048, 0,    256,    128}},
    {"gfx1100",        MmaFamily::wmma_rdna3, 48,   64,  {192 << 10, 2,    128, 1024, 0,    0,      256}},
    {"gfx1101",        MmaFamily::wmma_rdna3, 30,   64,  {192 << 10, 2,    128, 1024, 0,    0,      256}},
    {"gfx1151",        MmaFamily::wmma_rdna3, 20,   64,  {192 << 10, 2,    128, 1024, 0,    0,      256}},
    {"gfx110",         MmaFamily::wmma_rdna3, 16,   64,  {128 << 10, 2,    128, 1024, 0,    0,      256}},
    {"gfx115",         MmaFamily::wmma_rdna3, 8,    64,  {128 << 10, 2,    128, 1024, 0,    0,      256}},
    {"gfx11-generic",  MmaFamily::wmma_rdna3, 48,   64,  {128 << 10, 2,    128, 1024, 0,    0,      256}},
    {"gfx1200",        MmaFamily::wmma_rdna4, 16,   64,  {192 << 10, 2,    128, 2048, 0,    0,      256}},
    {"gfx1201",        MmaFamily::wmma_rdna4, 32,   64,  {192 << 10, 2,    128, 2048, 0,    0,      256}},
    {"gfx12-generic",  MmaFamily::wmma_rdna4, 32,   64,  {192 << 10, 2,    128, 2048, 0,    0,      256}},
    {"gfx1",           MmaFamily::none,       40,   64,  {128 << 10, 2,    128, 0,    0,    0,      256}},
    {"gfx",            MmaFamily::none,       64,   64,  {64 << 10,  1,    64,  0,    0,    0,      128}},
};
// clang-format on

Target amd_target(std::string_view processor) {
  const AmdChip& chip =
      *std::ranges::find_if(kAmdChips, [&](const AmdChip& each) { return processor.starts_with(each.prefix); });
  return {.wave_size = amd_generation(processor) >= 10 ? 32 : 64,
          .compute_units = chip.compute_units,
          .unit = chip.unit,
          .is_amd = true,
          .mma_family = chip.mma_family,
          .shared_bytes = chip.shared_kilobytes << 10};
}

int shared_kilobytes(int capability) {
  if (capability == 90 || capability == 100) return 227;
  if (capability == 80) return 163;
  return capability > 80 ? 99 : 48;
}

Target nvidia_target(std::string_view digits) {
  int capability = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), capability);
  return {.wave_size = 32,
          .compute_units = 132,
          .mma_family = capability >= 80 ? MmaFamily::mma_sync : MmaFamily::none,
          .early_start = capability >= 90,
          .shared_bytes = shared_kilobytes(capability) << 10,
          .has_wgmma = capability == 90};
}

}  // namespace

Target target_for(std::string_view name) {
  const bool is_posed = name.starts_with("cpu:");
  std::string_view processor = is_posed ? name.substr(4) : name;
  processor = processor.substr(0, processor.find(':'));
  Target target;
  if (name == "cpu") {
    target = {.wave_size = 1, .max_threads = 1, .compute_units = 4};
  } else if (amd_generation(processor) > 0) {
    target = amd_target(processor);
  } else if (is_numbered(processor, "sm_")) {
    target = nvidia_target(processor.substr(3));
  } else {
    fail(ErrorCode::invalid_argument, "'{}' is not an architecture; some are gfx942, gfx1201, sm_90 and cpu", name);
  }
  target.name = name;
  target.early_start = target.early_start && !is_posed;
  if (target.early_start) target.largest_cluster = target.most_cluster = 8;
  return target;
}

}  // namespace reprise::compiler
