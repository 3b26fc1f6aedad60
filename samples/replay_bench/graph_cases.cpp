#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <memory>

#include "samples/replay_bench/raw.hpp"

namespace reprise::bench {
namespace {

constexpr Geometry kOneThread{1, 1};

/// One graph, instantiated both by Reprise and by hand. An executable's time depends on where the driver happens to
/// place it, so there are several of each, and the rounds rotate through them.
struct Pair {
  Pair(const Rig& rig, const Graph& graph, std::vector<RawKernel> raw, Topology topology) : kernels{std::move(raw)} {
    for (std::size_t copy = 0; copy < (kernels.size() <= 1000 ? 8 : 1); ++copy) {
      ours_.push_back(graph.instantiate());
      theirs_.emplace_back(rig, kernels, topology);
    }
  }

  Executable& ours(std::size_t round) { return ours_[round % ours_.size()]; }
  RawGraph& theirs(std::size_t round) { return theirs_[round % theirs_.size()]; }

  std::vector<RawKernel> kernels;
  unsigned runs = 0;
  unsigned sum = 0;  ///< Of the amounts that the runs were given.

 private:
  std::vector<Executable> ours_;
  std::vector<RawGraph> theirs_;
};

/// The three ways to run a graph as it stands.
std::vector<Way> replays(const Rig& rig, const std::shared_ptr<Pair>& pair) {
  const auto count = [pair] { ++pair->runs; };
  return {{"reprise", [&rig, pair](std::size_t round) { pair->ours(round).replay(rig.stream).wait(); }, count},
          {"driver", [pair](std::size_t round) { pair->theirs(round).replay_and_wait(); }, count},
          {"launches", [raw = RawStream{rig}, pair](std::size_t) { raw.launch_and_wait(pair->kernels); }, count}};
}

std::shared_ptr<Pair> adding_chain(const Rig& rig, const Buffer<unsigned>& cell, unsigned nodes) {
  Graph graph{rig.device};
  for (unsigned node = 0; node < nodes; ++node) graph.launch(rig.add, kOneThread, cell, 1U);
  return std::make_shared<Pair>(rig, graph, std::vector(nodes, RawKernel{rig.add, cell.device_address(), 1U}),
                                Topology::chain);
}

Contest chain(const Rig& rig, unsigned nodes) {
  const Buffer<unsigned> cell = rig.zeros(1);
  const auto pair = adding_chain(rig, cell, nodes);
  return {replays(rig, pair), [=, &rig] { require(rig.read(cell)[0] == pair->runs * nodes, "the chain's count"); }};
}

/// The first node counts the runs, and each other adds that count to a cell of its own.
Contest fan(const Rig& rig, unsigned nodes) {
  const Buffer<unsigned> cells = rig.zeros(nodes);
  const Array<unsigned> root = cells.subarray(0, 1);
  Graph graph{rig.device};
  graph.launch(rig.add, kOneThread, root, 1U);
  std::vector kernels{RawKernel{rig.add, root.device_address(), 1U}};
  for (unsigned node = 1; node < nodes; ++node) {
    const Array<unsigned> leaf = cells.subarray(node, 1);
    graph.launch(rig.add_from, kOneThread, leaf, root);
    kernels.emplace_back(rig.add_from, leaf.device_address(), root.device_address());
  }
  const auto pair = std::make_shared<Pair>(rig, graph, std::move(kernels), Topology::fan);
  return {replays(rig, pair), [=, &rig] {
            std::vector expected(nodes, pair->runs * (pair->runs + 1) / 2);
            expected[0] = pair->runs;
            require(rig.read(cells) == expected, "the fan's counts");
          }};
}

/// Gives every run a new amount, which each of `nodes` nodes takes by value. Only `ours` differs between the cases.
Contest changing(const Rig& rig, const Buffer<unsigned>& cell, const std::shared_ptr<Pair>& pair, Way ours) {
  ours.before = [pair] { pair->sum += ++pair->runs; };
  const auto update = [pair](std::size_t round) {
    pair->kernels[0].amount = pair->runs;
    pair->theirs(round).update_all(pair->kernels[0]);
    pair->theirs(round).replay_and_wait();
  };
  const auto launch = [raw = RawStream{rig}, pair](std::size_t) {
    for (RawKernel& kernel : pair->kernels) kernel.amount = pair->runs;
    raw.launch_and_wait(pair->kernels);
  };
  return {{ours, {"driver", update, ours.before}, {"launches", launch, ours.before}}, [=, &rig] {
            require(rig.read(cell)[0] == pair->sum * static_cast<unsigned>(pair->kernels.size()), "the amounts' sum");
          }};
}

Contest changed_values(const Rig& rig, unsigned nodes) {
  const Buffer<unsigned> cell = rig.zeros(1);
  const auto pair = adding_chain(rig, cell, nodes);
  const auto update = [=, &rig](std::size_t round) {
    Executable& executable = pair->ours(round);
    for (std::size_t node = 0; node < nodes; ++node) executable.set_argument(Node{node}, 1, pair->runs);
    executable.replay(rig.stream).wait();
  };
  return changing(rig, cell, pair, {"reprise", update});
}

Contest changed_param(const Rig& rig, unsigned nodes) {
  const Buffer<unsigned> cell = rig.zeros(1);
  const Param<unsigned> amount{1};
  Graph graph{rig.device};
  for (unsigned node = 0; node < nodes; ++node) graph.launch(rig.add_from, kOneThread, cell, amount);
  const auto pair = std::make_shared<Pair>(
      rig, graph, std::vector(nodes, RawKernel{rig.add, cell.device_address(), 1U}), Topology::chain);
  const auto update = [=, &rig](std::size_t round) {
    pair->ours(round).set(amount, pair->runs);
    pair->ours(round).replay(rig.stream).wait();
  };
  Contest contest = changing(rig, cell, pair, {"reprise", update});
  const auto still = std::make_shared<Pair>(rig, graph, pair->kernels, Topology::chain);
  const auto count = [pair] { ++pair->sum; };
  contest.ways.push_back({"unchanged", replays(rig, still)[0].run, count});
  contest.ways.push_back({"driver_unchanged", replays(rig, still)[1].run, count});
  return contest;
}

/// 1 KiB from ordinary host memory, through a kernel, and back.
Contest round_trip(const Rig& rig) {
  constexpr unsigned kCount = 256;
  struct Host {
    std::array<unsigned, kCount> sent{}, received{};
  };
  const auto host = std::make_shared<Host>();
  const Pinned<unsigned> in{rig.device, kCount}, out{rig.device, kCount};
  const Buffer<unsigned> dry{rig.device, kCount}, wet{rig.device, kCount};

  Graph mapped{rig.device};
  mapped.launch(rig.twice, {1, kCount}, in, out);
  const RawKernel kernel{rig.twice, in.device_address(), out.device_address(), kCount};
  Contest contest{replays(rig, std::make_shared<Pair>(rig, mapped, std::vector{kernel}, Topology::chain))};

  Graph copying{rig.device};
  copying.copy(in, dry);
  copying.launch(rig.twice, {1, kCount}, dry, wet);
  copying.copy(wet, out);
  const auto copies = std::make_shared<Executable>(copying.instantiate());
  contest.ways.push_back({"reprise_copies", [&rig, copies](std::size_t) { copies->replay(rig.stream).wait(); }});

  for (Way& way : contest.ways) {
    way.before = [host] { std::ranges::fill(host->sent, host->sent[0] + 1); };
    way.run = [=, run = way.run](std::size_t round) {
      std::ranges::copy(host->sent, in.begin());
      run(round);
      std::ranges::copy(out, host->received.begin());
    };
    way.after = [host] { require(std::ranges::count(host->received, 2 * host->sent[0]) == kCount, "the reply"); };
  }
  return contest;
}

/// Chains of `nodes` and of ten times as many, in which each node has a range of memory of its own to track.
Contest build(const Rig& rig, unsigned nodes, bool instantiates) {
  struct Built {
    std::optional<Graph> graph;
    std::optional<Executable> ours;
    std::optional<RawGraph> theirs;
  };
  const auto built = std::make_shared<Built>();
  Contest contest;
  for (const unsigned size : {nodes, 10 * nodes}) {
    const Buffer<unsigned> cells{rig.device, size + 1};
    const auto record = [=, &rig](std::size_t) {
      Graph& graph = built->graph.emplace(rig.device);
      for (unsigned node = 0; node < size; ++node) {
        graph.launch(rig.add_from, kOneThread, cells.subarray(node + 1, 1), cells.subarray(node, 1));
      }
      if (instantiates) built->ours = graph.instantiate();
    };
    const auto by_hand = [=, &rig](std::size_t) {
      auto* const first = static_cast<unsigned*>(cells.device_address());
      std::vector<RawKernel> kernels;
      kernels.reserve(size);
      for (unsigned node = 0; node < size; ++node) kernels.emplace_back(rig.add_from, first + node + 1, first + node);
      built->theirs.emplace(rig, kernels, Topology::chain);
    };
    // Without the trim, only the small graph would find its heap pages already mapped, which would favour it.
    const auto start_cold = [] {
      clear_graph_cache();
      ::malloc_trim(0);
    };
    const auto check = [=, &rig] {
      if (instantiates) {
        std::vector<unsigned> seeded(size + 1);
        seeded[0] = 1;
        rig.stream.upload(std::as_bytes(std::span{seeded}), cells);
        built->ours ? built->ours->replay(rig.stream).wait() : built->theirs->replay_and_wait();
        require(rig.read(cells) == std::vector(size + 1, 1U), "what the built graph computes");
      } else {
        require(built->graph->dependencies(Node{size - 1}) == std::vector{Node{size - 2}}, "the last edge");
      }
      built->graph.reset();
      built->ours.reset();
      built->theirs.reset();
    };
    const char* suffix = size == nodes ? "" : "_10x";
    contest.ways.push_back({fmt::format("reprise{}", suffix), record, start_cold, check});
    if (instantiates) contest.ways.push_back({fmt::format("driver{}", suffix), by_hand, start_cold, check});
  }
  return contest;
}

}  // namespace

std::vector<Case> graph_cases(bool is_smoke) {
  std::vector<Case> cases;
  for (const Topology topology : {Topology::chain, Topology::fan}) {
    const bool is_chain = topology == Topology::chain;
    for (unsigned nodes = is_chain ? 1 : 10; nodes <= (is_smoke ? 100 : 10'000); nodes *= 10) {
      const std::string name = fmt::format("{}/{}", is_chain ? "chain" : "fan", nodes);
      Ratio ratio{"replay / hand-written graph", "reprise", "driver"};
      if (is_chain && (nodes == 1 || nodes == 100 || nodes == 1000)) ratio.at_most = 1.03;
      const auto set_up = [=](const Rig& rig) { return is_chain ? chain(rig, nodes) : fan(rig, nodes); };
      const int rounds = std::clamp(static_cast<int>((is_chain ? 64'000 : 16'000) / nodes), 8, 400);
      cases.push_back({name, set_up, rounds, nodes <= 100 ? 7 : 3, {ratio}});
    }
  }
  cases.push_back({"param/100",
                   [](const Rig& rig) { return changed_param(rig, 100); },
                   160,
                   7,
                   {{"changed Param / unchanged", "reprise", "unchanged", 1.1},
                    {"changed Param / hand-written, unchanged", "reprise", "driver_unchanged"},
                    {"changed Param / hand-written updates", "reprise", "driver"}}});
  cases.push_back({"by_value/100",
                   [](const Rig& rig) { return changed_values(rig, 100); },
                   160,
                   7,
                   {{"changed values / hand-written updates", "reprise", "driver", 1.1}}});
  cases.push_back(
      {"round_trip/1KiB", round_trip, 400, 7, {{"replay / hand-written mapped graph", "reprise", "driver", 1.1}}});

  const unsigned nodes = is_smoke ? 100 : 10'000;
  const std::string sizes = fmt::format("{} / {} nodes", 10 * nodes, nodes);
  cases.push_back({fmt::format("record/{}", nodes),
                   [=](const Rig& rig) { return build(rig, nodes, false); },
                   11,
                   1,
                   {{sizes, "reprise_10x", "reprise", 12}}});
  cases.push_back({fmt::format("record_and_instantiate/{}", nodes),
                   [=](const Rig& rig) { return build(rig, nodes, true); },
                   3,
                   1,
                   {{sizes, "reprise_10x", "reprise", 12}, {sizes + ", hand-written", "driver_10x", "driver"}}});
  return cases;
}

}  // namespace reprise::bench
