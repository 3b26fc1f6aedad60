// The kernels through real hipRTC and NVRTC. Nothing here runs them.
#include <gtest/gtest.h>

#include <cstdlib>

#include "module/bytes.hpp"
#include "module/compile.hpp"
#include "reprise/error.hpp"
#include "stages/rig.hpp"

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
        compile_code_object(target, embedded::audio_kernels, audio::Rig::kernel_options(2000, false, true));
    EXPECT_NE(text_of(code).find("sum_past"), std::string_view::npos) << target;
  }
}

TEST(AudioKernels, CompileForNvidia) {
  try {
    require_compiler("sm_90");
  } catch (const Error& error) {
    GTEST_SKIP() << error.what();
  }
  const std::vector<std::byte> code =
      compile_code_object("sm_90", embedded::audio_kernels, audio::Rig::kernel_options(2000, false, true));
  EXPECT_NE(text_of(code).find("run_layers"), std::string_view::npos);
}

/// The gfx12 memory instructions of one opcode that have system scope.
int count_at_system_scope(std::span<const std::byte> code, std::uint64_t opcode) {
  constexpr std::uint64_t kFlat = 0xec;
  constexpr std::uint64_t kGlobal = 0xee;
  int count = 0;
  for (std::size_t at = 0; at + sizeof(std::uint64_t) <= code.size(); at += sizeof(std::uint32_t)) {
    const auto bits = ByteReader{code.subspan(at), "the code object"}.take<std::uint64_t>();
    const std::uint64_t encoding = bits >> 24 & 0xff;
    count +=
        (encoding == kFlat || encoding == kGlobal) && (bits >> 14 & 0xff) == opcode && (bits >> 50 & 3) == 3 ? 1 : 0;
  }
  return count;
}

TEST(AudioKernels, ReachPinnedMemoryAtSystemScopeOnGfx12) {
  const char* rocm = std::getenv("REPRISE_TEST_ROCM");
  if (rocm == nullptr) GTEST_SKIP() << "REPRISE_TEST_ROCM is not set";
  ::setenv("REPRISE_HIP_PATH", rocm, 1);
  const std::vector<std::byte> code =
      compile_code_object("gfx1201", embedded::audio_kernels, audio::Rig::kernel_options(64, false, false));
  constexpr std::uint64_t kLoadB32 = 20;
  constexpr std::uint64_t kStoreB32 = 26;
  EXPECT_GT(count_at_system_scope(code, kLoadB32), 0);
  EXPECT_GT(count_at_system_scope(code, kStoreB32), 0);
}

}  // namespace
}  // namespace reprise
