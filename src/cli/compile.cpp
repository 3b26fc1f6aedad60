#include "module/compile.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/flat_plan.hpp"
#include "cli/json.hpp"
#include "cli/output_folder.hpp"
#include "cli/text.hpp"
#include "core/file.hpp"
#include "runtime/compile_options.hpp"

namespace reprise::cli {
namespace {

std::string_view code_extension(std::string_view target) {
  if (target.starts_with("cpu")) return "so";
  return target.starts_with("sm_") ? "cubin" : "hsaco";
}

}  // namespace

void compile(const Options& options) {
  const Compilation compilation = compile_model(options, false);
  const FlatPlan flat = flatten(compilation);
  compilation.model.files.require_unchanged();
  const std::string& target = compilation.target.name;
  PlanFiles files{.constants = "constants.bin"};
  std::vector<std::vector<std::byte>> code;
  for (const Part& part : compilation.parts) {
    for (const compiler::TranslationUnit& unit : part.linked.units) {
      for (const std::string& function : unit.functions) files.module_of[function] = code.size();
      files.modules.push_back(fmt::format("kernels_{}.{}", code.size(), code_extension(target)));
      code.push_back(compile_code_object(target, unit.source, runtime::model_compile_options()));
    }
  }
  const std::string plan = plan_json(compilation, flat, files);

  // plan.json goes first and comes back last, so that it never stands beside the files of another plan.
  const std::filesystem::path folder = options.output_folder;
  const std::filesystem::path plan_path = folder / "plan.json";
  create_output_folder(folder);
  std::filesystem::remove(plan_path);
  for (std::size_t i = 0; i < code.size(); ++i) write_file(folder / files.modules[i], code[i]);
  write_file(folder / files.constants, flat.constants);
  write_file(plan_path, std::as_bytes(std::span{plan}));
  fmt::print("{}: {} kernels for {}, {} bytes of constants\n", printable(plan_path.string()), flat.launches.size(),
             printable(target), flat.constants.size());
}

}  // namespace reprise::cli
