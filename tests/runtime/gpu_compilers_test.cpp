// `reprise compile` takes no model with a cut, so tests/python/test_gpu_compilers.py cannot reach this template.
#include <gtest/gtest.h>

#include <cstdlib>

#include "compiler/compile.hpp"
#include "compiler/kernel_library.hpp"
#include "compiler/programs.hpp"
#include "driver/driver.hpp"
#include "ir/routines/regions.hpp"
#include "module/bytes.hpp"
#include "module/compile.hpp"

namespace reprise::testing {
namespace {

class GpuCompilers : public ::testing::TestWithParam<std::string> {};

TEST_P(GpuCompilers, CompileNonMaxSuppression) {
  const char* rocm = std::getenv("REPRISE_TEST_ROCM");
  if (rocm == nullptr) GTEST_SKIP() << "REPRISE_TEST_ROCM is not set";
  ::setenv("REPRISE_HIP_PATH", rocm, 1);
  try {
    GetParam().starts_with("gfx") ? driver::hip::compiler() : driver::cuda::compiler();
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  using enum ElementType;
  Programs p;
  const ir::Value kept =
      p.routine(ir::kSuppress, int32, {3, 50},
                {p.input(float32, {3, 700, 4}), p.input(boolean, {3, 700}), p.input(float32, {}), p.input(int64, {})});
  const compiler::Target target = compiler::target_for(GetParam());
  const compiler::Unit unit =
      compiler::KernelLibrary{target}.link(compiler::compile(std::move(p).finish({kept}), target)).units.at(0);
  ASSERT_TRUE(unit.functions.at(0).starts_with("suppress"));
  const std::vector<std::byte> code = compile_code_object(target.name, unit.source);
  EXPECT_NE(text_of(code).find(unit.functions[0]), std::string_view::npos);
}

INSTANTIATE_TEST_SUITE_P(Targets, GpuCompilers,
                         ::testing::Values("gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201", "sm_90"));

}  // namespace
}  // namespace reprise::testing
