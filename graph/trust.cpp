#include "graph/trust.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/log.hpp"
#include "device/stream_state.hpp"
#include "graph/driver_graph.hpp"
#include "graph/foreign_graph.hpp"
#include "graph/graph_state.hpp"
#include "graph/plain_launcher.hpp"
#include "graph/services.hpp"

namespace reprise::detail {
namespace {

// Reports put hangs, corrupt results and missed uploads in 7.2.0 to 7.2.4. The first later release known to be free of
// the first two is 7.13.
constexpr int kFirstUnsafeRelease = 70'200'000;
constexpr int kFirstSafeRelease = 71'300'000;

/// The result of the graph self-test. `cells` is never freed, because that would wait for the user's work.
struct Trial {
  Pinned<unsigned char> cells;
  Trust trust{.graphs = false, .updates = false};
};

void run_trial(const Device& device, Trial& trial) {
  Graph fills{device};
  for (const unsigned char cell : {0, 1, 2, 3}) fills.fill(trial.cells.subarray(cell, 1), std::byte(cell + 1));
  const std::span nodes{recording_of(fills).nodes};
  const Edges edges = chain_of(2);
  DriverGraph tried{device, {0, nodes.first(2), edges}};
  const DriverGraph later{device, {0, nodes.subspan(2, 1), edges}};

  const auto gives = [&](std::array<unsigned char, 4> expected) {
    const Stream& stream = setup_stream_of(device);
    std::ranges::fill(trial.cells, 0);
    REPRISE_HIP(state_of(device), hipGraphLaunch, tried.handle(), handle_of(stream));
    stream.wait();
    return std::ranges::equal(trial.cells, expected);
  };
  trial.trust.graphs = gives({1, 2, 0, 0});
  trial.trust.updates = tried.update(1, std::get<KernelNode>(nodes[3].work)) && gives({1, 0, 0, 4});
}

const Trial& trial_of(const Device& device) {
  return once_for(device, [&] {
    Trial trial{{device, 4}};
    try {
      run_trial(device, trial);
    } catch (const Error& error) {
      if (error.call() != "hipGraphAddKernelNode" || error.code() != ErrorCode::driver) throw;
    }
    if (!trial.trust.graphs) {
      log::warning("graphs do not work with the driver of {}; using plain launches", device.info().spec);
    } else if (!trial.trust.updates) {
      log::warning("graph updates do not work with the driver of {}; instantiating instead", device.info().spec);
    }
    return trial;
  });
}

/// Runs a loop of three passes round one conditional that holds and one that does not.
bool try_conditionals(const Device& device, const Pinned<unsigned>& cells) {
  constexpr unsigned kPasses = 3;
  std::ranges::fill(cells, 0);
  cells[0] = 1;
  const auto marking = [&](std::size_t cell) {
    Graph graph{device};
    graph.fill(cells.subarray(cell, 1), std::byte{1});
    return graph;
  };
  Graph body{device};
  body.run_if(cells.subarray(0, 1), marking(1));
  body.run_unless(cells.subarray(0, 1), marking(2));
  Graph loop{device};
  loop.run_while(cells.subarray(0, 1), kPasses, body);
  const std::span nodes{recording_of(loop).nodes};
  for (RecordedNode& node : nodes) {
    auto* test = std::get_if<TestNode>(&node.work);
    if (test != nullptr) test->latch = cells.subarray(node.is_conditional ? 4 : 6, 2).device_address();
  }
  const Edges edges = chain_of(nodes.size());
  const DriverGraph tried{device, {0, nodes, edges}};
  const Stream& stream = setup_stream_of(device);
  REPRISE_HIP(state_of(device), hipGraphLaunch, tried.handle(), handle_of(stream));
  stream.wait();
  return cells[1] != 0 && cells[2] == 0 && cells[7] == kPasses;
}

}  // namespace

bool has_conditional_nodes(const Device& device) {
  if (state_of(device).extensions.add_conditional == nullptr) return false;
  const auto trial = [&] {
    std::pair result{Pinned<unsigned>{device, 8}, false};
    try {
      result.second = try_conditionals(device, result.first);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::out_of_memory) throw;
      log::debug("the host will test conditionals on {}: {}", device.info().spec, error.what());
    }
    return result;
  };
  return once_for(device, trial).second;
}

Trust trust_in(const Device& device) {
  state_of(device).activate();
  if (!state_of(device).is_amd()) return {};
  if (has_unsafe_replays(device)) {
    once_for(device, [&] {
      log::warning("graphs can hang or give wrong results on {} with {}; using plain launches until HIP 7.13",
                   device.info().spec, device.info().driver_version);
      return device;
    });
    return {.graphs = false, .updates = false};
  }
  try {
    return trial_of(device).trust;
  } catch (const Error& error) {
    if (!is_about_a_graph(error)) throw;
    // The cause may be temporary, so the result is not cached and the next graph runs the self-test again.
    warn_of_plain_launches(device, error);
    return {.graphs = false, .updates = false};
  }
}

bool has_unsafe_replays(const Device& device) {
  const DeviceState& state = state_of(device);
  if (!state.is_amd()) return false;
  int release = 0;
  REPRISE_HIP(state, hipRuntimeGetVersion, &release);
  return release >= kFirstUnsafeRelease && release < kFirstSafeRelease;
}

bool captures_launches(const Device& device) {
  if (!state_of(device).is_amd()) return true;
  const auto trial = [&] {
    Graph nothing{device};
    nothing.fill({}, {});
    const auto captured = capture_graph(device, [&](const Stream& stream) {
      PlainLauncher{device}.queue(recording_of(nothing).nodes.front(), handle_of(stream));
    });
    return std::pair{device, !nodes_of(device, captured.get()).empty()};
  };
  return once_for(device, trial).second;
}

bool is_about_a_graph(const Error& error) {
  // Invalid arguments are the caller's mistake, and plain launches would fail too.
  if (error.code() == ErrorCode::invalid_argument) return false;
  return error.call().starts_with("hipGraph") || error.call() == "add_early_edge";
}

void warn_of_plain_launches(const Device& device, const Error& cause) {
  once_for(device, [&] {
    log::warning("a graph could not be instantiated ({}); using plain launches wherever that happens", cause.what());
    return device;
  });
}

}  // namespace reprise::detail
