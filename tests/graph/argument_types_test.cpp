// An argument of the wrong type, or one that does not fit, is refused when it is given.

#include <cstdint>

#include "tests/graph/fixture.hpp"

namespace reprise {
namespace {

using ArgumentTypes = test::GraphFixture;

TEST_F(ArgumentTypes, ANumberMustFitItsInteger) {
  EXPECT_ERROR(invalid_argument, "4294967296 does not fit", graph.launch(put, {}, cell(0), std::size_t{1} << 32));
  EXPECT_ERROR(invalid_argument, "-1 does not fit", graph.launch(put, {}, cell(0), -1));
  EXPECT_ERROR(invalid_argument, "does not fit", graph.launch(put, {}, cell(0), 2.5));
  EXPECT_ERROR(invalid_argument, "does not fit", graph.launch(put, {}, cell(0), 0x1p32F));
  EXPECT_ERROR(invalid_argument, "does not fit",
               graph.launch_untyped(put, {}, std::array<Argument, 2>{writes(cell(0)), by_value(-1)}));
  EXPECT_EQ(graph.size(), 0);

  const Param<unsigned> param;
  graph.launch(put, {}, cell(0), std::size_t{UINT32_MAX});
  graph.launch(put, {}, cell(1), 2.0);
  const Node node = graph.launch(mix, {}, param, cell(2), 0);
  Executable executable = graph.instantiate();
  executable.set_argument(node, 2, 3);
  executable.set(param, std::int64_t{4});
  EXPECT_ERROR(invalid_argument, "does not fit", executable.set_argument(node, 2, -3));
  EXPECT_ERROR(invalid_argument, "does not fit", executable.set(param, std::int64_t{1} << 32));
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(3), (std::vector{UINT32_MAX, 2U, 7U}));
}

TEST_F(ArgumentTypes, NewMemoryMustHoldTheSameElements) {
  const Node node = graph.launch(put, {}, cell(0), 1);
  Executable executable = graph.instantiate();
  const Array<float> floats{cell(1)};
  EXPECT_ERROR(invalid_argument, "not a floating-point number of 64 bits",
               executable.set_argument(node, 0, Array<double>{cell(2, 2)}));
  EXPECT_ERROR(invalid_argument, "points at an integer, not a floating", executable.set_argument(node, 0, floats));
  EXPECT_ERROR(invalid_argument, "points at an integer, not a floating", executable.rebind(cell(0), floats));
  executable.set_argument(node, 0, Memory{floats});
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(2), (std::vector{0U, 1U}));
}

TEST_F(ArgumentTypes, AVoidPointerTakesAnyElements) {
  const Node node = graph.launch(module.kernel<void*, unsigned>("put"), {}, Array<float>{cell(0)}, 1);
  Executable executable = graph.instantiate();
  executable.set_argument(node, 0, Array<short>{cell(1)});
  executable.replay(stream).wait();
  EXPECT_EQ(first_cells(2), (std::vector{0U, 1U}));
}

TEST_F(ArgumentTypes, AnUntypedLaunchIsCheckedAgainstTheKernel) {
  const auto launch = [&](Argument to, Argument value) {
    return graph.launch_untyped(module.function("put"), {}, std::array{std::move(to), std::move(value)});
  };
  EXPECT_ERROR(invalid_argument, "is an integer, not a floating", launch(writes(cell(0)), by_value(1.0F)));
  EXPECT_ERROR(invalid_argument, "is a pointer, not a floating", launch(by_value(1.0), by_value(1U)));
  EXPECT_ERROR(invalid_argument, "points at an integer", launch(writes(Array<float>{cell(0)}), by_value(1U)));
  // The kernel's parameter is not const, whatever the caller says.
  launch(reads(cell(0)), by_value(1U));
  EXPECT_WAITS(launch(reads(cell(0)), by_value(2U)), 0);
}

}  // namespace
}  // namespace reprise
