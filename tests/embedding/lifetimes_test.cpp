#include <any>
#include <random>

#include "tests/embedding/work.hpp"

namespace reprise::test {
namespace {

/// One object of each kind, with runs queued on them, and the memory where those leave their results.
struct Busy {
  explicit Busy(const Device& device) : out{device, 2} {
    const Stream stream{device};
    const Event event{device};
    const Module module = Module::compile(device, kAffine);
    const Affine affine{module.function("affine")};
    const Buffer<unsigned> values{device, 2};
    const Param<unsigned> factor{1};
    const Model model = Model::from_bytes(device, spreading().model());
    const auto session = std::make_shared<Session>(model);
    expect_spreading(*session, 5);
    const auto plan = std::make_shared<Plan>(session->prepare({}, {{"x", tensor_of(ramp(5))}}));
    y = plan->output_tensor("y");

    const auto graph = std::make_shared<Graph>(device);
    graph->launch(affine, {1, 2}, values, values, factor, 1U);
    graph->copy(values, out);
    plan->add_to(*graph);
    const auto block = std::make_shared<Executable>(graph->instantiate());
    Graph pause{device};
    pause.call([] { std::this_thread::sleep_for(std::chrono::milliseconds{5}); });
    const auto delay = std::make_shared<Executable>(pause.instantiate());

    delay->replay(stream);
    upload<unsigned>(stream, {10, 20}, values);
    block->replay(stream);
    const Completion completion = block->launch(stream);
    plan->replay(stream);
    stream.record(event);
    objects = {stream, event, module, affine, values, factor, model, session, plan, graph, block, delay, completion};
  }

  bool has_results() const { return out[0] == 12 && out[1] == 22 && floats_of(y) == spread(ramp(5)); }

  Pinned<unsigned> out;
  Tensor y;
  std::vector<std::any> objects;
};

TEST(Lifetimes, ObjectsGoInAnyOrderWithWorkInFlight) {
  const Device& device = watched::device();
  const watched::Objects before = watched::objects();
  for (unsigned seed = 0; seed < 100; ++seed) {
    Busy busy{device};
    std::ranges::shuffle(busy.objects, std::mt19937{seed});
    for (std::any& object : busy.objects) {
      object.reset();
      if (seed % 2 == 0) clear_graph_cache();
    }
    ASSERT_TRUE(busy.has_results()) << "order " << seed;
  }
  EXPECT_EQ(watched::objects(), before);
}

// Made before any static object of the library, and so destroyed after them all.
std::optional<Busy> outlasting;

class AtExit : public ::testing::Test {
 protected:
  // A forked child has neither the driver nor its threads.
  AtExit() { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

TEST_F(AtExit, StaticObjectsMayHaveWorkInFlight) {
  EXPECT_EXIT((outlasting.emplace(Device::best()), std::exit(7)), ::testing::ExitedWithCode(7), "");
}

TEST_F(AtExit, ObjectsThatAreNeverDestroyedMayToo) {
  static Busy* volatile abandoned = nullptr;
  EXPECT_EXIT((abandoned = new Busy{Device::best()}, std::exit(7)), ::testing::ExitedWithCode(7), "");
  EXPECT_EQ(abandoned, nullptr);
}

}  // namespace
}  // namespace reprise::test
