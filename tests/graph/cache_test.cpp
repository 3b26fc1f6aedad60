#include "graph/graph_cache.hpp"
#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

class GraphCache : public test::GraphFixture {
 protected:
  GraphCache() { clear_graph_cache(); }

  /// Hits, misses, updates and evictions since the last call.
  std::vector<std::uint64_t> news() {
    const GraphCacheStats now = graph_cache_stats();
    const GraphCacheStats then = std::exchange(last_, now);
    return {now.hits - then.hits, now.misses - then.misses, now.updates - then.updates, now.evictions - then.evictions};
  }

  void run_puts(std::size_t count, unsigned value) {
    Graph puts{device, {.chain = true}};
    for (std::size_t index = 0; index < count; ++index) puts.launch(put, {}, cell(index), value);
    puts.instantiate().replay(stream).wait();
  }

 private:
  GraphCacheStats last_ = graph_cache_stats();
};

#define EXPECT_NEWS(...) EXPECT_EQ(news(), std::vector<std::uint64_t>({__VA_ARGS__}))

TEST_F(GraphCache, TheSameStructureIsReusedWithOnlyItsChangesApplied) {
  const auto run = [&](std::size_t first, unsigned threads, unsigned value) {
    Graph same{device};
    same.launch(put, {}, cell(99), 1);
    same.launch(module.kernel<unsigned*, unsigned>("put"), {1, threads}, cell(first, threads), value);
    same.instantiate().replay(stream).wait();
  };
  run(0, 1, 7);
  EXPECT_NEWS(0, 1, 0, 0);
  run(0, 1, 7);
  EXPECT_NEWS(1, 0, 0, 0);
  run(1, 1, 8);
  run(1, 2, 8);
  EXPECT_NEWS(2, 0, 2, 0);
  EXPECT_EQ(std::vector(&cells[0], &cells[4]), (std::vector{7U, 8U, 8U, 0U}));
}

TEST_F(GraphCache, AReusedGraphTakesNewParamsAndCopies) {
  for (const unsigned round : {1, 2, 3}) {
    const Buffer<unsigned> log{device, 2};
    Graph same{device};
    same.fill(log, {});
    same.launch(append, {}, log, Param{10 * round});
    same.copy(log.subarray(1, 1), cell(round));
    same.instantiate().replay(stream).wait();
  }
  EXPECT_EQ(news()[0], 2);
  EXPECT_EQ(std::vector(&cells[1], &cells[4]), (std::vector{10U, 20U, 30U}));
}

TEST_F(GraphCache, OtherKernelsOrAGraphInUseMiss) {
  graph.launch(put, {}, cell(0), 1);
  const Executable in_use = graph.instantiate();
  graph.instantiate();
  Graph other{device};
  other.launch(Module::compile(device, test::kKernels).kernel<unsigned*, unsigned>("put"), {}, cell(0), 1);
  other.instantiate();
  EXPECT_NEWS(0, 3, 0, 0);
}

TEST_F(GraphCache, OtherEdgesMiss) {
  for (const int second : {1, 0}) {
    Graph two{device};
    two.launch(put, {}, cell(0), 1);
    two.launch(put, {}, cell(second), 2);
    two.instantiate().replay(stream).wait();
  }
  EXPECT_EQ(cells[0], 2);
  // On AMD both are the same chain.
  EXPECT_EQ(news()[1], detail::state_of(device).is_amd() ? 1 : 2);
}

TEST_F(GraphCache, IsBoundedAndDropsTheOldest) {
  constexpr std::size_t kCapacity = detail::graph_cache::kCapacity;
  for (std::size_t count = 1; count <= kCapacity + 1; ++count) run_puts(count, 1);
  EXPECT_NEWS(0, kCapacity + 1, 0, 1);
  EXPECT_EQ(graph_cache_stats().entries, kCapacity);
  run_puts(2, 1);
  run_puts(1, 1);
  EXPECT_NEWS(1, 1, 0, 1);
  clear_graph_cache();
  EXPECT_EQ(graph_cache_stats().entries, 0);
}

TEST_F(GraphCache, AGraphIsRetiredAfterItsBudgetOfUpdates) {
  constexpr std::size_t kBudget = detail::DriverGraph::kUpdateBudget;
  for (unsigned value = 0; value <= kBudget / 512 + 2; ++value) run_puts(512, value);
  EXPECT_NEWS(kBudget / 512 + 1, 2, kBudget + 512, 1);
}

TEST_F(GraphCache, AFailedUpdateFallsBackToInstantiating) {
  const Device faulty = test::device_with([](detail::DeviceState& state) {
    state.hip.hipGraphExecKernelNodeSetParams = [](auto...) { return driver::hipErrorOutOfMemory; };
  });
  const auto its_put = Module::compile(faulty, test::kKernels).kernel<unsigned*, unsigned>("put");
  const Pinned<unsigned> out{faulty, 1};
  for (const unsigned value : {1, 2}) {
    Graph same{faulty};
    same.launch(its_put, {}, out, value);
    same.instantiate().replay(Stream{faulty}).wait();
    EXPECT_EQ(out[0], value);
  }
  EXPECT_NEWS(0, 2, 0, 0);
}

TEST_F(GraphCache, ServesSeveralThreads) {
  std::vector<std::future<bool>> results;
  for (unsigned thread = 0; thread < 4; ++thread) {
    results.push_back(std::async(std::launch::async, [this, thread] {
      const Stream own{device};
      for (unsigned value = 1; value <= 100; ++value) {
        Graph same{device};
        same.launch(put, {}, cell(thread), value);
        same.instantiate().replay(own).wait();
        if (cells[thread] != value) return false;
      }
      return true;
    }));
  }
  for (auto& result : results) EXPECT_TRUE(result.get());
  EXPECT_LE(news()[1], 4);
}

}  // namespace
}  // namespace reprise
