// Each driver call of a cycle fails in turn.
#include <set>

#include "tests/embedding/work.hpp"

namespace reprise::test {
namespace {

using enum ElementType;
using namespace driver;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

/// Takes the steps of a cycle. One that throws must name the failed call, and work when it is tried again.
class Steps {
 public:
  explicit Steps(const watched::Fault& fault) : fault_{fault} {}

  template <class Step>
  std::invoke_result_t<Step> operator()(const Step& step) {
    try {
      return step();
    } catch (const Error& error) {
      EXPECT_EQ(++errors_, 1) << error.what();
      EXPECT_EQ(error.call(), fault_.struck()) << error.what();
      EXPECT_THAT(error.code(), ::testing::AnyOf(ErrorCode::driver, ErrorCode::out_of_memory)) << error.what();
      if (error.code() == ErrorCode::driver) {
        EXPECT_THAT(error.what(), HasSubstr(fault_.struck()));
      }
    }
    return step();
  }

 private:
  const watched::Fault& fault_;
  int errors_ = 0;
};

void cycle_of_kernels(const Device& device, Steps& step) {
  const Stream stream = step([&] { return Stream{device}; });
  const Stream other = step([&] { return Stream{device}; });
  const Event event = step([&] { return Event{device}; });
  const Module module = step([&] { return Module::compile(device, kAffine); });
  const Affine affine = step([&] { return Affine{module.function("affine")}; });
  const auto in = step([&] { return Buffer<unsigned>{device, 2}; });
  const auto between = step([&] { return Buffer<unsigned>{device, 2}; });
  const auto out = step([&] { return Pinned<unsigned>{device, 3}; });
  const Param<unsigned> factor{2};
  Graph graph{device};
  step([&] { graph.fill(out, {}); });
  const Node node = step([&] { return graph.launch(affine, {1, 2}, in, between, factor, 1U); });
  step([&] { graph.copy(between, out.subarray(0, 2)); });
  Executable block = step([&] { return graph.instantiate(); });
  const auto result = [&](const Stream& on) {
    step([&] { on.wait(); });
    return std::vector<unsigned>{out.begin(), out.end()};
  };

  step([&] { upload<unsigned>(stream, {10, 20}, in); });
  step([&] { block.replay(stream); });
  EXPECT_THAT(result(stream), ElementsAre(21, 41, 0));
  block.set(factor, 3);
  step([&] { block.set_argument(node, 3, 5U); });
  step([&] { block.replay(other); });
  step([&] { other.record(event); });
  step([&] { stream.follow(event); });
  EXPECT_THAT(step([&] { return download(stream, between); }), ElementsAre(35, 65));
  step([&] { block.rebind(between, step([&] { return Buffer<unsigned>{device, 2}; })); });
  block.set(factor, 4);
  step([&] { block.launch(stream); });
  EXPECT_THAT(result(stream), ElementsAre(45, 85, 0));
  block = step([&] { return graph.instantiate(); });
  step([&] { block.replay(stream); });
  EXPECT_THAT(result(stream), ElementsAre(21, 41, 0));
  step([&] { block.replay(stream); });
}

void cycle_of_a_model(const Device& device, Steps& step) {
  const Model model = step([&] { return Model::from_bytes(device, spreading().model()); });
  Session session = step([&] { return Session{model, {.max_plans = 1}}; });
  for (const std::size_t size : {5, 5, 9}) step([&] { expect_spreading(session, size); });
  const Stream stream = step([&] { return Stream{device}; });
  Plan plan = step([&] { return session.prepare({}, {{"x", tensor_of(ramp(5))}}); });
  const Plan::Run run = step([&] { return plan.replay(stream); });
  step([&] { run.wait(); });
  EXPECT_EQ(floats_of(plan.output<float>("y")), spread(ramp(5)));
  step([&] { plan.replay(stream); });
}

/// The positive elements of x join a state, and y is its negative.
void cycle_with_a_cut_and_state(const Device& device, Steps& step) {
  OnnxGraph graph;
  graph.input("x", float32, {3}).input("past", float32, {"m"}).initializer("zero", tensor_of({0}));
  graph.node("Greater", {"x", "zero"}, {"is"}).node("Compress", {"x", "is"}, {"kept"});
  graph.node("Concat", {"past", "kept"}, {"present"}, {{"axis", 0}}).node("Neg", {"present"}, {"y"});
  const auto bytes = graph.output("y").output("present").model();
  const Model model = step([&] { return Model::from_bytes(device, bytes); });
  Session session = step([&] { return Session{model, {.state = {{"present", "past"}}}}; });
  const auto run = [&](const Tensors& inputs) { return floats_of(step([&] { return session.run(inputs); }).at("y")); };
  EXPECT_THAT(run({{"x", tensor_of({1, 0, 2})}, {"past", tensor_of({7})}}), ElementsAre(-7, -1, -2));
  EXPECT_THAT(run({{"x", tensor_of({0, 3, 0})}}), ElementsAre(-7, -1, -2, -3));
  EXPECT_THAT(run({{"x", tensor_of({4, 0, 5})}, {"past", tensor_of({8})}}), ElementsAre(-8, -4, -5));
}

/// The first graph on a device sets up what later ones share.
void first_graph(const Device& /*opened*/, Steps& step) {
  const Device device = watched::open();
  const auto cell = step([&] { return Pinned<std::uint8_t>{device, 1}; });
  const Stream stream = step([&] { return Stream{device}; });
  Graph graph{device};
  step([&] { graph.fill(cell, std::byte{9}); });
  Executable block = step([&] { return graph.instantiate(); });
  step([&] { block.replay(stream); });
  step([&] { stream.wait(); });
  EXPECT_EQ(cell[0], 9);
}

class EachCall : public ::testing::TestWithParam<hipError_t> {
 protected:
  /// Gives the entries that have failed.
  static std::set<std::string> fail_in_turn(void (*cycle)(const Device&, Steps&), bool may_keep_objects = false) {
    const Device& device = watched::device();
    std::set<std::string> entries;
    // The first round has no fault, and compiles the kernels.
    for (std::size_t skipped = SIZE_MAX; !HasFailure(); ++skipped) {
      const watched::Objects before = watched::objects();
      const watched::Fault fault{skipped, GetParam()};
      Steps steps{fault};
      EXPECT_NO_THROW(cycle(device, steps));
      EXPECT_TRUE(may_keep_objects || watched::objects() == before) << "something has leaked";
      EXPECT_FALSE(HasFailure()) << "call " << skipped << ", " << fault.struck();
      if (fault.struck().empty() && skipped != SIZE_MAX) break;
      entries.insert(fault.struck());
    }
    return entries;
  }
};

TEST_P(EachCall, OfKernelsInAGraph) {
  EXPECT_THAT(fail_in_turn(cycle_of_kernels),
              IsSupersetOf({"hipMalloc", "hipModuleLoadData", "hipGraphInstantiate", "hipGraphLaunch", "hipFree",
                            "hipModuleLaunchKernel", "hipStreamSynchronize", "hipStreamWaitEvent"}));
}

TEST_P(EachCall, OfAModel) {
  EXPECT_THAT(fail_in_turn(cycle_of_a_model), IsSupersetOf({"hipHostMalloc", "hipGraphLaunch", "hipModuleUnload"}));
}

TEST_P(EachCall, OfAModelWithACutAndState) {
  EXPECT_THAT(fail_in_turn(cycle_with_a_cut_and_state), IsSupersetOf({"hipMalloc", "hipGraphLaunch"}));
}

TEST_P(EachCall, OfTheFirstGraphOnADevice) {
  EXPECT_THAT(fail_in_turn(first_graph, true), IsSupersetOf({"hipStreamCreateWithFlags", "hipGraphInstantiate"}));
}

INSTANTIATE_TEST_SUITE_P(Failing, EachCall, ::testing::Values(hipErrorUnknown, hipErrorOutOfMemory));

TEST(RefusedGraphs, RunAsPlainLaunchesWithOneWarning) {
  const Device device = watched::open();
  const watched::Fault fault{"hipGraphInstantiate", hipErrorNotSupported};
  Steps steps{fault};
  ::testing::internal::CaptureStderr();
  cycle_of_kernels(device, steps);
  Session session{Model::from_bytes(device, spreading().model())};
  for (const std::size_t size : {5, 9}) expect_spreading(session, size);
  const std::string log = ::testing::internal::GetCapturedStderr();
  EXPECT_THAT(log, ::testing::ContainsRegex("warning.*hipGraphInstantiate.*plain launches"));
  EXPECT_EQ(log.find("warning"), log.rfind("warning")) << log;
}

}  // namespace
}  // namespace reprise::test
