#include "plan/builder.hpp"

#include <gtest/gtest.h>

#include "onnx/reader.hpp"
#include "support/onnx_writer.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;

/// y = is_on ? |x| : -x
class Building : public ::testing::Test {
 protected:
  static onnx::Model branching() {
    OnnxGraph graph;
    graph.input("is_on", boolean, {}).input("x", float32, {8});
    graph.node("If", {"is_on"}, {"y"},
               {{"then_branch", OnnxGraph{}.node("Abs", {"x"}, {"on"}).output("on")},
                {"else_branch", OnnxGraph{}.node("Concat", {"x", "x"}, {"off"}, {{"axis", 0}}).output("off")}});
    return onnx::read_model_bytes(graph.output("y").model(), {});
  }

  plan::Plan build(const std::optional<Tensor>& is_on) {
    return builder_.build(model_, {{boolean, {}, is_on}, {float32, {8}}});
  }

  static bool serves(plan::Plan& plan, const Tensor& is_on) {
    std::vector<std::int64_t> values;
    return plan.serves([&](std::size_t place) -> const Shape& { return plan.signature[place].shape; },
                       [&](std::size_t) -> const Tensor& { return is_on; }, values);
  }

  static std::optional<plan::SegmentId> child_for(plan::Plan& plan, const Tensor& answer) {
    std::vector<std::int64_t> values;
    return plan.follow(plan::kFirstSegment, answer, values);
  }

  const Tensor yes_ = tensor_of<bool>({}, {true});
  const Tensor no_ = tensor_of<bool>({}, {false});
  const onnx::Model model_ = branching();
  plan::Builder builder_{compiler::target_for("gfx942")};
};

TEST_F(Building, AGivenValueBecomesAGuard) {
  plan::Plan plan = build(yes_);
  EXPECT_FALSE(plan.has_cuts());
  EXPECT_TRUE(plan.guards_input(0));
  EXPECT_FALSE(plan.guards_input(1));
  EXPECT_TRUE(serves(plan, yes_));
  EXPECT_FALSE(serves(plan, no_));
}

TEST_F(Building, EachAnswerGetsABranchWhichAnotherTargetCanFollow) {
  plan::Plan plan = build(std::nullopt);
  ASSERT_TRUE(plan.has_cuts());
  for (const Tensor& answer : {yes_, no_}) {
    EXPECT_EQ(child_for(plan, answer), std::nullopt);
    const plan::SegmentId added =
        builder_.extend(model_, plan, plan::kFirstSegment, answer, {}, [](plan::SegmentId) { return std::nullopt; });
    EXPECT_EQ(child_for(plan, answer), added);
    EXPECT_TRUE(plan.segments.at(added).is_last());
  }
  plan::Builder other{compiler::target_for("sm_90")};
  plan::Plan alike = other.build(model_, plan.signature);
  other.extend_like(model_, alike, plan);
  EXPECT_EQ(alike.first().children, plan.first().children);

  plan.remove(child_for(plan, yes_).value());
  EXPECT_EQ(child_for(plan, yes_), std::nullopt);
  EXPECT_NE(child_for(plan, no_), std::nullopt);
}

TEST_F(Building, AProgramCarriesItsSourceUntilThatIsLoaded) {
  const plan::Sources first = build(yes_).sources();
  ASSERT_EQ(first.size(), 1);
  EXPECT_EQ(build(yes_).sources(), first);
  builder_.mark_failed(first);
  const plan::Sources again = build(yes_).sources();
  ASSERT_EQ(again.size(), 1);
  EXPECT_NE(again, first);
  builder_.mark_loaded(again);
  EXPECT_TRUE(build(yes_).sources().empty());
}

}  // namespace
}  // namespace reprise::testing
