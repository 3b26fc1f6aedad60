#include <algorithm>
#include <numeric>

#include "module/compile.hpp"
#include "reprise/native.hpp"
#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

constexpr const char* kLoopKernels = R"(
extern "C" __global__ void count_down(unsigned* left) { --*left; }
extern "C" __global__ void add(unsigned* sum, const unsigned* amount) { *sum += *amount; }
namespace shapes { namespace {
template <class T, int kSize> __global__ void __launch_bounds__(kSize) reverse(T* values) {
  __shared__ T held[kSize];
  held[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = held[kSize - 1 - threadIdx.x] + 1;
} }
__global__ void bump(unsigned* to) { *to += 1; }
__global__ void bump(unsigned* to, unsigned by) { *to += by; }
})";

/// The three ways to run a conditional. Not every device has the first.
enum class Way { driver, guarded, host };

std::atomic<int> waits;

Device device_for(Way way) {
  return test::device_with([&](detail::DeviceState& state) {
    if (way != Way::driver) state.extensions.add_conditional = nullptr;
    state.hip.hipStreamSynchronize = [](driver::hipStream_t stream) {
      return ++waits, detail::state_of(test::device()).hip.hipStreamSynchronize(stream);
    };
  });
}

const Device& opened_for(Way way) {
  static const std::array devices{device_for(Way::driver), device_for(Way::guarded), device_for(Way::host)};
  return devices.at(static_cast<int>(way));
}

class Conditionals : public test::GraphFixture, public ::testing::WithParamInterface<Way> {
 protected:
  Conditionals() : GraphFixture{opened_for(GetParam())} {}

  bool is_drivers() const { return detail::state_of(device).extensions.add_conditional != nullptr; }

  /// Code that was loaded has no source to guard.
  Module loop_module() const {
    const CompileOptions options{.instances = {"shapes::reverse<unsigned, 64>"}};
    return GetParam() == Way::host ? Module::load(device, compile_code_object(test::target(), kLoopKernels, options))
                                   : Module::compile(device, kLoopKernels, options);
  }

  /// Adds cell `left` to cell `sum`, and counts it down. The condition changes in the middle of the pass.
  Graph summing(std::size_t left, std::size_t sum) const {
    Graph body{device};
    body.launch(count_down, {}, cell(left));
    body.launch(add, {}, cell(sum), cell(left));
    body.launch(bump, {}, cell(sum));
    return body;
  }

  /// Returns how often the replay itself waited.
  int run(Executable& executable) const {
    const int before = waits;
    executable.replay(stream);
    const int during = waits - before;
    stream.wait();
    return during;
  }

  const Module loops = loop_module();
  const Kernel<unsigned*> count_down{loops.function("count_down")};
  const Kernel<unsigned*, const unsigned*> add{loops.function("add")};
  const Kernel<unsigned*> bump{loops.function("shapes::bump(unsigned int*)")};
};

TEST_P(Conditionals, ALoopRunsUntilItsConditionIsZeroOrItsBoundIsReached) {
  for (const unsigned most : {0, 1, 5, 21, 1000}) {
    Graph loop{device};
    loop.run_while(cell(0), most, summing(0, 1));
    loop.copy(cell(1), cell(2));
    Executable executable = loop.instantiate();
    for (const unsigned count : {0, 1, 7, 8, 9, 16, 40}) {
      for (const bool is_replay : {true, false}) {
        cells[0] = count;
        cells[1] = 0;
        (is_replay ? executable.replay(stream) : executable.launch(stream)).wait();
        const unsigned left = count - std::min(count, most);
        EXPECT_EQ(cells[0], left) << most << ' ' << count;
        EXPECT_EQ(cells[2], count * (count + 1) / 2 - left * (left + 1) / 2) << most << ' ' << count;
      }
    }
  }
}

TEST_P(Conditionals, ALongLoopTakesFewWaits) {
  graph.run_while(cell(0), UINT32_MAX, summing(0, 1));
  Executable executable = graph.instantiate();
  cells[0] = 400;
  const int waited = run(executable);
  EXPECT_EQ(cells[1], 400 * 401 / 2);
  EXPECT_EQ(waited, is_drivers() ? 0 : GetParam() == Way::host ? 401 : 21);
}

TEST_P(Conditionals, ABranchTakesNoWait) {
  const Pinned<bool> flag{device, 2};
  flag[1] = true;
  graph.run_if(flag.subarray(0, 1), summing(0, 1));
  graph.run_unless(flag.subarray(0, 1), summing(0, 2));
  Executable executable = graph.instantiate();
  for (const bool is_set : {true, false}) {
    flag[0] = is_set;
    std::ranges::copy(std::array{5, 0, 0}, cells.begin());
    EXPECT_EQ(run(executable), GetParam() == Way::host ? 2 : 0);
    EXPECT_EQ(first_cells(3), (std::vector<unsigned>{4, is_set ? 5U : 0U, is_set ? 0U : 5U}));
  }
}

TEST_P(Conditionals, EveryByteOfTheConditionCounts) {
  const Buffer<std::uint64_t> wide{device, 1};
  graph.fill(wide, std::uint64_t{1} << 56);
  graph.run_if(wide, summing(0, 1));
  cells[0] = 3;
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(cells[1], 3);
}

TEST_P(Conditionals, TheyNest) {
  for (const unsigned inner_most : {3, 1000}) {
    Graph odd{device};
    odd.launch(bump, {}, cell(5));
    Graph outer{device};
    outer.copy(cell(0), cell(1));
    outer.run_while(cell(1), inner_most, summing(1, 2));
    outer.run_unless(cell(1), odd);
    outer.launch(count_down, {}, cell(0));
    Graph whole{device};
    whole.run_while(cell(0), 100, outer);
    std::ranges::fill(cells, 0);
    cells[0] = 5;
    whole.instantiate().replay(stream).wait();
    EXPECT_EQ(cells[2], inner_most == 3 ? 12 + 9 + 6 + 3 + 1 : 15 + 10 + 6 + 3 + 1);
    EXPECT_EQ(cells[5], inner_most == 3 ? 3 : 5);
  }
}

TEST_P(Conditionals, ABodyMayHoldTemplatesOverloadsAndSharedMemory) {
  Graph body{device};
  body.launch(loops.kernel<unsigned*>("shapes::reverse<unsigned int, 64>"), {1, 64}, cell(64, 64));
  body.launch(loops.kernel<unsigned*, unsigned>("shapes::bump(unsigned int*, unsigned int)"), {}, cell(1), 10);
  body.launch(count_down, {}, cell(0));
  graph.run_while(cell(0), 4, body);
  Executable executable = graph.instantiate();
  std::iota(cells.begin() + 64, cells.begin() + 128, 0);
  cells[0] = 3;
  EXPECT_EQ(run(executable), GetParam() == Way::host ? 4 : 0);
  EXPECT_EQ(cells[1], 30);
  EXPECT_EQ(cells[64], 66);
}

TEST_P(Conditionals, ABodyMayHoldCallbacksAndModuleVariables) {
  const Module counter = Module::compile(device, test::kCounter);
  int calls = 0;
  Graph ticks{device};
  ticks.launch(counter.kernel<>("tick"), {});
  Graph body{device};
  body.run_if(cell(0), ticks);
  body.call([&] { ++calls; });
  body.launch(count_down, {}, cell(0));
  graph.run_while(cell(0), 100, body);
  graph.copy(counter.global("count"), cell(1));
  cells[0] = 6;
  graph.instantiate().replay(stream).wait();
  EXPECT_EQ(calls, 6);
  EXPECT_EQ(cells[1], 6);
}

TEST_P(Conditionals, ParamsAndChangesReachTheBody) {
  const Param<unsigned> amount{2};
  Graph body{device};
  const Node adding = body.launch(add, {}, cell(1), amount);
  body.launch(count_down, {}, cell(0));
  const Node before = graph.launch(put, {}, cell(0), 20);
  const Node loop = graph.run_while(cell(0), 100, body);
  Executable executable = graph.instantiate();
  executable.replay(stream);
  executable.set(amount, 3);
  executable.set_argument(loop[adding], 0, cell(2));
  executable.replay(stream);
  executable.rebind(cell(0), cell(9));
  executable.set_argument(before, 1, 30U);
  executable.set_argument(loop[adding], 0, cell(3));
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(4), (std::vector<unsigned>{0, 40, 60, 90}));
  EXPECT_ERROR(invalid_argument, "there is no node 2 in a graph of 2", loop[Node{2}]);
}

TEST_P(Conditionals, EdgesReachOnlyItsEnds) {
  const Node first = graph.launch(put, {}, cell(0), 3);
  const Node apart = graph.launch(put, {}, cell(8), 1);
  const Node loop = graph.run_while(cell(0), 9, summing(0, 1));
  const Node reader = graph.copy(cell(1), cell(2));
  const Node other = graph.launch(put, {}, cell(9), 1);
  EXPECT_WAITS(loop, first.index);
  EXPECT_WAITS(reader, loop.index + loop.count - 1);
  graph.order(apart, loop[Node{1}]);
  graph.order(loop[Node{0}], other);
  graph.order(loop[Node{0}], loop[Node{2}]);
  EXPECT_WAITS(Node{loop.index}, first.index, apart.index);
  EXPECT_WAITS(other, loop.index + loop.count - 1);

  Graph outer{device};
  outer.embed(graph);
  Executable executable = outer.instantiate();
  executable.replay(stream).wait();
  EXPECT_EQ(cells[2], 6);
  EXPECT_EQ(executable.profile(stream).at(2).node, loop);
  EXPECT_NE(graph.dot().find("2: while\\nat most 9 times"), std::string::npos);
  EXPECT_ERROR(unsupported, "no conditionals", native::make_graph(executable));
}

INSTANTIATE_TEST_SUITE_P(Ways, Conditionals, ::testing::Values(Way::driver, Way::guarded, Way::host));

TEST(Conditional, AWrongOneAddsNothing) {
  Graph graph{test::device()};
  const Graph body{test::device()};
  EXPECT_ERROR(invalid_argument, "not 0 bytes", graph.run_if({}, body));
  EXPECT_ERROR(invalid_argument, "not 12 bytes", graph.run_if(Buffer<int>{test::device(), 3}, body));
  EXPECT_ERROR(invalid_argument, "cannot be used on", graph.run_if(Buffer<int>{test::other_device(), 1}, body));
  EXPECT_ERROR(invalid_argument, "cannot be embedded",
               graph.run_if(Buffer<int>{test::device(), 1}, Graph{test::other_device()}));
  EXPECT_EQ(graph.size(), 0);
}

TEST(Conditional, TheHostStepsInIfTheDriversOwnDoNotWork) {
  const Device broken = test::device_with([](detail::DeviceState& state) {
    state.extensions.make_condition = [](auto...) { return driver::hipErrorNotSupported; };
  });
  const Pinned<int> cells{broken, 2};
  cells[0] = 1;
  cells[1] = 0;
  Graph body{broken};
  body.swap(cells.subarray(0, 1), cells.subarray(1, 1));
  Graph graph{broken};
  graph.run_while(cells.subarray(0, 1), 4, body);
  graph.instantiate().replay(Stream{broken}).wait();
  EXPECT_EQ(cells[1], 1);
}

}  // namespace
}  // namespace reprise
