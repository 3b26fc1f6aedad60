#include <memory>

#include "device/device_state.hpp"
#include "graph/repro/comparison.hpp"
#include "graph/repro/reader.hpp"
#include "module/compile.hpp"
#include "samples/replay_bench/contest.hpp"

namespace reprise::bench {
namespace {

namespace exported = repro::exported;

/// Each run starts from the exported contents, so that a loop makes the same number of passes in all of them.
Contest exported_contest(const Rig& rig, const exported::Case& graph) {
  const detail::DeviceState& device = detail::state_of(rig.device);
  device.activate();
  repro::use_table(device.hip);
  const auto replayer = std::make_shared<exported::Replayer>(graph, target_of(rig.device));
  replayer->instantiate();
  const auto restore = [replayer] { replayer->restore(); };
  const auto verify = [replayer] {
    const exported::Verdict verdict = exported::Comparison{*replayer}.judge();
    require(verdict.status != exported::Verdict::reproduced, verdict.message.c_str());
  };
  return {{{"replay", [replayer](std::size_t) { replayer->replay(); }, restore},
           {"launches", [replayer](std::size_t) { replayer->launch(); }, restore}},
          verify};
}

}  // namespace

Case exported_case(const std::string& folder) {
  const auto graph = std::make_shared<const exported::Case>(exported::Reader::read(folder));
  return {.name = "exported/" + std::to_string(graph->steps.size()),
          .set_up = [graph](const Rig& rig) { return exported_contest(rig, *graph); },
          .rounds = 50,
          .burst = 3,
          .ratios = {{"plain launches / replay", "launches", "replay"}},
          .reported = "replay"};
}

}  // namespace reprise::bench
