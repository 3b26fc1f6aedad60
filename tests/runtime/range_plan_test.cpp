// Session::prepare_range and Plan::resize.
#include "runtime/ranges.hpp"

namespace reprise::testing::ranges {
namespace {

using enum ElementType;
using ::testing::Each;
using ::testing::ElementsAre;

const ShapeRanges kRows{{"x", {{1, 3}, {3, 20}}}};

void expect_no_driver_call(const DriverCalls& calls) {
  EXPECT_EQ(calls.replays + calls.waits + calls.copies + calls.allocations, 0);
  EXPECT_EQ(calls.instantiations + calls.node_updates + calls.modules, 0);
}

TEST(RangePlan, TensorsStayInPlaceAndAreDenseAtEveryShape) {
  const Model model = load(rows());
  Plan plan = Session{model}.prepare_range(kRows);
  const Stream stream{model.device()};
  EXPECT_THAT(plan.input_tensor("other").shape(), ElementsAre(3, 20));
  const float* const x = plan.input<float>("x").data();
  const float* const y = plan.output<float>("y").data();
  std::ranges::fill(plan.input<float>("other"), 1);
  for (std::int64_t length = 3; length <= 20; ++length) {
    for (std::int64_t batch = 1; batch <= 3; ++batch) {
      expect_no_driver_call(calls_of([&] { plan.resize({{"x", {batch, length}}}); }));
      ASSERT_EQ(plan.input<float>("x").data(), x);
      ASSERT_EQ(plan.output<float>("y").data(), y);
      ASSERT_EQ(std::ssize(plan.input<float>("other")), batch * length);
      std::vector<float> sums;
      for (std::int64_t row = 0; row < batch; ++row) {
        std::ranges::fill(plan.input<float>("x").subspan(row * length, length), row);
        sums.push_back(static_cast<float>((row + 1) * length));
      }
      const DriverCalls calls = calls_of([&] { (length % 2 == 0 ? plan.replay(stream) : plan.launch(stream)).wait(); });
      EXPECT_EQ(calls.allocations + calls.instantiations + calls.node_updates + calls.modules, 0);
      EXPECT_EQ(values(plan.output_tensor("sums")), sums);
    }
  }
}

TEST(RangePlan, RefusesShapesOutsideItAndKeepsItsOwn) {
  Session session{load(rows())};
  Plan plan = session.prepare_range(kRows, {{"x", sines({2, 7})}});
  const auto to = [&](const Shapes& shapes) { return [&plan, shapes] { plan.resize(shapes); }; };
  EXPECT_THAT(to({{"x", {2, 21}}}), fails_with("[2, 21] for the input 'x' is outside the plan's range, [1..3, 3..20]"));
  EXPECT_THAT(to({{"x", {2}}}), fails_with("outside the plan's range"));
  EXPECT_THAT(to({{"x", {2, 5}}, {"other", {2, 6}}}), fails_with("'length' is 6 in the input 'other', but 5 in 'x'"));
  EXPECT_THAT(to({{"z", {2}}}), fails_with("no input 'z'"));
  EXPECT_THAT(plan.input_tensor("other").shape(), ElementsAre(2, 7));
  EXPECT_EQ(values(plan.input_tensor("x")), values(sines({2, 7})));

  plan = session.prepare({{"x", {2, 7}}, {"other", {2, 7}}});
  plan.resize({{"x", {2, 7}}});
  EXPECT_THAT(to({{"x", {2, 8}}}), fails_with("use Session::prepare_range"));

  plan = Session{load(eights())}.prepare_range({{"x", {{17}, {63}}}});
  EXPECT_THAT(to({{"x", {25}}}), fails_with("(Reshape)"));
  EXPECT_THAT(plan.output_tensor("y").shape(), ElementsAre(7, 8));
}

TEST(RangePlan, ATiedInputFollows) {
  const Model model = load(decoder());
  Plan plan = Session{model}.prepare_range({{"next", {{1}, {2}}}, {"past", {{0}, {6}}}});
  for (const char* name : {"next", "past", "mask"}) std::ranges::fill(plan.input<float>(name), 2);
  for (const auto& [added, old] : {std::pair{1, 0}, {2, 6}, {1, 3}, {2, 1}}) {
    plan.resize({{"next", {added}}, {"past", {old}}});
    plan.replay(Stream{model.device()}).wait();
    EXPECT_EQ(values(plan.output_tensor("y")), std::vector<float>(added + old, 4));
  }
}

TEST(RangePlan, UsesTheCallersMemoryWithoutWaitingBetweenShapes) {
  const Model model = load(running_total());
  Session session{model, {.state = {{.output = "next", .input = "total"}}}};
  const Pinned<float> x{model.device(), 10};
  const Pinned<float> y{model.device(), 10};
  std::ranges::fill(x, 1);
  const ShapeRanges range{{"x", {{1}, {10}}}};
  Plan plan = session.prepare_range(range, {{"total", list({100})}}, {{"x", x}}, {{"y", y}});
  const std::array streams{Stream{model.device()}, Stream{model.device()}};
  for (int turn = 0; turn < 2; ++turn) {
    for (const std::int64_t n : {1, 10, 3, 9, 6}) {
      plan.resize({{"x", {n}}});
      plan.replay(streams[n % 2]);
    }
    streams[0].wait();
    EXPECT_THAT(y.span().first(6), Each(124));
    plan.reset(streams[0]);
  }
  EXPECT_THAT([&] { session.prepare_range({{"x", {{1}, {11}}}}, {}, {{"x", x}}); }, fails_with("room for 44 bytes"));
}

TEST(RangePlan, StateMustKeepItsShape) {
  Session session{load(decoder()), {.state = {{.output = "present", .input = "past"}}}};
  EXPECT_THAT(([&] {
                session.prepare_range({{"next", {{1}, {1}}}, {"past", {{0}, {6}}}});
              }),
              fails_with("'past' is state, which has a fixed shape in a plan"));
}

TEST(RangePlan, MayHaveCuts) {
  const Model model = load(positives());
  Plan plan = Session{model}.prepare_range({{"x", {{3}, {6}}}}, {{"x", list({1, -2, 3, 4, -5, 6})}});
  for (const auto& [n, expected] : {std::pair<int, std::vector<float>>{6, {-1, -3, -4, -6}}, {3, {-1, -3}}}) {
    plan.resize({{"x", {n}}});
    plan.replay(Stream{model.device()}).wait();
    EXPECT_EQ(values(plan.output_tensor("y")), expected);
  }
  Graph graph{model.device()};
  EXPECT_THAT([&] { plan.add_to(graph); }, fails_with("cannot be part of a graph"));
}

TEST(RangePlan, OneGraphOfTheCallersServesTheWholeRange) {
  const Model model = load(rows());
  Plan plan = Session{model}.prepare_range(kRows);
  const Pinned<float> source{model.device(), 60};
  const Buffer<float> x{model.device(), 60};
  const Stream stream{model.device()};
  std::ranges::fill(source, 2);
  std::ranges::fill(plan.input<float>("other"), 1);
  Graph graph{model.device()};
  graph.copy(source, x);
  Executable without = graph.instantiate();
  EXPECT_THAT([&] { plan.resize({}, without); }, fails_with("does not hold the plan"));
  plan.add_to(graph, {{"x", x}});
  EXPECT_THAT([&] { plan.resize({}, without); }, fails_with("does not hold the plan"));
  Executable executable = graph.instantiate();
  executable.replay(stream).wait();
  EXPECT_THAT(values(plan.output_tensor("sums")), ElementsAre(60, 60, 60));
  for (const Shape& shape : {Shape{1, 3}, Shape{2, 17}, Shape{3, 8}, Shape{1, 20}}) {
    expect_no_driver_call(calls_of([&] { plan.resize({{"x", shape}}, executable); }));
    EXPECT_EQ(calls_of([&] { executable.replay(stream).wait(); }).node_updates, 0);
    EXPECT_EQ(values(plan.output_tensor("sums")), std::vector<float>(shape[0], static_cast<float>(3 * shape[1])));
  }
}

TEST(RangePlan, AGraphSharesTheStateAsItIs) {
  const Model model = load(running_total());
  Plan plan = Session{model, {.state = {{.output = "next", .input = "total"}}}}.prepare_range({{"x", {{2}, {9}}}});
  const Stream stream{model.device()};
  std::ranges::fill(plan.input<float>("x"), 1);
  plan.replay(stream).wait();
  Graph graph{model.device()};
  plan.add_to(graph);
  Executable executable = graph.instantiate();
  plan.resize({{"x", {3}}}, executable);
  executable.replay(stream).wait();
  plan.replay(stream).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), ElementsAre(13, 13, 13));
}

TEST(RangePlan, AGraphIsRefusedIfAGuardSplitsTheRange) {
  const Model model = load(parity());
  Plan plan = Session{model}.prepare_range({{"x", {{5}, {8}}}}, {{"x", ones(8)}});
  Graph graph{model.device()};
  EXPECT_THAT([&] { plan.add_to(graph); }, fails_with("one graph cannot serve the whole range: its guard"));
  plan.resize({{"x", {7}}});
  plan.replay(Stream{model.device()}).wait();
  EXPECT_THAT(values(plan.output_tensor("y")), Each(-1));
}

}  // namespace
}  // namespace reprise::testing::ranges
