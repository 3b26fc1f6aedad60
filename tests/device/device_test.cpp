#include <cstdint>

#include "tests/driver/harness.hpp"

namespace reprise {
namespace {

TEST(Device, DescribesItself) {
  const DeviceInfo& info = test::device().info();
  EXPECT_TRUE(info.spec.starts_with(name_of(info.provider)));
  EXPECT_FALSE(info.name.empty());
  EXPECT_TRUE(info.wave_size == 32 || info.wave_size == 64);
  EXPECT_GT(info.compute_units, 0);
  EXPECT_EQ(info.max_threads_per_block, 1024);
  EXPECT_GE(info.shared_memory_per_block, 48 << 10);
  EXPECT_GE(info.max_shared_memory_per_block, info.shared_memory_per_block);
  EXPECT_GT(info.total_memory, 1 << 28);
}

TEST(Device, EverySurveyedDeviceOpensByItsSpec) {
  const DeviceSurvey survey = Device::survey();
  for (const DeviceInfo& info : survey.devices) EXPECT_EQ(Device::open(info.spec).info().name, info.name);
  EXPECT_EQ(survey.devices.back().spec, "cpu:sm_90");
  for (const auto& [provider, reason] : survey.unavailable) {
    EXPECT_FALSE(reason.empty());
    EXPECT_ERROR(no_device, reason, Device::open(name_of(provider)));
  }
}

TEST(Device, HandlesOfOneDeviceAreEqual) {
  EXPECT_TRUE(Device::open(test::device().info().spec) == test::device());
  EXPECT_TRUE(Device::open(" CPU:GFX942\r\n") == Device::open("cpu:gfx942"));
  EXPECT_FALSE(test::other_device() == test::device());
}

TEST(Device, AnAbsentOneIsAnErrorThatListsTheChoices) {
  EXPECT_ERROR(no_device, "cpu:gfx1201", Device::open("cpu:gfx803"));
  EXPECT_ERROR(no_device, "hip, hip:N, cuda", Device::open("gpu"));
  for (const char* spec : {"", "cpu:", "hip:99", "cuda:-1", "cuda:x"})
    EXPECT_ERROR(no_device, "no device", Device::open(spec));
}

TEST(Device, TheEnvironmentChooses) {
  const test::ScopedVariable posed{"REPRISE_DEVICE", "cpu:gfx1151"};
  EXPECT_EQ(Device::best().info().spec, "cpu:gfx1151");
  const test::ScopedVariable absent{"REPRISE_DEVICE", "tpu"};
  EXPECT_ERROR(no_device, "REPRISE_DEVICE: no device 'tpu'", Device::best());
}

TEST(Memory, IsAlignedAndOnlyPinnedHasAHostAddress) {
  const Memory device = Memory::device(test::device(), 3);
  const Memory pinned = Memory::pinned(test::device(), 3);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(device.device_address()) % 256, 0);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(pinned.host_address()) % 256, 0);
  EXPECT_EQ(device.slice(1, 1).host_address(), nullptr);
  EXPECT_EQ(pinned.slice(1, 1).host_address(), pinned.host_address() + 1);
  EXPECT_EQ(Memory::device(test::device(), 0).device_address(), nullptr);
}

TEST(Memory, RefusesWhatDoesNotFit) {
  const Buffer<int> buffer{test::device(), 4};
  EXPECT_EQ(buffer.subarray(4, 0).size(), 0);
  EXPECT_ERROR(invalid_argument, "do not lie within", buffer.subarray(2, 3));
  EXPECT_ERROR(invalid_argument, "do not lie within", buffer.slice(1, SIZE_MAX));
  EXPECT_ERROR(invalid_argument, "more than can be addressed", Buffer<int>(test::device(), SIZE_MAX / 2));
  EXPECT_ERROR(out_of_memory, "hipMalloc", Memory::device(test::device(), std::size_t{1} << 46));
}

TEST(Memory, IsFreedOnceWithItsLastSlice) {
  static int frees;
  frees = 0;
  const Device counted = test::device_with([](detail::DeviceState& state) {
    state.hip.hipFree = [](void* memory) { return ++frees, detail::state_of(test::device()).hip.hipFree(memory); };
  });
  Memory slice = Memory::device(counted, 8).slice(4, 4);
  EXPECT_EQ(frees, 0);
  slice = {};
  EXPECT_EQ(frees, 1);
}

}  // namespace
}  // namespace reprise
