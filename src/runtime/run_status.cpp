#include "runtime/run_status.hpp"

#include <array>

#include "graph/services.hpp"

namespace reprise::runtime {

void record_status_end(Graph& graph, const Memory& run_status, const Memory& plan_status) {
  graph.launch_untyped(detail::services_of(graph.device()).copy_nonzero, {},
                       std::array<Argument, 2>{reads(run_status), writes(plan_status)},
                       {.early_start = true, .other_uses = std::vector<Use>{}});
}

}  // namespace reprise::runtime
