#include "runtime/profile.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "graph/executable_state.hpp"
#include "graph/graph_state.hpp"

namespace reprise::runtime {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;
using namespace std::chrono_literals;

/// How long the device must stay busy for the host to launch the next graph meanwhile.
constexpr double kLaunchMicroseconds = 40;
constexpr std::size_t kFewestTimings = 3;
constexpr std::size_t kMostTimings = 201;

std::size_t samples_in(Microseconds budget, double microseconds_each) {
  return static_cast<std::size_t>(std::clamp<double>(budget.count() / microseconds_each, kFewestTimings, kMostTimings));
}

/// Times replays of one graph by events on the stream.
class ReplayTimer {
 public:
  void replay(Executable& graph, const Stream& stream) {
    mark(stream);
    graph.replay(stream);
    mark(stream);
  }

  std::size_t samples() const { return marks_.size() / 2; }

  /// In microseconds. The stream must have finished.
  double median() const {
    std::vector<Microseconds> times(samples());
    for (std::size_t i = 0; i < samples(); ++i) times[i] = marks_[2 * i + 1].time_since(marks_[2 * i]);
    std::ranges::sort(times);
    return times.empty() ? 0 : times[samples() / 2].count();
  }

 private:
  void mark(const Stream& stream) { stream.record(marks_.emplace_back(stream.device(), EventOptions{.timed = true})); }

  std::vector<Event> marks_;
};

/// Each timed replay is queued behind others, which keep the device busy while the host launches.
double time_on_device(const Graph& graph, Microseconds budget) {
  constexpr double kMostLeadingRuns = 8;
  const Stream stream{graph.device()};
  Executable executable = graph.instantiate();
  const auto median = [&](std::size_t samples, int leading_runs) {
    ReplayTimer timer;
    while (timer.samples() < samples) {
      for (int run = 0; run < leading_runs; ++run) executable.replay(stream);
      timer.replay(executable, stream);
    }
    stream.wait();
    return timer.median();
  };
  const double rough = std::max(median(kFewestTimings, 0), 1.0);
  const double leading_runs = std::min(std::ceil(kLaunchMicroseconds / rough), kMostLeadingRuns);
  return median(samples_in(budget, rough * (leading_runs + 1)), static_cast<int>(leading_runs));
}

Graph graph_on_device(const Executor& executor) {
  const LoadedModel& model = executor.model();
  const Stream stream{model.device()};
  Bindings inputs;
  Bindings outputs;
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    if (executor.plan().guards_input(i)) continue;
    const std::span<const std::byte> bytes = executor.inputs()[i].host.bytes();
    stream.upload(bytes, inputs[model.inputs[i].name] = Memory::device(stream.device(), bytes.size()));
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i)
    outputs[model.outputs[i].name] = Memory::device(stream.device(), executor.outputs()[i].memory.size_bytes());
  stream.wait();
  return executor.record(inputs, outputs);
}

/// Those outside conditionals, in the order in which they run.
std::vector<const compiler::Launch*> launches_of(const plan::Segment& segment) {
  std::vector<const compiler::Launch*> all;
  lowering::for_each_run(
      segment.lowered.steps, segment.lowered.slots,
      [&](const lowering::Compute& step, const lowering::Locate&, auto /*iterations*/) {
        for (const compiler::Launch& launch : segment.programs[step.program].schedule.launches) all.push_back(&launch);
      },
      [](auto&&...) {});
  return all;
}

/// What is timed as one: a node, or a whole conditional.
using Nodes = std::vector<std::vector<detail::RecordedNode>>;

/// A segment's nodes are timed in windows of this many. A run times one part of each window, so the number of runs does
/// not grow with the plan.
constexpr std::size_t kWindow = 32;

/// The nodes that one pass times: `count` of them, from `first` nodes into each window.
struct Stretch {
  std::size_t first = 0;
  std::size_t count = 0;

  auto operator<=>(const Stretch&) const = default;
};

/// A segment as several graphs. Every node still runs, and in order, so each finds its real inputs and caches.
class SplitSegment {
 public:
  SplitSegment(const Device& device, const Nodes& nodes, Stretch stretch) {
    std::size_t next = 0;
    const auto add = [&](std::size_t end, bool is_timed) {
      end = std::min(end, nodes.size());
      if (end > next) parts_.push_back({chain_of(device, std::span{nodes}.subspan(next, end - next)), is_timed, {}});
      next = end;
    };
    for (std::size_t window = 0; next < nodes.size(); window += kWindow) {
      add(window + stretch.first, false);
      add(window + stretch.first + stretch.count, true);
    }
  }

  void queue(const SizeBlock& sizes, const Stream& stream) {
    for (Part& part : parts_) {
      sizes.send_to(part.graph);
      const bool is_timed = part.is_timed && part.timer.samples() < kMostTimings;
      is_timed ? part.timer.replay(part.graph, stream) : static_cast<void>(part.graph.replay(stream));
    }
  }

  /// For each window.
  std::vector<double> medians() const {
    std::vector<double> times;
    for (const Part& part : parts_) {
      if (part.is_timed) times.push_back(part.timer.median());
    }
    return times;
  }

 private:
  struct Part {
    Executable graph;
    bool is_timed;
    ReplayTimer timer;
  };

  static Executable chain_of(const Device& device, std::span<const Nodes::value_type> nodes) {
    Graph graph{device, {.chain = true}};
    std::vector<detail::RecordedNode>& own = detail::recording_of(graph).nodes;
    for (const auto& run : nodes) own.insert(own.end(), run.begin(), run.end());
    for (detail::RecordedNode& node : own) node.after.clear();
    // See SizeBlock::launch.
    const auto reader = std::ranges::find_if(own, [](const auto& node) { return !node.params.empty(); });
    if (reader != own.end()) std::get<detail::KernelNode>(reader->work).early_start = false;
    return graph.instantiate();
  }

  std::vector<Part> parts_;
};

/// What is known of one segment on the profiled path.
struct SegmentProfile {
  Nodes nodes;
  std::vector<ProfileStep> steps;
  std::map<Stretch, std::vector<double>> times;

  explicit SegmentProfile(const SegmentGraph& graph) {
    for (const Piece& piece : graph.pieces()) {
      const detail::ExecutableState& state = *detail::Internal::state(piece.graph);
      for (auto node = state.nodes.begin() + state.head; node != state.nodes.end(); node += nodes.back().size())
        nodes.emplace_back(node, node + length_of(*node));
    }
    const std::vector<const compiler::Launch*> launches = launches_of(graph.segment());
    auto launch = launches.begin();
    for (const auto& run : nodes) {
      const detail::RecordedNode& node = run.front();
      if (opens_conditional(node)) {
        steps.push_back({.kind = name_of(node), .segment = graph.id});
        continue;
      }
      ProfileStep step{.geometry = std::get<detail::KernelNode>(node.work).geometry, .segment = graph.id};
      if (node.service == detail::RecordedNode::Service::status) step.kind = name_of(node);
      if (node.service == detail::RecordedNode::Service::none && launch != launches.end()) step.launch = **launch++;
      step.bytes = step.launch ? step.launch->work.bytes : 2 * node.bindings.front().use.memory.size_bytes();
      steps.push_back(std::move(step));
    }
  }

  /// Zero if a run that depends on state has left this segment out of a pass.
  double added_by(std::size_t node) const {
    // A window's first node is timed behind the previous window's last, so that it does not pay for starting a graph.
    const bool begins_window = node > 0 && node % kWindow == 0;
    const Stretch with = begins_window ? Stretch{kWindow - 1, 2} : Stretch{0, node % kWindow + 1};
    const Stretch without{with.first, with.count - 1};
    const std::size_t window = (node - with.first) / kWindow;
    if (!times.contains(with) || (node > 0 && !times.contains(without))) return 0;
    return times.at(with)[window] - (node > 0 ? times.at(without)[window] : 0);
  }
};

class Profiler {
 public:
  explicit Profiler(Executor& executor) : executor_{executor}, stream_{executor.model().device()} {
    Graph graph{stream_.device(), {.chain = true}};
    const Memory byte = Memory::device(stream_.device(), 1);
    // A kernel takes about a microsecond at least.
    while (static_cast<double>(graph.size()) < kLaunchMicroseconds) graph.fill(byte, std::byte{0});
    delay_ = graph.instantiate();
  }

  std::vector<ProfileStep> run(Microseconds budget) {
    const Microseconds one_run = find_path();
    std::size_t longest = 0;
    for (const auto& [id, segment] : segments_) longest = std::max(longest, segment.nodes.size());
    std::vector<Stretch> stretches;
    for (std::size_t count = 1; count <= std::min(longest, kWindow); ++count) stretches.push_back({0, count});
    if (longest > kWindow) stretches.insert(stretches.end(), {{kWindow - 1, 1}, {kWindow - 1, 2}});
    for (const Stretch stretch : stretches)
      time(stretch, samples_in(budget / stretches.size(), one_run.count() + kLaunchMicroseconds));

    std::vector<ProfileStep> steps;
    for (const plan::SegmentId id : order_) {
      SegmentProfile& segment = segments_.at(id);
      for (std::size_t i = 0; i < segment.steps.size(); ++i) {
        ProfileStep& step = steps.emplace_back(std::move(segment.steps[i]));
        step.repeats = repeats_.at(id);
        step.microseconds = segment.added_by(i);
      }
    }
    return steps;
  }

 private:
  /// Returns how long a run takes.
  Microseconds find_path() {
    executor_.start(stream_, true, [&](const SegmentGraph& graph) {
      if (segments_.try_emplace(graph.id, graph).second) order_.push_back(graph.id);
      ++repeats_[graph.id];
      return false;
    });
    executor_.wait();
    const auto start = std::chrono::steady_clock::now();
    executor_.start(stream_, true);
    executor_.wait();
    return std::chrono::steady_clock::now() - start;
  }

  void time(Stretch stretch, std::size_t runs) {
    std::map<plan::SegmentId, SplitSegment> split;
    for (const auto& [id, segment] : segments_) split.try_emplace(id, stream_.device(), segment.nodes, stretch);
    std::set<plan::SegmentId> reached;
    const SegmentGraph::Substitute queue_parts = [&](const SegmentGraph& graph) {
      if (!split.contains(graph.id)) return false;
      reached.insert(graph.id);
      delay_->replay(stream_);
      split.at(graph.id).queue(graph.sizes(), stream_);
      return true;
    };
    for (std::size_t run = 0; run < runs; ++run) executor_.start(stream_, true, queue_parts);
    executor_.wait();
    for (const plan::SegmentId id : reached) segments_.at(id).times[stretch] = split.at(id).medians();
  }

  Executor& executor_;
  Stream stream_;
  std::optional<Executable> delay_;  ///< Keeps the device busy while the host launches a segment's first graph.
  std::map<plan::SegmentId, SegmentProfile> segments_;
  std::map<plan::SegmentId, std::size_t> repeats_;
  std::vector<plan::SegmentId> order_;
};

}  // namespace

double device_time(const Executor& executor, bool with_copies, std::chrono::milliseconds budget) {
  return time_on_device(with_copies ? executor.record({}, {}) : graph_on_device(executor), budget);
}

std::vector<ProfileStep> profile(Executor& executor, std::chrono::milliseconds budget) {
  return Profiler{executor}.run(budget);
}

double copy_bandwidth(const Device& device) {
  const std::size_t bytes = device.info().provider == Provider::cpu ? 1 << 20 : 256 << 20;
  const Memory from = Memory::device(device, bytes);
  Graph fill{device};
  fill.fill(from, std::byte{1});
  fill.instantiate().replay(Stream{device}).wait();
  Graph copy{device};
  copy.copy(from, Memory::device(device, bytes));
  return 2 * static_cast<double>(bytes) / time_on_device(copy, 5ms);
}

}  // namespace reprise::runtime
