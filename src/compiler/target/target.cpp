#include "compiler/target/target.hpp"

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

Target amd_target(std::string_view processor) {
  const bool is_rdna = amd_generation(processor) >= 10;
  Target target{.wave_size = is_rdna ? 32 : 64, .compute_units = is_rdna ? 48 : 110, .shared_bytes = 64 << 10};
  // A builtin that the processor lacks aborts hipRTC, so an unlisted one gets none.
  if (processor == "gfx90a" || processor == "gfx942" || processor == "gfx950" || processor == "gfx9-4-generic")
    target.mma_family = MmaFamily::mfma;
  if (processor.starts_with("gfx110") || processor.starts_with("gfx115") || processor == "gfx11-generic")
    target.mma_family = MmaFamily::wmma_rdna3;
  if (processor == "gfx1200" || processor == "gfx1201" || processor == "gfx12-generic")
    target.mma_family = MmaFamily::wmma_rdna4;
  if (processor == "gfx942" || processor == "gfx950") target.compute_units = 304;
  return target;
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
  if (target.early_start) target.most_cluster = 8;
  return target;
}

}  // namespace reprise::compiler
