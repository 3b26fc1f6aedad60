// Mistakes planted in kernels, each of which the emulator must show.

#include <cstring>

#include "tests/emulator/checks/fixture.hpp"

namespace reprise::test {
namespace {

constexpr unsigned kPoison = ~0U;

class Strictness : public ::testing::Test {
  // The child starts afresh, since a fork would lose the queues' threads.
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};

#define EXPECT_FAULT(words, ...) EXPECT_EXIT(__VA_ARGS__, ::testing::ExitedWithCode(70), words)

TEST_F(Strictness, AWritePastABufferNamesTheKernelAndTheBlock) {
  const char* body = "const unsigned i = blockIdx.x * 64 + t; if (i < n) out[i] = 1;";
  EXPECT_EQ(run(100, body, {2, 64}, 100), std::vector(100, 1U));
  EXPECT_FAULT("4 bytes at offset 400 of an allocation of 400 bytes in `global_store.*kernel planted .* block .1, 0, 0",
               run(100, body, {2, 64}, 101));
}

TEST_F(Strictness, AReadBeforeABufferIsAFault) {
  EXPECT_FAULT("out of bounds.*global_load", run(4, "out[t] = out[int(t) - 1];", {1, 4}));
}

TEST_F(Strictness, FreedMemoryIsAFault) {
  const auto use_freed = [] {
    const auto& state = detail::state_of(device());
    void* freed = nullptr;
    REPRISE_HIP(state, hipMalloc, &freed, 64);
    const Pinned<unsigned> address{device(), 2};
    std::memcpy(address.data(), static_cast<const void*>(&freed), sizeof freed);
    REPRISE_HIP(state, hipFree, freed);
    run_on(address, "**(unsigned**)out = 1;", {1, 1});
  };
  EXPECT_FAULT("out of bounds", use_freed());
}

TEST_F(Strictness, LdsAndScratchMemoryHaveBounds) {
  EXPECT_FAULT("offset 256 of 256 bytes of LDS",
               run(64, "__shared__ unsigned s[64]; s[t + n] = t; __syncthreads(); out[t] = s[63 - t];", {1, 64}, 1));
  EXPECT_FAULT("bytes of scratch memory", run(1, "volatile unsigned own[8]; own[n] = 1; *out = own[0];", {1, 1}, 99));
}

TEST_F(Strictness, NewMemoryAndLdsArePoisoned) {
  EXPECT_EQ(run(2, "*out = 1;", {1, 1}), (std::vector{1U, kPoison}));
  const char* second_block_forgets =
      "__shared__ unsigned s[2]; if (blockIdx.x == 0) s[n] = 7; __syncthreads(); out[blockIdx.x] = s[t];";
  EXPECT_EQ(run(2, second_block_forgets, {2, 1}), (std::vector{7U, kPoison}));
}

TEST_F(Strictness, AMissingBarrierShowsInOneOrderOfWaves) {
  const bool is_reversed = std::getenv("REPRISE_EMULATOR_REVERSE") != nullptr;
  const char* body = "__shared__ volatile unsigned s[128]; s[t] = t; if (n) __syncthreads(); out[t] = s[127 - t];";
  const auto with = run(128, body, {1, 128}, 1);
  const auto without = run(128, body, {1, 128}, 0);
  EXPECT_EQ(std::pair(with[0], with[127]), std::pair(127U, 0U));
  EXPECT_EQ(std::pair(without[0], without[127]), is_reversed ? std::pair(127U, kPoison) : std::pair(kPoison, 0U));
  EXPECT_EQ(run(1, "*out = blockIdx.x;", {3, 1})[0], is_reversed ? 0 : 2);
}

TEST_F(Strictness, AMatrixInstructionNeedsEveryLane) {
  const std::string body = R"(
using Halves = _Float16 __attribute__((vector_size(8)));
using Floats = float __attribute__((vector_size(16)));
Floats c{};
const Halves a{1, 2, 3, _Float16(t)};
if (t < n) c = __builtin_amdgcn_mfma_f32_16x16x16f16(a, a, c, 0, 0, 0);
out[t] = c[0];)";
  if (!is_cdna()) GTEST_SKIP() << "the kernel is written for MFMA";
  EXPECT_EQ(run(64, body, {1, 64}, 64)[0], 4 * 14 + 16 * 16 + 32 * 32 + 48 * 48);
  EXPECT_FAULT("a matrix instruction with inactive lanes", run(64, body, {1, 64}, 32));
}

TEST_F(Strictness, AnUnknownInstructionIsNamed) {
  EXPECT_FAULT("unknown instruction v_cubeid_f32", run(1, "*out = __builtin_amdgcn_cubeid(n, t, 1);", {1, 1}));
}

TEST_F(Strictness, ATrapIsAFault) { EXPECT_FAULT("the kernel trapped", run(1, "if (n) __builtin_trap();", {1, 1}, 1)); }

TEST_F(Strictness, FreeMemoryFollowsAllocations) {
  const auto available = [] {
    std::size_t bytes = 0;
    std::size_t total = 0;
    REPRISE_HIP(detail::state_of(device()), hipMemGetInfo, &bytes, &total);
    return bytes;
  };
  constexpr std::size_t kSize = std::size_t{5} << 30;
  const std::size_t before = available();
  {
    const Buffer<std::byte> large{device(), kSize};
    EXPECT_EQ(available(), before - kSize);
  }
  EXPECT_EQ(available(), before);
  const Buffer<std::byte> again{device(), kSize};
  EXPECT_THROW((Buffer<std::byte>{device(), kSize}), Error);
}

}  // namespace
}  // namespace reprise::test
