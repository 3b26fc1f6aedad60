#include "reprise/session.hpp"

#include <gmock/gmock.h>

#include <future>

#include "runtime/differential.hpp"
#include "support/onnx_writer.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

template <class T>
Tensor tensor_of(const std::vector<T>& values) {
  Tensor tensor{element_type_of<T>(), {std::ssize(values)}};
  std::ranges::copy(values, tensor.mutable_values<T>().begin());
  return tensor;
}

Tensor ids(const std::vector<std::int64_t>& values) { return tensor_of(values); }

std::vector<float> floats(std::span<const float> values) { return {values.begin(), values.end()}; }

/// y = {10, 20, 30}[ids]
Model lookup() {
  return Model::from_bytes(test_device(), OnnxGraph{}
                                              .input("ids", int64, {"n"})
                                              .initializer("table", tensor_of<float>({10, 20, 30}))
                                              .node("Gather", {"table", "ids"}, {"y"})
                                              .output("y", float32, {"n"})
                                              .model());
}

Model reshaper() {
  return Model::from_bytes(test_device(), OnnxGraph{}
                                              .input("x", float32, {4})
                                              .input("shape", int64, {2})
                                              .node("Reshape", {"x", "shape"}, {"y"})
                                              .output("y", float32)
                                              .model());
}

TEST(Model, ListsWhatARunMustBeGiven) {
  const Model model = lookup();
  ASSERT_EQ(model.inputs().size(), 1);
  EXPECT_EQ(model.inputs()[0].name, "ids");
  EXPECT_EQ(model.inputs()[0].type, int64);
  EXPECT_THAT(model.inputs()[0].shape, ElementsAre(-1));
  EXPECT_FALSE(reshaper().outputs().at(0).has_rank);
}

TEST(Session, ResultsOutliveLaterRunsAndEvictedPlans) {
  for (const bool use_graphs : {true, false}) {
    Session session{lookup(), {.max_plans = 1, .use_graphs = use_graphs}};
    const Tensors first = session.run({{"ids", ids({2, 0})}});
    EXPECT_THAT(floats(session.run({{"ids", ids({1, -1})}}).at("y").values<float>()), ElementsAre(20, 30));
    EXPECT_THAT(floats(session.run({{"ids", ids({0, 0, 1})}}).at("y").values<float>()), ElementsAre(10, 10, 20));
    EXPECT_EQ(session.run({{"ids", ids({})}}).at("y").size(), 0);
    EXPECT_THAT(floats(first.at("y").values<float>()), ElementsAre(30, 10));
  }
}

TEST(Session, AnIndexOutOfRangeNamesItsNodeAndTheNextRunWorks) {
  Session session{lookup()};
  for (const std::int64_t bad : {std::int64_t{3}, std::int64_t{-4}, std::int64_t{1} << 32}) {
    EXPECT_THAT(
        [&] {
          session.run({{"ids", ids({0, bad})}});
        },
        ThrowsMessage<Error>(HasSubstr("y (Gather): an index is out of range")));
    EXPECT_THAT(floats(session.run({{"ids", ids({1, 2})}}).at("y").values<float>()), ElementsAre(20, 30));
  }
}

TEST(Session, NamesEachMistake) {
  Session session{lookup()};
  session.run({{"ids", ids({0, 1})}});
  const auto refuses = [&](const Tensors& inputs, const char* message) {
    EXPECT_THAT([&] { session.run(inputs); }, ThrowsMessage<Error>(HasSubstr(message)));
  };
  refuses({}, "'ids' was not given");
  refuses({{"id", ids({0})}}, "no input 'id'; it has 'ids'");
  refuses({{"ids", tensor_of<float>({0, 1})}}, "must be int64, not float32");
  refuses({{"ids", Tensor{int64, {1, 2}}}}, "must have the shape [?], not [1, 2]");
  EXPECT_THAT([&] { session.prepare(); }, ThrowsMessage<Error>(HasSubstr("'ids' open")));
  EXPECT_THAT([&] { session.prepare({{"ids", {-1}}}); }, ThrowsMessage<Error>(HasSubstr("negative")));
  EXPECT_THAT([&] { session.prepare({{"ids", {1L << 62}}}); }, ThrowsMessage<Error>(HasSubstr("'ids'")));
  EXPECT_THAT([&] { session.prepare({{"ids", {1L << 40}}}); }, ThrowsMessage<Error>(HasSubstr("tensor_bytes")));
  EXPECT_THROW(Session(lookup(), {.max_plans = 0}), Error);
  EXPECT_EQ(session.run({{"ids", ids({0, 1})}}).size(), 1);
}

TEST(Session, AValueThatDecidesAShapeChoosesThePlan) {
  Session session{reshaper()};
  const Tensor x = tensor_of<float>({1, 2, 3, 4});
  EXPECT_THAT(session.run({{"x", x}, {"shape", ids({2, 2})}}).at("y").shape(), ElementsAre(2, 2));
  EXPECT_THAT(session.run({{"x", x}, {"shape", ids({4, 1})}}).at("y").shape(), ElementsAre(4, 1));

  Plan plan = session.prepare({}, {{"shape", ids({1, 4})}});
  plan.input<std::int64_t>("shape")[0] = 2;
  EXPECT_THAT([&] { plan.replay(Stream{test_device()}); }, ThrowsMessage<Error>(HasSubstr("'shape' decides a shape")));
}

TEST(Session, SessionsOfOneModelRunSideBySide) {
  const Model model = lookup();
  std::vector<std::future<bool>> threads;
  for (std::int64_t id = 0; id < 3; ++id) {
    threads.push_back(std::async(std::launch::async, [&model, id] {
      Session session{model};
      bool right = true;
      for (int run = 0; run < 50; ++run) {
        const Tensors results = session.run({{"ids", ids(std::vector<std::int64_t>(2 + run % 2, id))}});
        right = right && results.at("y").values<float>()[1] == static_cast<float>(10 * (id + 1));
      }
      return right;
    }));
  }
  for (std::future<bool>& thread : threads) EXPECT_TRUE(thread.get());
}

TEST(Plan, OnGfx12ReachesPinnedMemoryOnlyThroughCopies) {
  const auto nodes_on = [](const char* spec) {
    const Device device = Device::open(spec);
    const auto model =
        OnnxGraph{}.input("x", float32, {"8"}).node("Neg", {"x"}, {"y"}).output("y", float32, {"8"}).model();
    Plan plan = Session{Model::from_bytes(device, model)}.prepare({{"x", {8}}});
    Graph graph{device};
    plan.add_to(graph, {}, {});
    return graph.size();
  };
  EXPECT_EQ(nodes_on("cpu:gfx1151"), 1);
  EXPECT_EQ(nodes_on("cpu:gfx1201"), 3);
}

TEST(Plan, OutlivesItsSessionAndKeepsItsMemoryInPlace) {
  Plan plan = Session{lookup()}.prepare({{"ids", {2}}});
  const Stream stream{test_device()};
  const std::span<std::int64_t> input = plan.input<std::int64_t>("ids");
  const std::span<const float> output = plan.output<float>("y");
  input[0] = 2;
  plan.replay(stream).wait();
  EXPECT_THAT(floats(output), ElementsAre(30, 10));
  input[1] = 1;
  plan.launch(stream).wait();
  EXPECT_THAT(floats(output), ElementsAre(30, 20));
  EXPECT_EQ(plan.kernel_count(), 1);
  EXPECT_THROW(plan.input<float>("ids"), Error);
  EXPECT_THROW(plan.output<float>("z"), Error);
}

constexpr std::string_view kAround = R"(
extern "C" __global__ void count(long long* ids, const int* first) { ids[threadIdx.x] = *first + threadIdx.x; }
extern "C" __global__ void halve(const float* y, float* halves) { halves[threadIdx.x] = y[threadIdx.x] / 2; }
)";

TEST(Plan, RunsBetweenAUsersKernels) {
  const Device& device = test_device();
  const Module own = Module::compile(device, kAround);
  Plan plan = Session{lookup()}.prepare({{"ids", {2}}});
  // Memory that is not aligned for wide accesses must work too.
  for (const std::size_t offset : {0, 1}) {
    const Array<std::int64_t> indices = Buffer<std::int64_t>{device, 3}.subarray(offset, 2);
    const Array<float> y = Buffer<float>{device, 3}.subarray(offset, 2);
    const Pinned<float> halves{device, 2};
    const Param<int> first{0};
    Graph graph{device};
    graph.launch(own.kernel<std::int64_t*, const int*>("count"), {1, 2}, indices, first);
    plan.add_to(graph, {{"ids", indices}}, {{"y", y}});
    graph.launch(own.kernel<const float*, float*>("halve"), {1, 2}, y, halves);
    Executable whole = graph.instantiate();
    const auto run_from = [&](int value) {
      whole.set(first, value);
      whole.replay(Stream{device}).wait();
      plan.check();
      return floats(halves.span());
    };
    EXPECT_THAT(run_from(0), ElementsAre(5, 10));
    EXPECT_THAT([&] { run_from(2); }, ThrowsMessage<Error>(HasSubstr("out of range")));
    EXPECT_THAT(run_from(1), ElementsAre(10, 15));
  }
}

TEST(Plan, RefusesMemoryThatDoesNotFitAndAddsNothing) {
  const Plan plan = Session{reshaper()}.prepare({}, {{"shape", ids({2, 2})}});
  const Buffer<float> memory{test_device(), 6};
  Graph graph{test_device()};
  const auto refuses = [&](const Bindings& inputs, const Bindings& outputs, const char* message) {
    EXPECT_THAT([&] { plan.add_to(graph, inputs, outputs); }, ThrowsMessage<Error>(HasSubstr(message)));
  };
  refuses({{"x", memory}}, {}, "takes 16 bytes, not 24");
  refuses({{"y", memory.subarray(0, 4)}}, {}, "no input 'y'");
  refuses({{"shape", memory.subarray(0, 4)}}, {}, "decides a shape");
  refuses({{"x", memory.subarray(0, 4)}}, {{"y", memory.subarray(2, 4)}}, "overlaps");
  EXPECT_EQ(graph.size(), 0);
}

TEST(Loader, PlansOfDifferentLengthsShareTheirWeights) {
  ProgramLoader loader{test_device()};
  const auto load = [&](std::int64_t rows) {
    Programs p;
    const ir::Value weights = p.fixed(float32, {1, 16, 16});
    return loader.load(p.with_outputs({p.contract(p.given(float32, {1, rows, 16}), weights)}));
  };
  const LoadedProgram first = load(16);
  EXPECT_EQ(first.constants.begin()->second, load(40).constants.begin()->second);
}

}  // namespace
}  // namespace reprise::testing
