#include <limits>

#include "runtime/models.hpp"
#include "runtime/tuning/agreement.hpp"

namespace reprise::testing {
namespace {

TEST(Agreement, AllowsRoundingAndNothingElse) {
  using runtime::agree;
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  const Tensor expected = list({1, 0, kNaN, kInfinity});
  EXPECT_TRUE(agree(list({1.00001F, 1e-6F, -kNaN, kInfinity}), expected, 24));
  EXPECT_FALSE(agree(list({1.002F, 0, kNaN, kInfinity}), expected, 24));
  EXPECT_TRUE(agree(list({1.002F, 0, kNaN, kInfinity}), expected, 11));
  EXPECT_FALSE(agree(list({1.02F, 0, kNaN, kInfinity}), expected, 11));
  EXPECT_FALSE(agree(list({1, kNaN, kNaN, kInfinity}), expected, 8));
  EXPECT_FALSE(agree(list({1, 0, kNaN, -kInfinity}), expected, 8));
  EXPECT_FALSE(agree(list({1, 0, kNaN}), expected, 8));
  EXPECT_TRUE(agree(indices({1'000'000}), indices({1'000'000}), 8));
  EXPECT_FALSE(agree(indices({1'000'001}), indices({1'000'000}), 8));
}

}  // namespace
}  // namespace reprise::testing
