#include "runtime/run_status.hpp"

#include <array>

#include "graph/services.hpp"
#include "ir/builder.hpp"
#include "runtime/record.hpp"

namespace reprise::runtime {
namespace {

void record(Graph& graph, LoadedModel& model, ir::Program source, const std::vector<Memory>& inputs,
            const Memory& output, Region::Cursor scratch) {
  plan::Program program = model.builder.compile(std::move(source));
  const Resources resources = model.loader.load(program);
  record_program(graph, program, resources, inputs, {output}, {}, scratch);
}

}  // namespace

// A kernel and not a fill node, so that the graph stays one chain of kernels.
void record_status_start(Graph& graph, const Memory& run_status, LoadedModel& model, Region::Cursor scratch) {
  ir::Builder builder;
  const ir::Value zero = builder.scalar(ElementType::int32, 0);
  record(graph, model, std::move(builder).finish({zero}), {}, run_status, scratch);
}

void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status) {
  graph.launch_untyped(detail::services_of(graph.device()).copy_nonzero, {},
                       std::array<Argument, 2>{reads(run_status), writes(plan_status)},
                       {.early_start = true, .other_uses = std::vector<Use>{}});
}

void record_copy_unless_failed(Graph& graph, const Memory& from, const Memory& to, const Memory& status,
                               LoadedModel& model, Region::Cursor scratch) {
  const auto words = static_cast<std::int64_t>(from.size_bytes() / sizeof(std::uint32_t));
  ir::Builder builder;
  const ir::Value failed = builder.input(ElementType::int32, {});
  const ir::Value next = builder.input(ElementType::uint32, {words});
  const ir::Value current = builder.input(ElementType::uint32, {words});
  const ir::Value is_sound = builder.map(ir::Function::equal, {failed, builder.scalar(ElementType::int32, 0)});
  const ir::Value chosen = builder.map(ir::Function::select, {is_sound, next, current});
  record(graph, model, std::move(builder).finish({chosen}), {status, from, to}, to, scratch);
}

}  // namespace reprise::runtime
