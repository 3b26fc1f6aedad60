#include "module/compile.hpp"

#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/compilation.hpp"
#include "cli/json.hpp"
#include "cli/output_folder.hpp"
#include "cli/text.hpp"
#include "core/file.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "ir/evaluator.hpp"

namespace reprise::cli {
namespace {

std::string_view code_extension(std::string_view target) {
  if (target.starts_with("cpu")) return "so";
  return target.starts_with("sm_") ? "cubin" : "hsaco";
}

/// The constants one after another. An input that decides a shape cannot change, so it counts as one.
std::vector<std::byte> pack_constants(const Compilation& compilation, std::map<std::size_t, std::size_t>& offsets) {
  const compiler::Schedule& schedule = compilation.schedule;
  std::vector<std::byte> packed;
  const auto add = [&](std::size_t buffer, const Tensor& value) {
    const std::size_t offset = packed.size();
    offsets.emplace(buffer, offset);
    packed.insert(packed.end(), value.bytes().begin(), value.bytes().end());
    packed.resize(offset + round_up(schedule.buffers[buffer].bytes, compiler::kBufferAlignment));
  };
  for (const std::size_t input : compilation.fixed_inputs) {
    log::info("the input '{}' decides a shape, so its value is now part of the plan",
              printable(compilation.model.graph.inputs[input].name));
    add(schedule.inputs[input], *compilation.inputs[input].value);
  }
  ir::Evaluator evaluator{schedule.program};
  for (std::size_t i = 0; i < schedule.buffers.size(); ++i) {
    const compiler::Buffer& buffer = schedule.buffers[i];
    if (buffer.kind == compiler::Buffer::Kind::constant) add(i, evaluator.evaluate(buffer.value));
  }
  return packed;
}

}  // namespace

void compile(const Options& options) {
  const Compilation compilation = compile_model(options);
  const std::string& target = compilation.target.name;
  PlanFiles files{.constants = "constants.bin"};
  std::vector<std::vector<std::byte>> code;
  for (const compiler::Unit& unit : compilation.linked.units) {
    files.modules.push_back(fmt::format("kernels_{}.{}", code.size(), code_extension(target)));
    code.push_back(compile_code_object(target, unit.source));
  }
  const std::vector<std::byte> constants = pack_constants(compilation, files.constant_offsets);
  const std::string plan = plan_json(compilation, files);

  // plan.json goes first and comes back last, so that it never stands beside the files of another plan.
  const std::filesystem::path folder = options.output_folder;
  const std::filesystem::path plan_path = folder / "plan.json";
  create_output_folder(folder);
  std::filesystem::remove(plan_path);
  for (std::size_t i = 0; i < code.size(); ++i) write_file(folder / files.modules[i], code[i]);
  write_file(folder / files.constants, constants);
  write_file(plan_path, std::as_bytes(std::span{plan}));
  fmt::print("{}: {} kernels for {}, {} bytes of constants\n", printable(plan_path.string()),
             compilation.schedule.launches.size(), printable(target), constants.size());
}

}  // namespace reprise::cli
