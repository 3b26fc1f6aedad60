// Memory and streams that come from, or go to, another library.

#include <dlpack/dlpack.h>

#include <array>

#include "reprise/dlpack.hpp"
#include "reprise/native.hpp"
#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

TEST(Adopt, TellsDeviceMemoryFromPinnedAndRefusesTheRest) {
  const Buffer<int> buffer{test::device(), 4};
  const Pinned<int> pinned{test::device(), 4};
  EXPECT_EQ(native::adopt_memory(test::device(), buffer.device_address(), 16).host_address(), nullptr);
  const Memory adopted = native::adopt_memory(test::device(), &pinned[1], 12);
  EXPECT_EQ(adopted.host_address(), pinned.subarray(1, 3).host_address());
  EXPECT_EQ(adopted.device_address(), pinned.subarray(1, 3).device_address());

  int ordinary = 0;
  EXPECT_ERROR(invalid_argument, "must be uploaded", native::adopt_memory(test::device(), &ordinary, 4));
  EXPECT_ERROR(invalid_argument, "cannot reach", native::adopt_memory(test::device(), nullptr, 4));
  for (const std::size_t bytes : {std::size_t{1} << 50, SIZE_MAX}) {
    EXPECT_ERROR(invalid_argument, "is shorter", native::adopt_memory(test::device(), buffer.device_address(), bytes));
  }
  const Buffer<int> elsewhere{Device::open("cpu"), 1};
  EXPECT_ERROR(invalid_argument, "memory of device 0 cannot be used on cpu:gfx1030",
               native::adopt_memory(Device::open("cpu:gfx1030"), elsewhere.device_address(), 4));
}

TEST(Adopt, KeepsTheOwnersUntilTheWorkHasFinished) {
  const Stream stream{test::device()};
  const Buffer<int> buffer{test::device(), 1};
  test::upload(stream, std::vector{1}, buffer);
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watched = owner;
  Memory memory = native::adopt_memory(test::device(), buffer.device_address(), 4, owner);
  std::optional adopted = native::adopt_stream(test::device(), native::handle(stream), owner);
  owner.reset();
  test::upload(*adopted, std::vector{2}, memory);
  EXPECT_EQ(test::download(stream, buffer), std::vector{2});
  adopted.reset();

  test::Gate gate{stream};
  test::upload(stream, std::vector{3}, memory);
  auto dropped = std::async(std::launch::async, [&] { memory = {}; });
  EXPECT_EQ(dropped.wait_for(std::chrono::milliseconds{20}), std::future_status::timeout);
  EXPECT_FALSE(watched.expired());
  gate.open();
  dropped.get();
  EXPECT_TRUE(watched.expired());
  EXPECT_EQ(test::download(stream, buffer), std::vector{3});
}

/// Another library's 2 x 3 tensor of floats, which counts the calls of its deleter.
struct Foreign {
  explicit Foreign(void* data) {
    managed.dl_tensor = {data, {kDLCPU, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 0};
    managed.manager_ctx = &deletions;
    managed.deleter = [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); };
  }

  std::array<std::int64_t, 2> shape{2, 3};
  int deletions = 0;
  DLManagedTensor managed{};
};

TEST(DLPack, ADeviceTensorGoesOutAndComesBackWithoutACopy) {
  const Stream stream{test::device()};
  const std::vector<std::int16_t> values{1, 2, 3, 4, 5, 6};
  DLManagedTensor* managed = nullptr;
  {
    const Array<std::int16_t> part = Buffer<std::int16_t>{test::device(), 8}.subarray(2, 6);
    test::upload(stream, values, part);
    managed = to_dlpack(test::device(), {part, ElementType::int16, {2, 3}});
    EXPECT_EQ(managed->dl_tensor.data, part.device_address());
  }
  const DLTensor& out = managed->dl_tensor;
  const Provider provider = test::device().info().provider;
  EXPECT_EQ(out.device.device_type, provider == Provider::hip    ? kDLROCM
                                    : provider == Provider::cuda ? kDLCUDA
                                                                 : kDLCPU);
  EXPECT_EQ((std::array{+out.dtype.code, +out.dtype.bits, +out.dtype.lanes}), (std::array<int, 3>{kDLInt, 16, 1}));
  EXPECT_EQ(Shape(out.shape, out.shape + out.ndim), (Shape{2, 3}));
  EXPECT_EQ(Shape(out.strides, out.strides + out.ndim), (Shape{3, 1}));

  const DeviceTensor back = from_dlpack(test::device(), managed);
  EXPECT_EQ(back.memory.device_address(), out.data);
  EXPECT_EQ(back.type, ElementType::int16);
  EXPECT_EQ(back.shape, (Shape{2, 3}));
  EXPECT_EQ(test::download(stream, Array<std::int16_t>{back.memory}), values);
}

TEST(DLPack, EveryElementTypeScalarsAndEmptyTensorsSurvive) {
  using enum ElementType;
  for (const ElementType type :
       {float16, bfloat16, float32, float64, int8, int16, int32, int64, uint8, uint16, uint32, uint64, boolean}) {
    const Tensor scalar{type, {}};
    const Tensor back = from_dlpack(to_dlpack(scalar));
    EXPECT_EQ(back.type(), type);
    EXPECT_EQ(back.shape(), Shape{});
    EXPECT_EQ(back.bytes().data(), scalar.bytes().data());
  }
  EXPECT_EQ(from_dlpack(test::device(), to_dlpack(test::device(), {{}, int8, {4, 0}})).shape, (Shape{4, 0}));
}

TEST(DLPack, PinnedMemoryIsOnBothSidesAndTheDeleterRunsOnce) {
  const Pinned<float> pinned{test::device(), 7};
  pinned[6] = 42;
  Foreign foreign{pinned.data()};
  foreign.managed.dl_tensor.byte_offset = sizeof(float);
  Memory slice = from_dlpack(test::device(), &foreign.managed).memory.slice(20, 4);
  EXPECT_EQ(slice.device_address(), pinned.subarray(6, 1).device_address());
  EXPECT_EQ(from_dlpack(to_dlpack(test::device(), {slice, ElementType::float32, {}})).values<float>()[0], 42);
  EXPECT_EQ(foreign.deletions, 0);
  slice = {};
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, TheStrideOfAnAxisOfOneElementDoesNotMatter) {
  std::array<float, 3> values{1, 2, 3};
  std::array<std::int64_t, 2> strides{99, 1};
  Foreign foreign{values.data()};
  foreign.shape = {1, 3};
  foreign.managed.dl_tensor.strides = strides.data();
  EXPECT_EQ(from_dlpack(&foreign.managed).values<float>()[2], 3);
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(DLPack, WhatIsRefusedStaysTheCallers) {
  std::array<float, 7> values{};
  Foreign foreign{values.data()};
  const auto changed = [&, good = foreign.managed.dl_tensor](const auto& change) {
    foreign.managed.dl_tensor = good;
    change(foreign.managed.dl_tensor);
    return &foreign.managed;
  };
  std::array<std::int64_t, 2> transposed{1, 2};
  std::array<std::int64_t, 2> negative{2, -3};
  EXPECT_ERROR(invalid_argument, "must be uploaded", from_dlpack(test::device(), &foreign.managed));
  EXPECT_ERROR(unsupported, "contiguous", from_dlpack(changed([&](DLTensor& t) { t.strides = transposed.data(); })));
  EXPECT_ERROR(invalid_argument, "negative", from_dlpack(changed([&](DLTensor& t) { t.shape = negative.data(); })));
  EXPECT_ERROR(unsupported, "code 5", from_dlpack(changed([](DLTensor& t) { t.dtype.code = kDLComplex; })));
  EXPECT_ERROR(unsupported, "4 lanes", from_dlpack(changed([](DLTensor& t) { t.dtype.lanes = 4; })));
  EXPECT_ERROR(invalid_argument, "-1 axes", from_dlpack(changed([](DLTensor& t) { t.ndim = -1; })));
  EXPECT_ERROR(invalid_argument, "no data", from_dlpack(changed([](DLTensor& t) { t.data = nullptr; })));
  EXPECT_ERROR(invalid_argument, "not aligned", from_dlpack(changed([](DLTensor& t) { t.byte_offset = 2; })));
  changed([](DLTensor& t) { t.device = {kDLROCM, 7}; });
  EXPECT_ERROR(invalid_argument, "on hip:7 cannot be used on", from_dlpack(test::device(), &foreign.managed));
  EXPECT_ERROR(invalid_argument, "not in host memory", from_dlpack(&foreign.managed));
  EXPECT_ERROR(invalid_argument, "is null", from_dlpack(nullptr));
  EXPECT_EQ(foreign.deletions, 0);
}

TEST(DLPack, NothingWrongGoesOut) {
  const Buffer<float> buffer{test::device(), 4};
  EXPECT_ERROR(invalid_argument, "takes 20 bytes", to_dlpack(test::device(), {buffer, ElementType::float32, {5}}));
  EXPECT_ERROR(invalid_argument, "cannot be used on",
               to_dlpack(test::other_device(), {buffer, ElementType::float32, {4}}));
  const std::array<float, 1> constant{};
  EXPECT_ERROR(invalid_argument, "read-only", to_dlpack(view(constant, {1})));
}

}  // namespace
}  // namespace reprise
