#include "compiler/schedule/gemm_tiling.hpp"

#include <gtest/gtest.h>

namespace reprise::compiler {
namespace {

using enum ElementType;

TEST(GemmTilings, EveryTargetHasOneForEveryTypeWithOrWithoutAPrologue) {
  for (const char* chip : {"sm_75", "sm_90", "gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1151", "gfx1201"}) {
    for (const ElementType type : {float32, float16, bfloat16, int8}) {
      for (const std::int64_t size : {1, 100, 4096}) {
        for (const bool is_plain : {true, false}) {
          const GemmProblem gemm{type, 1, size, size, size, is_plain};
          EXPECT_FALSE(all_gemm_tilings(target_for(chip), gemm).empty())
              << chip << ", " << subject_of(target_for(chip), gemm) << (is_plain ? "" : " with a prologue");
        }
      }
    }
  }
}

}  // namespace
}  // namespace reprise::compiler
