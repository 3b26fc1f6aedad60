// Long and concurrent use. A GPU gets the full size.
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include "tests/embedding/work.hpp"

namespace reprise::test {
namespace {

using enum ElementType;

bool is_gpu() { return device().info().provider != Provider::cpu; }

struct Usage {
  Usage() {
    const auto in_use = ::mallinfo2();
    heap = static_cast<std::int64_t>(in_use.uordblks + in_use.hblkhd);
    std::ifstream{"/proc/self/statm"} >> resident >> resident;
    resident *= ::sysconf(_SC_PAGESIZE);
    std::size_t unused = 0;
    std::size_t total = 0;
    REPRISE_HIP(detail::state_of(device()), hipMemGetInfo, &unused, &total);
    on_device = static_cast<std::int64_t>(total - unused);
  }

  std::int64_t heap = 0;
  std::int64_t resident = 0;
  std::int64_t on_device = 0;
  std::size_t allocated = watched::bytes();
};

/// Calls `turn` with each number below `turns` while it holds, and looks for what the last nine tenths have kept.
template <class Turn>
void expect_no_leak(unsigned turns, const Turn& turn) {
  std::optional<Usage> before;
  for (unsigned i = 0; i < turns; ++i) {
    if (i == turns / 10) before.emplace();
    ASSERT_TRUE(turn(i)) << "a wrong result in turn " << i;
  }
  const Usage after;
  fmt::print("{} turns; growth in bytes: heap {}, resident {}, device {}\n", turns, after.heap - before->heap,
             after.resident - before->resident, after.on_device - before->on_device);
  EXPECT_EQ(after.allocated, before->allocated);
  // The least that malloc hands out is 32 bytes.
  EXPECT_LT(after.heap - before->heap, 16 * std::int64_t{turns});
  if (!is_gpu()) return;
  EXPECT_LT(after.resident - before->resident, 16 * std::int64_t{turns});
  EXPECT_LT(after.on_device - before->on_device, 16 * std::int64_t{turns});
}

TEST(Load, ReplaysWithChangingInputsAndParameters) {
  constexpr unsigned kSize = 8;
  const Device& gpu = watched::device();
  const Stream stream{gpu};
  const Pinned<unsigned> in{gpu, kSize};
  const Pinned<unsigned> out{gpu, kSize};
  const Buffer<unsigned> values{gpu, kSize};
  const Param<unsigned> factor;
  Plan plan = Session{Model::from_bytes(gpu, spreading().model())}.prepare({{"x", {5}}});
  Graph graph{gpu};
  graph.copy(in, values);
  const Affine affine{Module::compile(gpu, kAffine).function("affine")};
  const Node node = graph.launch(affine, {1, kSize}, values, values, factor, 0U);
  graph.copy(values, out);
  plan.add_to(graph);
  Executable block = graph.instantiate();

  expect_no_leak(is_gpu() ? 1'000'000 : 3000, [&](unsigned turn) {
    const Floats x = ramp(5, turn);
    std::ranges::copy(x, plan.input<float>("x").begin());
    std::iota(in.begin(), in.end(), turn);
    block.set(factor, 2 * turn + 1);
    if (turn % 10 == 0) block.set_argument(node, 3, turn);
    block.replay(stream).wait();
    const auto is_right = [&](unsigned from, unsigned to) { return to == from * (2 * turn + 1) + turn / 10 * 10; };
    return std::ranges::equal(in, out, is_right) && floats_of(plan.output<float>("y")) == spread(x);
  });
}

TEST(Load, SixteenThreadsShareAModelWhileShapesChange) {
  const Device& gpu = watched::device();
  const watched::Objects before = watched::objects();
  {
    const Model model = Model::from_bytes(gpu, spreading().model());
    const auto work = [&](unsigned seed) {
      std::mt19937 random{seed};
      Session session{model, {.max_plans = 4, .use_graphs = seed % 4 != 0}};
      for (int run = 0; run < (is_gpu() ? 2000 : 25) && !::testing::Test::HasFailure(); ++run) {
        const std::size_t size = 1 + random() % (run % 2 == 0 ? 3 : 3000);
        EXPECT_NO_THROW(expect_spreading(session, size, random()));
      }
    };
    std::vector<std::jthread> threads;
    for (unsigned seed = 0; seed < 16; ++seed) threads.emplace_back(work, seed);
  }
  EXPECT_EQ(watched::objects(), before);
}

/// Of widely different sizes, so that the order of a sum shows in its bits.
Tensor noise(const Shape& shape) {
  std::mt19937 random{static_cast<unsigned>(shape.front())};
  Tensor tensor{float32, shape};
  for (float& value : tensor.mutable_values<float>())
    value = std::ldexp(std::normal_distribution<float>{}(random), -static_cast<int>(random() % 12));
  return tensor;
}

TEST(Load, LongSumsGiveTheSameBitsInEveryRunAndSession) {
  constexpr std::int64_t kLong = 1 << 15;
  std::vector<std::int64_t> places(kLong);
  for (std::int64_t i = 0; i < kLong; ++i) places[i] = i * i % 4;
  OnnxGraph graph;
  graph.input("x", float32, {kLong}).initializer("w", noise({kLong, 8})).initializer("start", noise({4}));
  graph.initializer("places", testing::tensor_of({kLong}, places));
  graph.initializer("axis", testing::tensor_of<std::int64_t>({}, {0}));
  graph.node("MatMul", {"x", "w"}, {"product"}).node("ReduceSum", {"x"}, {"sum"}).node("Softmax", {"x"}, {"soft"});
  graph.node("ScatterElements", {"start", "places", "x"}, {"bins"}, {{"reduction", std::string{"add"}}});
  graph.node("CumSum", {"x", "axis"}, {"running"});
  for (const char* name : {"product", "sum", "soft", "bins", "running"}) graph.output(name);

  const Tensors inputs{{"x", noise({kLong})}};
  Tensors first;
  for (const bool use_graphs : {true, true, false}) {
    Session session{Model::from_bytes(device(), graph.model()), {.use_graphs = use_graphs}};
    for (int run = 0; run < (is_gpu() ? 300 : 2); ++run) {
      for (const auto& [name, result] : session.run(inputs)) {
        const Tensor& expected = first.try_emplace(name, result).first->second;
        ASSERT_TRUE(std::ranges::equal(result.bytes(), expected.bytes())) << name << " in run " << run;
      }
    }
  }
  EXPECT_EQ(first.size(), 5);
}

}  // namespace
}  // namespace reprise::test
