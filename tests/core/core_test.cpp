#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "core/file.hpp"
#include "core/hash.hpp"
#include "core/shape.hpp"
#include "reprise/error.hpp"

namespace reprise {
namespace {

template <class Half>
void expect_nearest_even(std::uint16_t infinity) {
  const auto value_of = [](int bits) {
    Half half{};
    half.bits = static_cast<std::uint16_t>(bits);
    return static_cast<float>(half);
  };
  for (int bits = 0; bits + 1 < infinity; ++bits) {
    const float low = value_of(bits);
    const float tie = low + (value_of(bits + 1) - low) / 2;
    ASSERT_EQ(Half{-low}.bits, bits | 0x8000);
    ASSERT_EQ(Half{tie}.bits, bits + bits % 2);
    ASSERT_EQ(Half{std::nextafter(tie, 0.0F)}.bits, bits);
    ASSERT_EQ(Half{std::nextafter(tie, std::numeric_limits<float>::infinity())}.bits, bits + 1);
  }
  EXPECT_EQ(Half{std::numeric_limits<float>::max()}.bits, infinity);
  EXPECT_TRUE(std::isnan(static_cast<float>(Half{std::numeric_limits<float>::quiet_NaN()})));
}

TEST(Halves, RoundToNearestEven) {
  EXPECT_EQ(Float16{1.0F}.bits, 0x3c00);
  EXPECT_EQ(BFloat16{1.0F}.bits, 0x3f80);
  expect_nearest_even<Float16>(0x7c00);
  expect_nearest_even<BFloat16>(0x7f80);
}

TEST(Tensor, ChecksItsTypeSizeAndOwnership) {
  const std::vector<float> values{1, 2, 3, 4};
  Tensor borrowed = view(values, {2, 2});
  EXPECT_EQ(borrowed.values<float>().data(), values.data());
  EXPECT_THROW(borrowed.values<int>(), Error);
  EXPECT_THROW(borrowed.mutable_bytes(), Error);
  EXPECT_THROW(view(values, {3}), Error);
}

TEST(Shape, RefusesNegativeAndOverflowingExtents) {
  EXPECT_EQ(element_count({}), 1);
  EXPECT_EQ(element_count({3, 0, 5}), 0);
  EXPECT_THROW(element_count({2, -1}), Error);
  EXPECT_THROW(element_count({std::int64_t{1} << 32, std::int64_t{1} << 32}), Error);
}

TEST(Hasher, FieldsCannotRunIntoEachOther) {
  EXPECT_NE(Hasher{}.add("ab").add("c").digest(), Hasher{}.add("a").add("bc").digest());
  EXPECT_NE(Hasher{}.add(Shape{1}).add(Shape{}).digest(), Hasher{}.add(Shape{}).add(Shape{1}).digest());
}

TEST(File, ReplacingAFileLeavesAnEarlierMappingWhole) {
  const std::filesystem::path path = std::filesystem::path{::testing::TempDir()} / "reprise_core_test";
  write_file(path, std::vector(3, std::byte{1}));
  const SharedBytes earlier = map_file(path);
  write_file(path, std::vector(1, std::byte{2}));
  EXPECT_EQ(earlier.bytes[2], std::byte{1});
  EXPECT_EQ(map_file(path).bytes.size(), 1);
  std::filesystem::remove(path);
  EXPECT_THROW(map_file(path), Error);
}

}  // namespace
}  // namespace reprise
