#include "runtime/run_status.hpp"

#include <array>

#include "graph/services.hpp"
#include "ir/builder.hpp"
#include "runtime/record.hpp"

namespace reprise::runtime {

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
  plan::Program program = model.builder.compile(std::move(builder).finish({chosen}));
  const Resources resources = model.loader.load(program);
  record_program(graph, program, resources, {status, from, to}, {to}, {}, scratch);
}

}  // namespace reprise::runtime
