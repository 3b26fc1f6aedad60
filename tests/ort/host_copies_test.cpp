#include "ort/host_copies.hpp"

#include <gtest/gtest.h>

#include <array>

namespace reprise::ort {
namespace {

class KnownValues : public ::testing::Test {
 protected:
  void SetUp() override {
    copies_.begin_run();
    copies_.note(&memory_[16], std::array{std::byte{1}, std::byte{2}, std::byte{3}, std::byte{4}});
  }
  bool is_known() const {
    std::array<std::byte, 4> content{};
    return copies_.recall(&memory_[16], content) && content[3] == std::byte{4};
  }

  std::array<char, 32> memory_{};
  HostCopies copies_;
};

TEST_F(KnownValues, LastUntilAWriteOverlapsThem) {
  copies_.forget(memory_.data(), 16);
  copies_.forget(&memory_[20], 12);
  EXPECT_TRUE(is_known());
  std::thread{[&] { copies_.forget(&memory_[19], 1); }}.join();
  EXPECT_FALSE(is_known());
}

TEST_F(KnownValues, ServeOnlyTheirOwnRun) {
  std::thread{[&] {
    copies_.begin_run();
    EXPECT_FALSE(is_known());
  }}.join();
  EXPECT_TRUE(is_known());
  copies_.end_run();
  copies_.note(&memory_[16], std::array{std::byte{1}, std::byte{2}, std::byte{3}, std::byte{4}});
  copies_.begin_run();
  EXPECT_FALSE(is_known());
}

}  // namespace
}  // namespace reprise::ort
