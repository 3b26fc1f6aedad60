#include "runtime/run_status.hpp"

#include <algorithm>
#include <cstdint>

#include "graph/services.hpp"

namespace reprise::runtime {
namespace {

void launch_alone(Graph& graph, const Function& function, const std::vector<Argument>& arguments) {
  detail::launch_service(graph, detail::RecordedNode::Service::status, function, {}, arguments);
}

}  // namespace

void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status) {
  launch_alone(graph, detail::services_of(graph.device()).copy_nonzero, {reads(run_status), writes(plan_status)});
}

void record_loop(Graph& graph, const Memory& condition, Graph body, const LoopBounds& bounds, const Memory& status,
                 int origin) {
  const detail::Services& services = detail::services_of(graph.device());
  const ByValue failure = by_value(-(origin + 1));
  if (bounds.stop.size_bytes() != 0)
    launch_alone(body, services.break_loop,
                 {reads(bounds.stop), writes(condition), reads_and_writes(status), failure,
                  reads_and_writes(bounds.passes), by_value<std::uint64_t>(bounds.iterations)});
  graph.run_while(condition, std::min<std::size_t>(bounds.iterations, UINT32_MAX), body);
  launch_alone(graph, services.fail_if, {reads(condition), reads_and_writes(status), failure});
}

}  // namespace reprise::runtime
