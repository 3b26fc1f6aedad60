// Version 1 of plan.json: one list of launches.
#include <algorithm>

#include "plan/stored/flatten.hpp"
#include "plan/stored/manifest.hpp"

namespace reprise::plan {
namespace {

using compiler::Buffer;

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
  return {{"kind", buffer.kind == Buffer::Kind::input ? "input" : "output"},
          {"bytes", buffer.bytes},
          {"streamed", buffer.streamed}};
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

bool is_flat(const std::vector<Plan>& plans) {
  const Plan& plan = plans.at(0);
  return plans.size() == 1 && plan.is_straight() && plan.state.empty() &&
         std::ranges::none_of(plan.signature, &ops::InputSignature::has_open_extent) &&
         std::ranges::count(plan.first().lowered.slots, lowering::SlotInfo::Role::random, &lowering::SlotInfo::role) ==
             0;
}

std::vector<std::byte> write_flat(const StoredModel& model, const ModuleOf& module_of, Json& manifest) {
  const Plan& plan = model.plans.at(0);
  const onnx::Graph& graph = model.ends.graph;
  FlatPlan flat = flatten(plan, graph);
  manifest["alignment"] = flat.alignment;
  manifest["arena_bytes"] = flat.arena_bytes;
  for (const char* list : {"inputs", "outputs", "buffers", "launches", "faults"}) manifest[list] = Json::array();
  for (const FlatPlan::Port& input : flat.inputs) manifest["inputs"].push_back(tensor_entry(graph.inputs, input));
  for (const FlatPlan::Port& output : flat.outputs) manifest["outputs"].push_back(tensor_entry(graph.outputs, output));
  for (const Buffer& buffer : flat.buffers) manifest["buffers"].push_back(buffer_entry(buffer));
  for (const FlatPlan::Launch& launch : flat.launches)
    manifest["launches"].push_back(launch_entry(plan, launch, module_of));
  if (std::ranges::count(flat.buffers, Buffer::Kind::status, &Buffer::kind) != 0) {
    for (const std::string& name : plan.node_names.all()) manifest["faults"].push_back(Json::array({name}));
  }
  return std::move(flat.constants);
}

}  // namespace reprise::plan
