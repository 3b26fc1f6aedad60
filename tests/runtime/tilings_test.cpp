// Every tiling that contractions offer. Operands are small integers, so any order of sums must give the same bits.
#include <gmock/gmock.h>

#include "runtime/every_option.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

class Tilings : public EveryOption {
 protected:
  void expect_every_kind(const std::string& names) const {
    EXPECT_TRUE(has(names, "direct")) << names;
    EXPECT_TRUE(has(names, "staged")) << names;
    EXPECT_EQ(has(names, "grouped"), target_.has_wgmma) << names;
    EXPECT_EQ(has(names, "persistent"), target_.has_wgmma) << names;
  }
};

Value signs(Programs& p, ElementType type, const Sizes& shape) { return p.given_between(type, shape, -1, 1); }
Value weights(ElementType type, Programs& p, const Shape& shape) {
  return p.constant(Programs{}.random(type, shape, -1, 1));
}

/// With a bias and a residual.
Case layer(ElementType type, std::int64_t n, std::int64_t k) {
  return [=](Programs& p, const Size& m) {
    const Value product = p.contract(signs(p, type, {1, m, k}), weights(type, p, {1, n, k}));
    const Value biased = p.map(Function::add, {product, weights(type, p, {n})});
    return std::vector{p.map(Function::add, {biased, signs(p, type, {1, m, n})})};
  };
}

/// 3x3 windows over [height, 9, channels], with a border of one.
Case convolution(std::int64_t channels) {
  return [=](Programs& p, const Size& height) {
    const Value padded = p.pad(signs(p, float16, {height, 9, channels}), {1, 1, 0}, {1, 1, 0}, p.scalar(float16, 0));
    const Value patches = p.view(padded, {height, 9, 3, 3 * channels}, {11 * channels, channels, 11 * channels, 1});
    return std::vector{
        p.contract(p.reshape(patches, {1, height * 9, 9 * channels}), weights(float16, p, {1, 40, 9 * channels}))};
  };
}

TEST_F(Tilings, HalvesWithRaggedEdges) {
  std::string names = check(layer(float16, 72, 328), {70}, 0);
  shrink_device();
  names += check(layer(float16, 136, 712), {150}, 0);
  expect_every_kind(names);
}

TEST_F(Tilings, HalvesInAConvolution) {
  shrink_device();
  expect_every_kind(check(convolution(24), {11}, 0) + check(convolution(3), {11}, 0));
}

/// [images, size, plane..., channels] through windows of `taps`, one for each axis but the first and last.
struct Windows {
  ElementType type;
  std::int64_t images;
  Shape plane;
  std::int64_t channels;
  Shape taps;
  std::int64_t dilation = 1;
  bool is_computed = false;

  std::vector<Value> operator()(Programs& p, const Size& size) const {
    Sizes shape{images, size};
    shape.insert(shape.end(), plane.begin(), plane.end());
    Sizes view = shape;
    shape.emplace_back(channels);
    Sizes border(shape.size());
    for (std::size_t axis = 0; axis < taps.size(); ++axis) border[axis + 1] = taps[axis] / 2 * dilation;
    Value x = signs(p, type, shape);
    if (is_computed) x = p.map(Function::add, {x, p.scalar(type, 1)});
    x = p.pad(x, border, border, p.scalar(type, 0));
    Sizes strides = dense_strides(p.shape(x));
    strides.pop_back();
    for (std::size_t axis = 0; axis < taps.size(); ++axis) strides.push_back(strides[axis + 1] * dilation);
    strides.emplace_back(1);
    const Size rows = product(view);
    view.insert(view.end(), taps.begin(), taps.end());
    view.emplace_back(channels);
    const std::int64_t k = element_count(taps) * channels;
    return {p.contract(p.reshape(p.view(x, view, strides), {1, rows, k}), weights(type, p, {1, 40, k}))};
  }
};

class Halos : public Tilings {
 protected:
  void check_halo(const Windows& windows, const std::vector<std::int64_t>& sizes, std::string_view window) {
    if (!target_.has_wgmma) GTEST_SKIP() << "only sm_90 has tiles with a halo";
    shrink_device();
    const std::string names = check(windows, sizes, 0);
    EXPECT_TRUE(has(names, window)) << names;
  }
};

TEST_F(Halos, ImagesWithRaggedEdges) { check_halo({float16, 2, {19}, 96, {3, 3}}, {10}, "of 3x3 apart 1x1"); }
TEST_F(Halos, DilatedAndComputed) { check_halo({float16, 1, {11}, 16, {3, 5}, 2, true}, {9}, "of 3x5 apart 2x2"); }
TEST_F(Halos, SequencesWhoseLengthVaries) { check_halo({float16, 2, {}, 64, {7}, 3}, {65, 140}, "of 1x7 apart 1x3"); }
TEST_F(Halos, ImagesWhoseHeightVaries) { check_halo({float16, 1, {9}, 32, {3, 3}}, {5, 18}, "of 3x3 apart 1x1"); }
TEST_F(Halos, Volumes) { check_halo({float16, 1, {9, 10}, 32, {3, 3, 3}}, {3}, "of 3x3 apart 1x1"); }
TEST_F(Halos, Float32) { check_halo({float32, 1, {12}, 40, {3, 3}}, {9}, "of 3x3 apart 1x1"); }
TEST_F(Halos, Codes) { check_halo({int8, 1, {12}, 64, {3, 3}}, {9}, "of 3x3 apart 1x1"); }

TEST_F(Tilings, SplitOverACluster) {
  if (target_.most_cluster == 1 || !target_.has_wgmma) GTEST_SKIP() << "only a real sm_90 has clusters and wgmma";
  for (const ElementType type : {float16, float32}) {
    const std::string names =
        check(layer(type, 376, 1992), {129, 200}, 0) + check(Windows{type, 1, {14}, 224, {3, 3}}, {14}, 0);
    EXPECT_THAT(names, ::testing::ContainsRegex("persistent [0-9x]+ by .x[2-8]"));
  }
}

TEST_F(Tilings, WideTilesOfBfloat16) {
  shrink_device();
  check(layer(bfloat16, 384, 128), {256}, 0);
}

TEST_F(Tilings, RowsThatVary) {
  shrink_device();
  check(layer(float16, 64, 200), {65, 128}, 0);
}

TEST_F(Tilings, BatchesWhoseDepthVaries) {
  shrink_device();
  const Case product = [](Programs& p, const Size& k) {
    return std::vector{p.contract(signs(p, float16, {2, 70, k}), signs(p, float16, {2, 36, k}))};
  };
  check(product, {17, 32}, 0);
  check(product, {24, 333}, 0);
}

TEST_F(Tilings, Float32) {
  shrink_device();
  check(layer(float32, 72, 200), {70}, 0);
}

/// 3x3 windows over codes, whose border is a zero point that is given at run time.
Case quantised_convolution(std::int64_t channels) {
  return [=](Programs& p, const Size& height) {
    const Value codes = p.given_between(int8, {height, 9, channels}, -128, 127);
    const Value padded = p.pad(codes, {1, 1, 0}, {1, 1, 0}, p.given_between(int8, {1}, 1, 127));
    const Value patches = p.view(padded, {height, 9, 3, 3 * channels}, {11 * channels, channels, 11 * channels, 1});
    const Value kernels = p.constant(Programs{}.random(int8, {1, 40, 9 * channels}, -128, 127));
    return std::vector{p.contract(p.reshape(patches, {1, height * 9, 9 * channels}), kernels)};
  };
}

TEST_F(Tilings, Codes) {
  shrink_device();
  const std::string names = check(quantised_convolution(48), {9, 16}, 0) + check(quantised_convolution(3), {5}, 0);
  EXPECT_TRUE(has(names, "direct") && has(names, "staged")) << names;
}

TEST_F(Tilings, Tf32) {
  target_.allows_tf32 = true;
  const std::string names = check(layer(float32, 40, 200), {35}, 0);
  EXPECT_EQ(has(names, "tf32"),
            target_.mma_family == compiler::MmaFamily::mma_sync || target_.name.ends_with("gfx942"));
}

}  // namespace
}  // namespace reprise::testing
