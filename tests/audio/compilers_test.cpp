// The kernels through real hipRTC. Nothing here runs them.
#include <gtest/gtest.h>

#include <cstdlib>

#include "module/bytes.hpp"
#include "module/compile.hpp"

namespace reprise {
namespace embedded {
extern const std::string_view audio_kernels;
}
namespace {

TEST(AudioKernels, CompileForAmd) {
  const char* rocm = std::getenv("REPRISE_TEST_ROCM");
  if (rocm == nullptr) GTEST_SKIP() << "REPRISE_TEST_ROCM is not set";
  ::setenv("REPRISE_HIP_PATH", rocm, 1);
  for (const char* target : {"gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1151", "gfx1201"}) {
    const std::vector<std::byte> code =
        compile_code_object(target, embedded::audio_kernels,
                            {.defines = {"BLOCK=2000", "BINS=2048", "GROUP=2"}, .instances = {"filter<8>"}});
    EXPECT_NE(text_of(code).find("sum_past"), std::string_view::npos) << target;
  }
}

}  // namespace
}  // namespace reprise
