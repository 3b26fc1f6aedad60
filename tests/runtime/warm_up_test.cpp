// Session::warm_up, and what runs cost after it, counted at the driver table.
#include <unistd.h>

#include <thread>

#include "core/thread_pool.hpp"
#include "runtime/ranges.hpp"

namespace reprise::testing::ranges {
namespace {

using enum ElementType;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::SizeIs;

/// Fails if `work` lowers, compiles, allocates or instantiates.
template <class Work>
void expect_warm(const Work& work) {
  const std::uint64_t graphs = graphs_made();
  const DriverCalls calls = calls_of(work);
  EXPECT_EQ(graphs_made(), graphs);
  EXPECT_EQ(calls.modules, 0);
  EXPECT_EQ(calls.allocations, 0);
  EXPECT_EQ(calls.instantiations + calls.node_updates, 0);
}

void check_rows(Session& session, const Shape& shape) {
  const Tensor x = sines(shape);
  std::vector<float> doubled = values(x);
  for (float& value : doubled) value *= 2;
  const Tensors results = session.run({{"x", x}, {"other", x}});
  EXPECT_EQ(values(results.at("y")), doubled);
  EXPECT_THAT(results.at("sums").shape(), ElementsAre(shape[0], 1));
}

void check_decoder(Session& session, std::int64_t added, std::int64_t old) {
  const Tensor y = session.run({{"next", ones(added)}, {"past", ones(old)}, {"mask", ones(added + old)}}).at("y");
  EXPECT_EQ(values(y), values(ones(added + old)));
}

TEST(WarmUp, NoRunInTheRangeDoesMoreThanReplay) {
  const Model model = load(rows());
  Session session{model, {.max_plans = 1}};
  const WarmUpReport report = session.warm_up({{"x", {{1, 3}, {4, 20}}}});
  EXPECT_EQ(report.plans, 2 * 4);
  EXPECT_EQ(report.compiled_kernels, model.compiled_kernels());
  EXPECT_GT(report.compiled_kernels, 0);
  const auto run_all = [&] {
    for (std::int64_t batch = 1; batch <= 4; ++batch) {
      for (std::int64_t length = 3; length <= 20; ++length) check_rows(session, {batch, length});
    }
  };
  expect_warm(run_all);

  // Other plans come and go.
  for (const std::int64_t length : {1, 40, 1}) check_rows(session, {1, length});
  expect_warm(run_all);
  expect_warm([&] { check_rows(session, {1, 1}); });
}

TEST(WarmUp, KernelsShareTranslationUnitsAndPlansAreMadeOnce) {
  // The usual disk cache may have the kernels, in the units of other tests.
  const std::filesystem::path cache = ::testing::TempDir() + "reprise-warm-up-" + std::to_string(::getpid());
  Session session{Model::from_bytes(counted_device(), rows().model(), {.cache_dir = cache})};
  WarmUpReport report;
  const DriverCalls calls = calls_of([&] {
    report = session.warm_up({{"batch", {{1}, {4}}}, {"length", {{1}, {64}}}});
  });
  EXPECT_EQ(report.plans, 2 * 6);
  EXPECT_LE(calls.modules, core_count() + 1);
  std::filesystem::remove_all(cache);

  expect_warm([&] { report = session.warm_up({{"x", {{1, 9}, {2, 30}}}}); });
  EXPECT_EQ(report.plans, 2 * 2);
  EXPECT_EQ(report.compiled_kernels, 0);
}

TEST(WarmUp, ProgressRisesToOneOnTheCallingThreadAndMayStopIt) {
  Session session{load(rows())};
  const ShapeRanges range{{"x", {{1, 3}, {1, 20}}}};
  const auto stop = [](double done) {
    if (done > 0) throw std::domain_error{"enough"};
  };
  EXPECT_THROW(session.warm_up(range, {.progress = stop}), std::domain_error);

  std::vector<double> seen;
  const auto note = [&, caller = std::this_thread::get_id()](double done) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    seen.push_back(done);
  };
  session.warm_up(range, {.progress = note});
  EXPECT_TRUE(std::ranges::is_sorted(seen));
  EXPECT_EQ(seen.front(), 0);
  EXPECT_EQ(seen.back(), 1);
  expect_warm([&] { check_rows(session, {1, 17}); });
}

TEST(WarmUp, RunsOnDeviceTensorsCompileNothing) {
  for (const bool for_device_tensors : {false, true}) {
    const Model model = load(rows());
    Session session{model};
    session.warm_up({{"x", {{2, 33}, {2, 128}}}}, {.for_device_tensors = for_device_tensors});
    const Stream stream{model.device()};
    const Pinned<float> x{model.device(), 2 * 100};
    const Pinned<float> y{model.device(), 2 * 100};
    const Pinned<float> sums{model.device(), 2};
    std::ranges::fill(x, 1.5F);
    const DeviceTensor input{x, float32, {2, 100}};
    const auto run = [&] { session.run(stream, {{"x", input}, {"other", input}}, {{"y", y}, {"sums", sums}}); };
    for_device_tensors ? expect_warm(run) : [&] { EXPECT_EQ(calls_of(run).modules, 0); }();
    EXPECT_THAT(sums.span(), Each(300));
    EXPECT_EQ(calls_of([&] { check_rows(session, {2, 40}); }).modules, 0);
  }
}

TEST(WarmUp, AGuardThatSplitsBucketsGetsAPlanForEachSide) {
  Session session{load(parity())};
  EXPECT_EQ(session.warm_up({{"x", {{5}, {16}}}}).plans, 2 * 2);
  expect_warm([&] {
    for (std::int64_t n = 5; n <= 16; ++n)
      EXPECT_THAT(values(session.run({{"x", ones(n)}}).at("y")), Each(n % 2 == 1 ? -1 : 2));
  });
}

TEST(WarmUp, PassesOverShapesThatTheModelRefuses) {
  Session session{load(eights())};
  EXPECT_EQ(session.warm_up({{"x", {{17}, {127}}}}).plans, 3);
  expect_warm([&] {
    for (std::int64_t n = 24; n < 127; n += 8)
      EXPECT_THAT(session.run({{"x", ones(n)}}).at("y").shape(), ElementsAre(n / 8, 8));
  });
  EXPECT_THAT(
      [&] {
        session.warm_up({{"x", {{17}, {23}}}});
      },
      ::testing::AllOf(fails_with("no shape was found in the range"), fails_with("(Reshape)")));
}

TEST(WarmUp, LearnsTiesInARangeTooLargeToEnumerate) {
  Session session{load(decoder())};
  const ShapeRanges range{{"next", {{1}, {4}}}, {"past", {{2049}, {8192}}}, {"mask", {{2}, {8192}}}};
  EXPECT_EQ(session.warm_up(range).plans, 2 * 2);
  expect_warm([&] {
    for (const std::int64_t old : {2049, 4095, 4096, 4097, 8188}) {
      for (const std::int64_t added : {1, 2, 4}) check_decoder(session, added, old);
    }
  });
}

TEST(WarmUp, AnExtentWithoutARangeFollowsItsTie) {
  for (const char* ranged : {"past", "mask"}) {
    Session session{load(decoder())};
    session.warm_up({{"next", {{1}, {1}}}, {ranged, {{2}, {9}}}});
    expect_warm([&] {
      for (std::int64_t old = 2; old <= 8; ++old) check_decoder(session, 1, old);
    });
  }
}

TEST(WarmUp, ATieHasExceptionsWhereAnExtentIsBroadcast) {
  OnnxGraph graph;
  graph.input("a", float32, {"n"}).input("b", float32, {"m"}).node("Add", {"a", "b"}, {"y"}).output("y");
  Session session{load(graph)};
  EXPECT_EQ(session.warm_up({{"a", {{1}, {4}}}, {"b", {{1}, {4}}}}).plans, 4);
  expect_warm([&] {
    for (const auto& [n, m] : {std::pair{1, 1}, {3, 3}, {1, 4}, {2, 1}})
      EXPECT_THAT(values(session.run({{"a", ones(n)}, {"b", ones(m)}}).at("y")), SizeIs(std::max(n, m)));
  });
}

TEST(WarmUp, ManyInputsOfOneLengthNeedNoNames) {
  OnnxGraph graph;
  OnnxGraph::Names names;
  ShapeRanges range;
  Tensors inputs;
  for (int i = 0; i < 32; ++i) {
    graph.input(names.emplace_back("past" + std::to_string(i)), float32, {"", 2});
    range[names.back()] = {{5, 2}, {16, 2}};
    inputs[names.back()] = tensor_of<float>({6, 2}, std::vector<float>(12, 1));
  }
  Session session{load(graph.node_of("Concat", names, {"y"}, {{"axis", 1}}).output("y"))};
  EXPECT_EQ(session.warm_up(range).plans, 2);
  expect_warm([&] { EXPECT_THAT(session.run(inputs).at("y").shape(), ElementsAre(6, 64)); });
}

TEST(WarmUp, AValueThatDecidesAShapeNeedsASampleAndMayFollowALength) {
  OnnxGraph graph;
  graph.input("x", float32, {"n", 2}).input("to", int64, {2});
  Session session{load(graph.node("Reshape", {"x", "to"}, {"folded"}).node("Neg", {"folded"}, {"y"}).output("y"))};
  const ShapeRanges range{{"x", {{5, 2}, {16, 2}}}};
  EXPECT_THAT([&] { session.warm_up(range); }, fails_with("'to' decides a shape or a branch, so it needs a sample"));
  session.warm_up(range, {.values = {{"x", sines({7, 2})}, {"to", indices({2, 7})}}});
  expect_warm([&] {
    for (std::int64_t n = 5; n <= 16; ++n)
      EXPECT_THAT(session.run({{"x", sines({n, 2})}, {"to", indices({2, n})}}).at("y").shape(), ElementsAre(2, n));
  });
}

TEST(WarmUp, ASizeFromDataIsCoveredFromHalfToDoubleThatOfTheSamples) {
  const Model model = load(positives());
  Session session{model};
  // A quarter is positive: 9 of 33, and 16 of 64.
  session.warm_up({{"x", {{33}, {64}}}}, {.values = {{"x", list({1, -1, -1, -1})}}});
  const auto x_with = [](std::int64_t kept) {
    std::vector<float> x(33 + kept % 32, -1);
    std::fill_n(x.begin(), kept, 2);
    return list(x);
  };
  expect_warm([&] {
    for (std::int64_t kept = 5; kept <= 32; ++kept)
      EXPECT_EQ(values(session.run({{"x", x_with(kept)}}).at("y")), std::vector<float>(kept, -2));
  });

  // A run on device tensors takes the plan over, with its branches.
  const Pinned<float> x{model.device(), 40};
  std::ranges::copy(values(x_with(7)), x.begin());
  const DriverCalls calls = calls_of([&] {
    EXPECT_THAT(session.run(Stream{model.device()}, {{"x", {x, float32, {40}}}}).at("y").shape, ElementsAre(7));
  });
  EXPECT_EQ(calls.modules, 0);
}

TEST(WarmUp, SaysSoIfTheSamplesDoNotRun) {
  OnnxGraph graph = positives();
  graph.input("at", int64, {1}).node("Gather", {"y", "at"}, {"picked"}).output("picked");
  Session session{load(graph)};
  EXPECT_THAT(
      [&] {
        session.warm_up({{"x", {{5}, {8}}}}, {.values = {{"x", ones(1)}, {"at", indices({99})}}});
      },
      fails_with("needs samples that it takes"));
  EXPECT_THAT(values(session.run({{"x", ones(6)}, {"at", indices({5})}}).at("picked")), ElementsAre(-1));
}

TEST(WarmUp, LeavesTheStateAndTheRandomNumbersAlone) {
  OnnxGraph graph = running_total();
  graph.initializer("zero", number(0)).node("Greater", {"x", "zero"}, {"is"}).node("NonZero", {"is"}, {"places"});
  graph.node("RandomUniformLike", {"x"}, {"noise"}, {{"seed", 1.0}}).output("places").output("noise");
  const Model model = load(graph);
  const SessionOptions options{.state = {{.output = "next", .input = "total"}}};
  Session plain{model, options};
  Session warmed{model, options};
  for (int step = 0; step < 3; ++step) {
    warmed.warm_up({{"x", {{5}, {8}}}}, {.values = {{"x", ones(1)}}});
    const Tensors results = warmed.run({{"x", ones(5)}});
    EXPECT_THAT(values(results.at("y")), Each(1 + 5 * step));
    EXPECT_EQ(values(results.at("noise")), values(plain.run({{"x", ones(5)}}).at("noise")));
  }
}

TEST(WarmUp, AStateGrowsThroughItsRangeWithoutAllocating) {
  Session session{load(decoder()), {.state = {{.output = "present", .input = "past"}}}};
  session.warm_up({{"next", {{1}, {1}}}, {"past", {{0}, {20}}}});
  expect_warm([&] {
    session.run({{"next", ones(1)}, {"past", ones(0)}, {"mask", ones(1)}});
    for (std::int64_t total = 2; total <= 21; ++total)
      EXPECT_EQ(values(session.run({{"next", ones(1)}, {"mask", ones(total)}}).at("y")), values(ones(total)));
  });
}

TEST(WarmUp, RefusesWhatItCannotDo) {
  Session session{load(rows())};
  const auto with = [&](const ShapeRanges& range, const Tensors& samples = {}) {
    return [&session, range, samples] { session.warm_up(range, {.values = samples}); };
  };
  EXPECT_THAT(with({{"z", {{1}, {2}}}}),
              fails_with("no input or open extent 'z'; it has 'x', 'other', 'batch', 'length'"));
  EXPECT_THAT(with({{"x", {{1}, {2}}}}), fails_with("must have the shape"));
  EXPECT_THAT(with({{"x", {{1, 5}, {1, 4}}}}), fails_with("0 <= least <= most"));
  EXPECT_THAT(with({{"length", {{1, 1}, {2, 2}}}}), fails_with("'length' is one extent"));
  EXPECT_THAT(with({{"length", {{1}, {8}}}}), fails_with("leaves the extent 'batch' open"));
  EXPECT_THAT(with({{"x", {{1, 1}, {1, 4}}}}, {{"other", indices({1})}}), fails_with("must be float32"));

  OnnxGraph wide;
  wide.input("x", float32, {"a", "b", "c", "d"}).node("Neg", {"x"}, {"y"}).output("y");
  const DriverCalls calls = calls_of([&] {
    EXPECT_THAT(
        [&] {
          Session{load(wide)}.warm_up({{"x", {{0, 0, 0, 0}, {64, 64, 64, 64}}}});
        },
        fails_with("needs more than 1024 plans"));
  });
  EXPECT_EQ(calls.modules, 0);
}

}  // namespace
}  // namespace reprise::testing::ranges
