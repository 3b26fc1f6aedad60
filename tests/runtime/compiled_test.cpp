// Models that were compiled into a folder. The reference is the ONNX model in a session, bit for bit.
#include <cstdlib>

#include "core/file.hpp"
#include "reprise/compile.hpp"
#include "runtime/models.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::ElementsAre;

class Compiled : public ::testing::Test {
 protected:
  ~Compiled() override { std::filesystem::remove_all(folder_); }

  /// The ONNX file is gone afterwards.
  Model compile(const OnnxGraph& graph, CompileModelOptions options) {
    write_file(folder_ / "model.onnx", graph.model());
    options.device = counted_device();
    report = compile_model(folder_ / "model.onnx", folder_, options);
    std::filesystem::remove(folder_ / "model.onnx");
    return Model::load(counted_device(), folder_);
  }

  CompileModelReport report;

 private:
  static std::filesystem::path new_folder() {
    std::string name = std::filesystem::temp_directory_path() / "compiled-XXXXXX";
    return mkdtemp(name.data());
  }

  std::filesystem::path folder_ = new_folder();
};

void expect_same(Session& compiled, Session& source, const Tensors& inputs) {
  const Tensors actual = compiled.run(inputs);
  for (const auto& [name, expected] : source.run(inputs)) {
    ASSERT_EQ(actual.at(name).shape(), expected.shape()) << name;
    EXPECT_TRUE(std::ranges::equal(actual.at(name).bytes(), expected.bytes())) << name;
  }
}

Tensor signs(Shape shape, std::size_t positives) {
  Tensor x{float32, std::move(shape)};
  for (std::size_t i = 0; i < x.size(); ++i)
    x.mutable_values<float>()[i] = (i < positives ? 0.37F : -0.11F) * (1.F + i % 7);
  return x;
}

TEST_F(Compiled, ALoopOnDataNeedsNoCutAtAFixedShapeOrARange) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("state", float32, {"n"});
  body.node("Add", {"state", "state"}, {"next"}).node("ReduceSum", {"next"}, {"total"}, {{"keepdims", 0}});
  body.node("Less", {"total", "limit"}, {"more"}).output("more").output("next");
  for (const bool is_range : {false, true}) {
    OnnxGraph graph;
    is_range ? graph.input("x", float32, {"n"}) : graph.input("x", float32, {2});
    graph.initializer("limit", number(100)).initializer("yes", truth(true));
    graph.node("Loop", {"", "yes", "x"}, {"y"}, {{"body", body}}).output("y");
    Session session{compile(graph, {.shapes = {{"x", {{2}, {is_range ? 4 : 2}}}}})};
    EXPECT_THAT(values(session.run({{"x", list({1, 2})}}).at("y")), ElementsAre(64, 128));
    EXPECT_THAT(values(session.run({{"x", list({20, 20})}}).at("y")), ElementsAre(80, 80));
    EXPECT_FALSE(session.prepare({{"x", {2}}}).has_cuts());
  }
}

OnnxGraph attending() {
  OnnxGraph graph;
  graph.input("x", float32, {"batch", "length", 16}).initializer("w", signs({16, 16}, 99));
  graph.node("MatMul", {"x", "w"}, {"q"}).node("Transpose", {"x"}, {"k"}, {{"perm", Shape{0, 2, 1}}});
  graph.node("MatMul", {"q", "k"}, {"scores"}).node("Softmax", {"scores"}, {"weights"});
  return graph.node("MatMul", {"weights", "x"}, {"y"}).output("y");
}

TEST_F(Compiled, ARangeServesEachOfItsShapesAndNoOther) {
  const Model model = compile(attending(), {.shapes = {{"x", {{2, 6, 16}, {2, 11, 16}}}}});
  EXPECT_EQ(report.plans, 2);
  EXPECT_THAT(model.inputs().at(0).shape, ElementsAre(2, -1, 16));
  Session compiled{model};
  Session source{load(attending())};
  EXPECT_EQ(compiled.warm_up({}).plans, 2);
  const DriverCalls calls = calls_of([&] { compiled.run({{"x", signs({2, 7, 16}, 1)}}); });
  EXPECT_EQ(calls.instantiations + calls.modules, 0);
  for (std::int64_t length = 6; length <= 11; ++length)
    expect_same(compiled, source, {{"x", signs({2, length, 16}, 50)}});
  for (const std::int64_t length : {5, 12})
    EXPECT_THAT([&] { compiled.run({{"x", signs({2, length, 16}, 0)}}); }, fails_with("It holds x=[2, 6..11, 16]"));
  EXPECT_THAT([&] { compiled.prepare_range({}); }, fails_with("takes the ONNX model"));
}

TEST_F(Compiled, APreparedPlanTakesMemoryOfItsOwnShapes) {
  Session session{compile(attending(), {.shapes = {{"x", {{1, 9, 16}, {1, 16, 16}}}}})};
  const Tensor x = signs({1, 10, 16}, 70);
  const Stream stream{counted_device()};
  const Memory in = Memory::device(counted_device(), x.bytes().size());
  const Memory out = Memory::pinned(counted_device(), x.bytes().size());
  stream.upload(x.bytes(), in);
  session.prepare({{"x", x.shape()}}, {}, {{"x", in}}, {{"y", out}}).replay(stream).wait();
  EXPECT_TRUE(
      std::ranges::equal(std::span{out.host_address(), out.size_bytes()}, session.run({{"x", x}}).at("y").bytes()));
}

TEST_F(Compiled, EveryBranchAndCountIsThereWithoutASample) {
  OnnxGraph graph;
  graph.input("x", float32, {"n"}).initializer("zero", number(0));
  graph.node("Greater", {"x", "zero"}, {"is"}).node("Compress", {"x", "is"}, {"kept"});
  graph.node("ReduceSum", {"x"}, {"sum"}).node("Greater", {"sum", "zero"}, {"test"});
  graph.node("If", {"test"}, {"y"},
             {{"then_branch", OnnxGraph{}.node("Concat", {"kept", "x"}, {"both"}, {{"axis", 0}}).output("both")},
              {"else_branch", OnnxGraph{}.node("Neg", {"kept"}, {"negated"}).output("negated")}});
  Session compiled{compile(graph.output("y"), {.shapes = {{"n", {{1000}, {1024}}}}, .most_data_size = 512})};
  Session source{load(graph)};
  for (const std::int64_t length : {1000, 1024}) {
    for (const std::size_t positives : {0, 1, 3, 100, 300, 512})
      expect_same(compiled, source, {{"x", signs({length}, positives)}});
  }
  EXPECT_THAT(
      [&] {
        compiled.run({{"x", signs({1024}, 513)}});
      },
      fails_with("It holds x=[1000..1024], sizes from data up to 512"));
  expect_same(compiled, source, {{"x", signs({1012}, 7)}});
}

TEST_F(Compiled, ALoopThatTheHostDrivesGrowsThroughItsBuckets) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("state", float32, {"n"});
  body.node("ReduceMax", {"state"}, {"most"}).node("Add", {"most", "one"}, {"next"});
  body.node("Concat", {"next", "state"}, {"longer"}, {{"axis", 0}}).node("Less", {"next", "limit"}, {"more"});
  OnnxGraph graph;
  graph.input("x", float32, {1}).input("limit", float32, {});
  graph.initializer("steps", count(1000)).initializer("yes", truth(true)).initializer("one", number(1));
  graph.node("Loop", {"steps", "yes", "x"}, {"y", "all"},
             {{"body", body.output("more").output("longer").output("next")}});
  Session compiled{compile(graph.output("y").output("all"), {.most_data_size = 12})};
  Session source{load(graph)};
  for (int limit = 0; limit <= 12; ++limit)
    expect_same(compiled, source, {{"x", list({0})}, {"limit", number(static_cast<float>(limit))}});
  EXPECT_THAT([&] { compiled.run({{"x", list({0})}, {"limit", number(99)}}); }, fails_with("has no branch"));
}

TEST_F(Compiled, AShapeFromDataFollowsTheSample) {
  OnnxGraph graph;
  graph.input("x", float32, {1}).input("sizes", float32, {300}).initializer("first", indices({0, 1}));
  graph.node("Gather", {"sizes", "first"}, {"two"}).node("Cast", {"two"}, {"shape"}, {{"to", static_cast<int>(int64)}});
  graph.node("Expand", {"x", "shape"}, {"y"}).output("y");
  const auto inputs = [](float rows) {
    std::vector<float> sizes(300, 1);
    sizes[0] = rows;
    return Tensors{{"x", list({5})}, {"sizes", list(sizes)}};
  };
  Session compiled{compile(graph, {.values = inputs(3), .most_data_size = 20})};
  Session source{load(graph)};
  for (const float rows : {0.F, 3.F, 7.F, 20.F}) expect_same(compiled, source, inputs(rows));
}

TEST_F(Compiled, ManyCountsInARowStayNearTheSampleExceptTheLast) {
  OnnxGraph graph;
  graph.initializer("zero", number(0));
  Tensors sample;
  for (const std::string name : {"a", "b", "c", "d"}) {
    graph.input(name, float32, {16}).node("Greater", {name, "zero"}, {"is_" + name});
    graph.node("Compress", {name, "is_" + name}, {"kept_" + name}).output("kept_" + name);
    sample[name] = signs({16}, 0);
  }
  Session compiled{compile(graph, {.values = sample, .most_data_size = 16})};
  Session source{load(graph)};
  sample["b"] = signs({16}, 1);
  for (const std::size_t positives : {0, 3, 16}) {
    sample["d"] = signs({16}, positives);
    expect_same(compiled, source, sample);
  }
  sample["a"] = signs({16}, 9);
  EXPECT_THAT([&] { compiled.run(sample); }, fails_with("the branches near those of its samples"));
}

TEST_F(Compiled, StateWorksWhetherOrNotItWasNamed) {
  OnnxGraph graph;
  graph.input("x", float32, {1, 2}).input("past", float32, {"n", 2});
  graph.node("Concat", {"past", "x"}, {"present"}, {{"axis", 0}}).node("ReduceSum", {"present"}, {"y"});
  graph.output("y").output("present");
  const std::vector<Feedback> state{{"present", "past"}};
  for (const std::vector<Feedback>& named : {state, {}}) {
    const Model model = compile(graph, {.shapes = {{"n", {{0}, {6}}}}, .state = named});
    Session session{model, {.state = state}};
    const Tensor x = tensor_of<float>({1, 2}, {1, 2});
    session.run({{"x", x}, {"past", Tensor{float32, {0, 2}}}});
    for (int rows = 2; rows <= 7; ++rows) EXPECT_THAT(values(session.run({{"x", x}}).at("y")), ElementsAre(3 * rows));
    EXPECT_THAT([&] { session.run({{"x", x}}); }, fails_with("It holds"));
    if (!named.empty()) {
      session.rewind(2);
      EXPECT_THAT(values(session.run({{"x", x}}).at("y")), ElementsAre(9));
      EXPECT_THAT([&] { Session{model}.run({{"x", x}, {"past", x}}); }, fails_with("the state present=past"));
    }
  }
}

}  // namespace
}  // namespace reprise::testing
