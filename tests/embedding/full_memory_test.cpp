#include "tests/embedding/work.hpp"

namespace reprise::test {
namespace {

constexpr std::size_t kLarge = 1 << 20;

class FullMemory : public ::testing::Test {
 protected:
  /// All that is in use while a session that has seen nothing else holds the plan for kLarge elements.
  std::size_t bytes_for_one_plan() const {
    Session alone{model};
    expect_spreading(alone, kLarge);
    return watched::bytes();
  }

  const Model model = Model::from_bytes(watched::device(), spreading().model());
  Session session{model};
};

TEST_F(FullMemory, ASessionDropsItsPlansBeforeItGivesUp) {
  const watched::MemoryCap cap{bytes_for_one_plan()};
  for (const std::size_t size : {kLarge / 2, kLarge / 4 * 3, kLarge}) expect_spreading(session, size);
  EXPECT_GT(cap.refusals(), 0);
}

TEST_F(FullMemory, SoDoesPreparingAPlan) {
  const watched::MemoryCap cap{bytes_for_one_plan()};
  expect_spreading(session, kLarge / 4 * 3);
  Plan plan = session.prepare({}, {{"x", tensor_of(ramp(kLarge / 4 * 3))}});
  EXPECT_GT(cap.refusals(), 0);
  plan.replay(Stream{watched::device()}).wait();
  EXPECT_TRUE(floats_of(plan.output<float>("y")) == spread(ramp(kLarge / 4 * 3)));
}

TEST_F(FullMemory, WhatCannotFitIsAnErrorAndTheSessionGoesOn) {
  const watched::MemoryCap cap{bytes_for_one_plan()};
  expect_spreading(session, 5);
  EXPECT_ERROR(out_of_memory, "memory", expect_spreading(session, 8 * kLarge));
  expect_spreading(session, 5);
  expect_spreading(session, kLarge);
}

TEST_F(FullMemory, ARunIsNotRepeatedOnAnInputThatItsOutputHasOverwritten) {
  Session both{Model::from_bytes(watched::device(), spreading().output("triple").model())};
  const Stream stream{watched::device()};
  const Floats x = ramp(100);
  const Buffer<float> memory{watched::device(), x.size()};
  const auto run = [&] { both.run(stream, {{"x", {memory, ElementType::float32, {100}}}}, {{"y", memory}}); };
  bool has_struck_an_allocation = false;
  for (std::size_t skipped = 0;; ++skipped) {
    run();
    stream.upload(std::as_bytes(std::span{x}), memory);
    stream.wait();
    watched::objects();  // Empties the graph cache, which a failed allocation would try first.
    try {
      const watched::Fault fault{skipped, driver::hipErrorOutOfMemory};
      run();
      if (fault.struck().empty()) break;
      has_struck_an_allocation = has_struck_an_allocation || fault.struck() == "hipMalloc";
    } catch (const Error& error) {
      has_struck_an_allocation = has_struck_an_allocation || error.call() == "hipMalloc";
      continue;
    }
    Floats y(x.size());
    stream.download(memory, std::as_writable_bytes(std::span{y}));
    EXPECT_TRUE(y == spread(x)) << "call " << skipped;
  }
  EXPECT_TRUE(has_struck_an_allocation);
}

TEST_F(FullMemory, AnyAllocationEmptiesTheGraphCacheBeforeItGivesUp) {
  bytes_for_one_plan();
  ASSERT_GT(graph_cache_stats().entries, 0);
  const watched::Fault fault{1, driver::hipErrorOutOfMemory};  // The first call chooses the device.
  const Buffer<float> buffer{watched::device(), 1};
  EXPECT_EQ(fault.struck(), "hipMalloc");
  EXPECT_EQ(graph_cache_stats().entries, 0);
}

}  // namespace
}  // namespace reprise::test
