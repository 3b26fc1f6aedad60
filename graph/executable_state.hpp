#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "graph/driver_graph.hpp"
#include "graph/guarded_rounds.hpp"
#include "graph/param_block.hpp"
#include "graph/plain_launcher.hpp"
#include "graph/retirement.hpp"
#include "graph/trust.hpp"
#include "reprise/executable.hpp"

namespace reprise::detail {

/// Bounds a driver graph on AMD: several ROCm releases recurse once for each node of a path when they instantiate it.
constexpr std::size_t kMostNodesOnAmd = 1024;
/// Bounds a driver graph, so that instantiation time stays linear with any driver. One more launch is negligible beside
/// this many nodes.
constexpr std::size_t kMostNodes = 10'240;

/// Consecutive nodes that a replay queues together. The parts run one after another on the stream.
struct Part {
  std::size_t first = 0;
  std::size_t count = 0;
  std::unique_ptr<DriverGraph> graph;  ///< Null for plain launches.
  // A conditional that the driver cannot hold is a part of its own, with one of these two.
  std::unique_ptr<GuardedRounds> rounds;  ///< `graph` is then that of one round.
  std::vector<Part> body;
  bool is_stale = false;  ///< Its graph needs a change that no update can make.
};

template <class Visit>
void for_each_part(std::vector<Part>& parts, const Visit& visit) {
  for (Part& part : parts) {
    visit(part);
    for_each_part(part.body, visit);
  }
}

struct ExecutableState {
  explicit ExecutableState(const Recording& recording);
  ExecutableState(const ExecutableState&) = delete;
  ExecutableState& operator=(const ExecutableState&) = delete;
  ~ExecutableState();

  /// Does everything that must happen before a run's first node is queued.
  void begin_run(const Stream& stream);
  /// Makes `stream` wait for the earlier runs.
  void move_to(const Stream& stream);
  void queue(const std::vector<Part>& some, const Stream& stream);
  /// The nodes must not end inside a conditional.
  void queue_plainly(std::size_t first, std::size_t count, const Stream& stream);

  /// The edges that the nodes' current memory requires.
  Edges find_edges() const;
  Section section_of(const Part& part);
  /// Null if the driver refuses; the part's nodes are then ready for plain launches.
  std::unique_ptr<DriverGraph> graph_for(const Part& part);
  /// Brings the driver graphs up to date with the nodes.
  void apply_changes();

  // The members that every replay reads come first, for cache locality.
  Device device;
  std::optional<Stream> last_stream;
  std::vector<Part> parts;
  std::vector<std::size_t> changed;  ///< Nodes that may differ from their driver graph's.
  std::optional<ParamBlock> params;

  /// The number of internal nodes before the user's: one if there are Params to refresh, else none.
  std::size_t head = 0;
  std::vector<RecordedNode> nodes;
  Edges edges;
  bool edges_are_a_chain = false;
  bool memory_has_changed = false;
  std::uint64_t rebinds = 0;
  std::vector<bool> is_changed;
  Trust trust;
  Failures failures;
  std::optional<Conditions> conditions;
  PlainLauncher plain;
  Retirement retirement;
  Handle<driver::hipEvent_t> handover;
};

}  // namespace reprise::detail
