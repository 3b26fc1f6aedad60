#include "compiler/target.hpp"

#include <charconv>

namespace reprise::compiler {
namespace {

Target amd_target(std::string_view processor) {
  const bool is_rdna = processor.starts_with("gfx1");
  Target target{.wave_size = is_rdna ? 32 : 64, .compute_units = is_rdna ? 48 : 110};
  // A builtin that the processor lacks aborts hipRTC, so an unlisted one gets none.
  if (processor == "gfx90a" || processor == "gfx942" || processor == "gfx950") target.matrix_unit = MatrixUnit::mfma;
  if (processor.starts_with("gfx110") || processor.starts_with("gfx115")) target.matrix_unit = MatrixUnit::wmma_rdna3;
  if (processor == "gfx1200" || processor == "gfx1201") target.matrix_unit = MatrixUnit::wmma_rdna4;
  if (processor == "gfx942" || processor == "gfx950") target.compute_units = 304;
  return target;
}

Target nvidia_target(std::string_view digits) {
  int capability = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), capability);
  return {.wave_size = 32,
          .compute_units = 132,
          .matrix_unit = capability >= 80 ? MatrixUnit::mma_sync : MatrixUnit::none,
          .early_start = capability >= 90};
}

}  // namespace

Target target_for(std::string_view name) {
  const bool is_posed = name.starts_with("cpu:");
  std::string_view processor = is_posed ? name.substr(4) : name;
  processor = processor.substr(0, processor.find(':'));
  Target target;
  if (processor == "cpu") target = {.wave_size = 1, .max_threads = 1, .compute_units = 4};
  if (processor.starts_with("gfx")) target = amd_target(processor);
  if (processor.starts_with("sm_")) target = nvidia_target(processor.substr(3));
  target.name = name;
  target.early_start = target.early_start && !is_posed;
  return target;
}

}  // namespace reprise::compiler
