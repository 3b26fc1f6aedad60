#include "module/compile.hpp"

#include <fmt/core.h>

#include "cli/build_plan.hpp"
#include "cli/inputs.hpp"
#include "cli/output_folder.hpp"
#include "cli/text.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "plan/files.hpp"
#include "runtime/compile_options.hpp"

namespace reprise::cli {

void compile(const Options& options) {
  if (has_ranges(options)) {
    fail(ErrorCode::invalid_argument,
         "a stored plan has fixed shapes, so --shape cannot be a range; `reprise warm-up` compiles for one");
  }
  const BuiltPlan built = build_plan(options, false);
  const plan::Files files = plan::files_of(built.plans[0], built.model, built.target, [&](const std::string& source) {
    return compile_code_object(built.target, source, runtime::model_compile_options());
  });

  // plan.json is removed first and written last, so that it never stands beside the files of another plan.
  const std::filesystem::path folder = options.output_folder;
  const std::filesystem::path manifest = folder / files.manifest.name;
  create_output_folder(folder);
  std::filesystem::remove(manifest);
  for (const plan::File& code : files.code) write_file(folder / code.name, code.bytes);
  write_file(folder / files.constants.name, files.constants.bytes);
  write_file(manifest, files.manifest.bytes);
  fmt::print("{}: {} kernels for {}, {} bytes of constants\n", printable(manifest.string()), files.launch_count,
             printable(built.target), files.constants.bytes.size());
}

}  // namespace reprise::cli
