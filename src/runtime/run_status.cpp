#include "runtime/run_status.hpp"

#include "ir/builder.hpp"

namespace reprise::runtime {

// A kernel and not a fill node, so that the graph stays one chain of kernels.
void record_status_start(Graph& graph, const Memory& run_status, ScheduleLoader& loader, Region::Cursor scratch) {
  ir::Builder builder;
  const ir::Value zero = builder.scalar(ElementType::int32, 0);
  record_schedule(graph, loader.load(std::move(builder).finish({zero})), {}, {run_status}, {}, scratch);
}

void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status, ScheduleLoader& loader,
                       Region::Cursor scratch) {
  ir::Builder builder;
  const ir::Value of_run = builder.input(ElementType::int32, {});
  const ir::Value of_plan = builder.input(ElementType::int32, {});
  const ir::Value is_sound = builder.map(ir::Function::equal, {of_run, builder.scalar(ElementType::int32, 0)});
  const ir::Value latest = builder.map(ir::Function::select, {is_sound, of_plan, of_run});
  record_schedule(graph, loader.load(std::move(builder).finish({latest})), {run_status, plan_status}, {plan_status}, {},
                  scratch);
}

}  // namespace reprise::runtime
