#include "compiler/schedule/row_layout.hpp"

#include <gtest/gtest.h>

#include <bit>
#include <random>
#include <set>

namespace reprise::compiler {
namespace {

RowWork random_work(std::mt19937& generator) {
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(generator() % end); };
  const auto of_any_size = [&](int bits) { return 1 + below(std::int64_t{1} << below(bits)); };
  RowWork work;
  work.reductions = static_cast<int>(below(3));
  work.revisits = work.reductions > below(2);
  work.rows_are_adjacent = work.reductions == 0 || below(2) == 0;
  work.bytes = 1 << below(4);
  work.wide_bytes = std::max(work.bytes, 4 << below(2));
  work.most_lanes = std::min(1 << below(4), 16 / work.bytes);
  work.rows = of_any_size(26) * (work.rows_are_adjacent ? work.most_lanes : 1);
  work.length = work.reductions == 0 ? 1 : of_any_size(22) * (work.rows_are_adjacent ? 1 : work.most_lanes);
  if (work.reductions > 0 && below(4) == 0) work.packed_bytes = 16 << below(4);
  work.values = of_any_size(12);
  if (work.rows_are_adjacent && work.reductions > 0 && !work.revisits) work.width = of_any_size(8);
  return work;
}

void check(const RowLayout& layout, const RowWork& work, const Target& target) {
  for (const std::int64_t count :
       {std::int64_t{layout.lanes}, layout.team, layout.span, layout.threads, layout.cluster})
    ASSERT_TRUE(std::has_single_bit(static_cast<std::uint64_t>(count)));
  ASSERT_LE(layout.lanes, work.most_lanes);
  ASSERT_LE(layout.cluster, target.most_cluster);
  ASSERT_LE(layout.threads, target.max_threads);
  ASSERT_GE(layout.threads, target.wave_size);
  if (layout.team * layout.span > target.wave_size || layout.cluster > 1) {
    ASSERT_EQ(layout.threads, layout.team * layout.span);
    ASSERT_EQ(layout.repeats, 1);
  }
  ASSERT_TRUE(work.width == 1 || work.width % layout.repeats == 0);
}

TEST(RowLayouts, AnyWorkHasSomeAndAllCanBeLaunched) {
  std::mt19937 generator{1};
  for (const char* name : {"sm_90", "gfx942", "gfx1151"}) {
    const Target target = target_for(name);
    for (int i = 0; i < 30'000; ++i) {
      const RowWork work = random_work(generator);
      const std::vector<RowLayout> ranked = rank_layouts(work, target);
      ASSERT_FALSE(ranked.empty()) << name << ": work " << i;
      std::set<std::string> names;
      for (const RowLayout& layout : ranked) {
        ASSERT_NO_FATAL_FAILURE(check(layout, work, target)) << name << ": work " << i << ", " << layout.name();
        ASSERT_TRUE(names.insert(layout.name()).second);
      }
    }
  }
}

}  // namespace
}  // namespace reprise::compiler
