#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/inputs.hpp"
#include "cli/json.hpp"
#include "cli/progress_bar.hpp"
#include "cli/text.hpp"
#include "cli/tuning.hpp"
#include "onnx/reader.hpp"

namespace reprise::cli {

void warm_up(const Options& options) {
  const Model model = Model::load(open_device(options), options.model, model_options(options));
  // Model does not tell the names of open extents, so the file is read for them.
  const RangeInputs given = resolve_ranges(onnx::read_model(options.model, options.limits).graph, options);
  const WarmUpReport report =
      Session{model}.warm_up(given.ranges, {.values = given.samples, .progress = ProgressBar{"warming up"}.draw()});
  if (options.json) return fmt::print("{}", warm_up_json(model.device().info(), report));
  fmt::print("device:  {}\n", describe(model.device().info()));
  fmt::print("plans:   {}\n", report.plans);
  fmt::print("kernels: {}\n", report.compiled_kernels);
  fmt::print("time:    {:.2f} s\n", report.duration.count());
}

}  // namespace reprise::cli
