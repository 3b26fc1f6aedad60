// Version 1 of plan.json, as a plan of one program.
#include <fmt/format.h>

#include <algorithm>

#include "core/shape.hpp"
#include "plan/stored/manifest.hpp"

namespace reprise::plan {
namespace {

using compiler::Buffer;
using lowering::SlotInfo;

Buffer buffer_in(const Json& entry) {
  static const std::map<std::string, Buffer::Kind> kKinds{{"input", Buffer::Kind::input},
                                                          {"output", Buffer::Kind::output},
                                                          {"constant", Buffer::Kind::constant},
                                                          {"arena", Buffer::Kind::arena},
                                                          {"status", Buffer::Kind::status}};
  const auto kind = kKinds.find(entry.at("kind"));
  require(kind != kKinds.end(), "a buffer's kind");
  const std::size_t bytes = entry.at("bytes");
  return {.kind = kind->second,
          .bytes = bytes,
          .live_bytes = bytes,
          .offset = entry.value("offset", std::size_t{0}),
          .streamed = entry.value("streamed", false)};
}

void add_launch(const Json& entry, Plan& plan, Program& program, StoredModel& model) {
  compiler::Launch& launch = program.schedule.launches.emplace_back();
  compiler::KernelCall& call = program.calls.emplace_back(compiler::KernelCall{entry.at("kernel")});
  const std::size_t module = entry.at("module");
  require(module < model.modules.size(), "a launch's module");
  model.modules[module].functions.push_back(call.function);
  for (const char* key : {"grid", "block"})
    require(entry.at(key).at(0) > 0 && entry.at(key).at(1) == 1 && entry.at(key).at(2) == 1, "a launch's geometry");
  launch.blocks = entry.at("grid").at(0).get<std::int64_t>();
  launch.kernel = {.kind = call.function.substr(0, call.function.rfind('_')),
                   .threads = entry.at("block").at(0),
                   .shared_bytes = entry.at("shared_bytes"),
                   .cluster = entry.at("cluster")};
  for (const Json& argument : entry.at("arguments")) {
    const std::string type = argument.at("type");
    require(type == "buffer" || type == "int32" || type == "int64", "an argument's type");
    if (type == "buffer" && call.integers.empty()) {
      launch.buffers.push_back(argument.at("value"));
    } else {
      call.integers.push_back({argument.at("value"), type == "int32" ? 4U : 8U, type == "buffer"});
    }
  }
  launch.written = launch.buffers.size();
  for (const Json& node : entry.at("nodes")) launch.origins.push_back(plan.node_names.number(node));
}

void add_ends(const Json& entries, SlotInfo::Role role, lowering::Segment& segment, compiler::Schedule& schedule,
              std::vector<onnx::ValueInfo>& declared) {
  auto& step = std::get<lowering::Compute>(segment.steps.at(0));
  const bool is_input = role == SlotInfo::Role::input;
  for (const Json& entry : entries) {
    const ElementType type = type_named(entry.at("type").get<std::string>());
    const Shape shape = entry.at("shape");
    const std::size_t buffer = entry.at("buffer");
    require(buffer < schedule.buffers.size() &&
                schedule.buffers[buffer].bytes == bytes_of(type, element_count(shape)) &&
                (!is_input || schedule.buffers[buffer].kind == Buffer::Kind::input),
            "a tensor's buffer");
    (is_input ? step.inputs : step.outputs).push_back(segment.slots.size());
    (is_input ? schedule.inputs : schedule.outputs).push_back(buffer);
    segment.slots.push_back({role, type, ir::sizes_of(shape), declared.size()});
    declared.push_back({entry.at("name"), type, shape, std::vector<std::string>(shape.size()), true, true});
  }
}

}  // namespace

void read_flat(const Json& manifest, const SharedBytes& constants, StoredModel& model) {
  Plan& plan = model.plans.emplace_back();
  Segment segment{.lowered = {.steps = {lowering::Compute{}}}};
  Program& program = segment.programs.emplace_back();
  compiler::Schedule& schedule = program.schedule;
  schedule.live_bytes = schedule.arena_bytes = manifest.at("arena_bytes");
  for (const Json& entry : manifest.at("buffers")) {
    Buffer& buffer = schedule.buffers.emplace_back(buffer_in(entry));
    if (buffer.kind == Buffer::Kind::constant) set_constant(schedule, buffer, constants);
  }
  // A kernel's error number is one more than a node's number.
  for (const Json& nodes : manifest.at("faults"))
    plan.node_names.add(fmt::format("{}", fmt::join(nodes.get<std::vector<std::string>>(), ", ")));
  for (const Json& entry : manifest.at("launches")) add_launch(entry, plan, program, model);
  onnx::Graph& graph = model.ends.graph;
  add_ends(manifest.at("inputs"), SlotInfo::Role::input, segment.lowered, schedule, graph.inputs);
  add_ends(manifest.at("outputs"), SlotInfo::Role::output, segment.lowered, schedule, graph.outputs);
  std::vector<std::string> shapes;
  for (const onnx::ValueInfo& input : graph.inputs) {
    plan.signature.push_back({input.type, input.shape});
    shapes.push_back(fmt::format("{}={}", input.name, reprise::to_string(input.shape)));
  }
  model.holds = shapes.empty() ? "a model without inputs" : fmt::format("{}", fmt::join(shapes, ", "));
  plan.add(std::move(segment));
}

}  // namespace reprise::plan
