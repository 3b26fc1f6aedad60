#include "samples/repros/catalogue.hpp"

#include <fmt/core.h>

#include "samples/repros/support.hpp"

namespace reprise::embedded {
extern const std::string_view repro_prologue;
extern const std::string_view repro_bodies;
}  // namespace reprise::embedded

namespace repro {
namespace {

std::vector<Repro> all;

#define REPRO_NUMBERED(number, name, kind, title, link)                                                       \
  void reproduce_##number();                                                                                  \
  const bool is_listed_##number = (all.push_back({name, Kind::kind, title, link, reproduce_##number}), true); \
  void reproduce_##number()
#define REPRO_COUNTED(...) REPRO_NUMBERED(__VA_ARGS__)
/// Begins each file of faults/. The body returns if the fault does not show.
#define REPRO(...) REPRO_COUNTED(__COUNTER__, __VA_ARGS__)

#include "samples/repros/faults/b01a_module_function_node.hpp"
#include "samples/repros/faults/b01b_zero_argument_node.hpp"
#include "samples/repros/faults/b01c_module_function_capture.hpp"
#include "samples/repros/faults/b01d_zero_argument_capture.hpp"
#include "samples/repros/faults/b02_shared_arguments.hpp"
#include "samples/repros/faults/b03_child_graph_order.hpp"
#include "samples/repros/faults/b04_update_ignored.hpp"
#include "samples/repros/faults/b05_get_edit_set.hpp"
#include "samples/repros/faults/b06_update_leak.hpp"
#include "samples/repros/faults/b07_update_when_full.hpp"
#include "samples/repros/faults/b08_update_2d_memset.hpp"
#include "samples/repros/faults/b09_disabled_node_edges.hpp"
#include "samples/repros/faults/b10_memset_garbage.hpp"
#include "samples/repros/faults/b11_copy_node_not_awaited.hpp"
#include "samples/repros/faults/b12_host_node_stale.hpp"
#include "samples/repros/faults/b13_replay_misses_upload.hpp"
#include "samples/repros/faults/b14_pageable_copy_fault.hpp"
#include "samples/repros/faults/b15_replay_corrupts.hpp"
#include "samples/repros/faults/b16_batched_launch_hangs.hpp"
#include "samples/repros/faults/b17_deep_graph_stack.hpp"
#include "samples/repros/faults/b18_capture_state_survives.hpp"
#include "samples/repros/faults/b19_destroy_frees_late.hpp"
#include "samples/repros/faults/b21_module_leak.hpp"
#include "samples/repros/faults/b22_compressed_bundle.hpp"
#include "samples/repros/faults/b23_work_items_wrap.hpp"
#include "samples/repros/faults/b25_name_expression_twice.hpp"
#include "samples/repros/faults/small_copy_order.hpp"

}  // namespace

const std::vector<Repro>& catalogue() { return all; }

std::string stand_alone(const Repro& repro) {
  std::string_view body = reprise::embedded::repro_bodies;
  body = body.substr(body.find(fmt::format("REPRO(\"{}\",", repro.name)));
  body = body.substr(0, body.find("\nREPRO("));
  return fmt::format(R"(// {0}
// {1}
//
//   hipcc -std=c++17 {2}.hip -lhiprtc -o {2} && ./{2}
//
// (Leave out -lhiprtc where ROCm has no such library.) The check itself is at the end of this file.
// Exit status: 0 not reproduced, 1 reproduced, 2 could not run, 77 does not apply.

{3}
using namespace repro;

{4}

int main() {{
  int version = 0;
  PREPARE(hipRuntimeGetVersion(&version));
  std::printf("HIP runtime %d on %s\n", version, architecture().c_str());
  std::fflush(stdout);
  reproduce();
  pass();
}}
)",
                     repro.title, repro.link, repro.name, reprise::embedded::repro_prologue, body);
}

}  // namespace repro
