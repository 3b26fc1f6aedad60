#include <limits>
#include <semaphore>

#include "runtime/models.hpp"
#include "runtime/tuning/agreement.hpp"
#include "runtime/tuning/backlog.hpp"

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

TEST(Backlog, RunsJobsInOrderAlsoAfterItHasBeenIdle) {
  std::vector<int> order;
  std::binary_semaphore done{0};
  runtime::Backlog backlog{1};
  for (int first = 0; first < 6; first += 2) {
    for (const int job : {first, first + 1}) backlog.add([&order, job] { order.push_back(job); });
    backlog.add([&] { done.release(); });
    done.acquire();
  }
  EXPECT_THAT(order, ::testing::ElementsAre(0, 1, 2, 3, 4, 5));
}

}  // namespace
}  // namespace reprise::testing
