#include "plan/files.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "plan/flatten.hpp"

namespace reprise::plan {
namespace {

using Json = nlohmann::ordered_json;
using compiler::Buffer;
/// The index of each kernel's code object, by the kernel's name.
using ModuleOf = std::map<std::string, std::size_t>;

constexpr int kVersion = 1;

std::string_view code_extension(std::string_view target) {
  if (target.starts_with("cpu")) return "so";
  return target.starts_with("sm_") ? "cubin" : "hsaco";
}

Json tensor_entry(const std::vector<onnx::ValueInfo>& declared, const FlatPlan::Port& port) {
  return {{"name", declared[port.slot.place].name},
          {"type", name_of(port.slot.type)},
          {"shape", ir::fixed(port.slot.shape)},
          {"buffer", port.buffer}};
}

Json buffer_entry(const Buffer& buffer) {
  if (buffer.kind == Buffer::Kind::arena || buffer.kind == Buffer::Kind::constant) {
    const char* kind = buffer.kind == Buffer::Kind::arena ? "arena" : "constant";
    return {{"kind", kind}, {"bytes", buffer.bytes}, {"offset", buffer.offset}};
  }
  if (buffer.kind == Buffer::Kind::status) return {{"kind", "status"}, {"bytes", buffer.bytes}};
  return {{"kind", buffer.kind == Buffer::Kind::input ? "input" : "output"}, {"bytes", buffer.bytes}};
}

Json launch_entry(const Plan& plan, const FlatPlan::Launch& flat, const ModuleOf& module_of) {
  const compiler::Launch& launch = flat.program->schedule.launches[flat.index];
  const compiler::KernelCall& call = flat.program->calls[flat.index];
  Json arguments = Json::array();
  for (const std::size_t buffer : flat.buffers) arguments.push_back({{"type", "buffer"}, {"value", buffer}});
  for (const compiler::IntegerArgument& integer : call.integers) {
    arguments.push_back({{"type", integer.bytes == 4 ? "int32" : "int64"}, {"value", integer.value}});
  }
  if (flat.words) {
    arguments.push_back({{"type", "buffer"}, {"value", flat.words->buffer}});
    arguments.push_back({{"type", "int32"}, {"value", flat.words->first}});
  }
  return {{"module", module_of.at(call.function)},
          {"kernel", call.function},
          {"grid", {launch.blocks.most(), 1, 1}},
          {"block", {launch.kernel.threads, 1, 1}},
          {"shared_bytes", launch.kernel.shared_bytes},
          {"cluster", launch.kernel.cluster},
          {"arguments", arguments},
          {"nodes", plan.names_of(launch.origins)}};
}

}  // namespace

Files files_of(const Plan& plan, const onnx::Model& model, const std::string& target, const CompileSource& compile) {
  FlatPlan flat = flatten(plan, model.graph);
  model.files.require_unchanged();
  Files files{.constants = {"constants.bin", std::move(flat.constants)}, .launch_count = flat.launches.size()};
  ModuleOf module_of;
  Json modules = Json::array();
  for (const auto& unit : plan.sources()) {
    for (const std::string& function : unit->functions) module_of[function] = files.code.size();
    files.code.push_back(
        {fmt::format("kernels_{}.{}", files.code.size(), code_extension(target)), compile(unit->source)});
    modules.push_back(files.code.back().name);
  }

  Json json{{"format", "reprise-plan"},
            {"version", kVersion},
            {"target", target},
            {"modules", modules},
            {"constants", files.constants.name},
            {"alignment", flat.alignment},
            {"arena_bytes", flat.arena_bytes}};
  for (const char* list : {"inputs", "outputs", "buffers", "launches", "faults"}) json[list] = Json::array();
  for (const FlatPlan::Port& input : flat.inputs) json["inputs"].push_back(tensor_entry(model.graph.inputs, input));
  for (const FlatPlan::Port& output : flat.outputs)
    json["outputs"].push_back(tensor_entry(model.graph.outputs, output));
  for (const Buffer& buffer : flat.buffers) json["buffers"].push_back(buffer_entry(buffer));
  for (const FlatPlan::Launch& launch : flat.launches)
    json["launches"].push_back(launch_entry(plan, launch, module_of));
  if (std::ranges::count(flat.buffers, Buffer::Kind::status, &Buffer::kind) != 0) {
    for (const std::string& name : plan.node_names.all()) json["faults"].push_back(Json::array({name}));
  }
  // The text is ASCII. Bytes of a name that are not UTF-8 become U+FFFD.
  const std::string text = json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
  const std::span<const std::byte> bytes = std::as_bytes(std::span{text});
  files.manifest = {"plan.json", {bytes.begin(), bytes.end()}};
  return files;
}

}  // namespace reprise::plan
