// Kernels that tests/python/compiler/test_gpu_compilers.py does not reach.
#include <gtest/gtest.h>

#include <cstdlib>

#include "compiler/codegen/kernel_library.hpp"
#include "compiler/compile.hpp"
#include "compiler/growing.hpp"
#include "driver/driver.hpp"
#include "ir/library/regions.hpp"
#include "module/bytes.hpp"
#include "module/code_object.hpp"
#include "module/compile.hpp"
#include "runtime/compile_options.hpp"

namespace reprise::embedded {
extern const std::string_view array_kernels, test_kernel;
}

namespace reprise::testing {
namespace {

class GpuCompilers : public ::testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const char* rocm = std::getenv("REPRISE_TEST_ROCM");
    if (rocm == nullptr) GTEST_SKIP() << "REPRISE_TEST_ROCM is not set";
    ::setenv("REPRISE_HIP_PATH", rocm, 1);
    try {
      GetParam().starts_with("gfx") ? driver::hip::compiler() : driver::cuda::compiler();
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  void expect_compiles(const compiler::TranslationUnit& unit) const {
    const std::vector<std::byte> code =
        compile_code_object(target_.name, unit.source, runtime::model_compile_options());
    if (target_.name.starts_with("gfx")) {
      EXPECT_FALSE(has_mutable_globals(code)) << "a conditional could not guard its kernels";
    }
    for (const std::string& function : unit.functions) EXPECT_NE(text_of(code).find(function), std::string_view::npos);
  }

  compiler::Target target_ = compiler::target_for(GetParam());
};

TEST_P(GpuCompilers, CompileKernelsOfSymbolicSizes) {
  Growing model{ElementType::float16, false};
  const Size length = model.symbol(33, 64);
  std::vector<ir::Value> outputs = model.encode(length, 1);
  outputs.push_back(model.classify(1, length, model.symbol(33, 64))[1]);
  outputs.push_back(model.size(length * (std::int64_t{1} << 40)));
  const auto [calls, units] =
      compiler::KernelLibrary{target_}.link(compiler::compile(std::move(model).finish(outputs), target_));
  for (const compiler::KernelCall& call : calls) EXPECT_FALSE(call.words.empty()) << call.function;
  expect_compiles(units.at(0));
}

TEST_P(GpuCompilers, CompileNonMaxSuppression) {
  using enum ElementType;
  Programs p;
  const ir::Value kept = p.library_op(
      ir::kSuppress, int32, {3, 50},
      {p.input(float32, {3, 700, 4}), p.input(boolean, {3, 700}), p.input(float32, {}), p.input(int64, {})});
  const compiler::TranslationUnit unit =
      compiler::KernelLibrary{target_}.link(compiler::compile(std::move(p).finish({kept}), target_)).units.at(0);
  ASSERT_TRUE(unit.functions.at(0).starts_with("suppress"));
  expect_compiles(unit);
}

TEST_P(GpuCompilers, CompileTheKernelsOfPitchedCopiesAndConditionals) {
  EXPECT_EQ(kernels_of(compile_code_object(target_.name, embedded::array_kernels)).size(), 3);
  const CompileOptions options{.defines = {target_.name.starts_with("sm_") ? "SETS_HANDLE" : "SETS_NONE"}};
  EXPECT_EQ(kernels_of(compile_code_object(target_.name, embedded::test_kernel, options)).at("reprise_test")->size(),
            8);
}

INSTANTIATE_TEST_SUITE_P(Targets, GpuCompilers,
                         ::testing::Values("gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201", "sm_90"));

}  // namespace
}  // namespace reprise::testing
