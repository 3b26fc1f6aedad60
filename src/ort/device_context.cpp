#include "ort/device_context.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "reprise/native.hpp"

namespace reprise::ort {

Device DeviceContext::device() {
  forking::require_parent();
  const std::scoped_lock lock{mutex_};
  if (!device_) device_ = Device::best();
  return *device_;
}

void DeviceContext::bind(const Device& wanted) {
  const std::scoped_lock lock{mutex_};
  if (!device_) device_ = wanted;
  if (*device_ != wanted) {
    fail(ErrorCode::invalid_argument,
         "this process keeps Reprise's device tensors on {}, so a session cannot take them on {}; set REPRISE_DEVICE, "
         "or use RepriseExecutionProvider",
         device_->info().spec, wanted.info().spec);
  }
}

DeviceContext::Streams::iterator DeviceContext::open_stream(std::optional<void*> native) {
  const Stream stream = native ? native::adopt_stream(device(), *native) : Stream{device()};
  const std::scoped_lock lock{mutex_};
  return streams_.insert(streams_.end(), stream);
}

void DeviceContext::close_stream(Streams::iterator stream) {
  if (forking::is_barred_child) return;
  Streams closing;  // Its destructor waits, and need not hold the lock.
  const std::scoped_lock lock{mutex_};
  closing.splice(closing.end(), streams_, stream);
}

std::optional<Stream> DeviceContext::find_stream(void* handle) {
  const std::scoped_lock lock{mutex_};
  const auto found = std::ranges::find(streams_, handle, [](const Stream& each) { return native::handle(each); });
  return found == streams_.end() ? std::nullopt : std::optional{*found};
}

Stream DeviceContext::spare_stream() {
  const Device owner = device();
  const std::scoped_lock lock{mutex_};
  if (!spare_stream_) spare_stream_.emplace(owner);
  return *spare_stream_;
}

Place place_of(const OrtMemoryDevice* memory) {
  constexpr std::uint32_t kAmd = 0x1002;
  constexpr std::uint32_t kNvidia = 0x10de;
  const OrtEpApi& api = Ort::GetEpApi();
  if (api.MemoryDevice_GetDeviceType(memory) == OrtMemoryInfoDeviceType_CPU ||
      api.MemoryDevice_GetMemoryType(memory) == OrtDeviceMemoryType_HOST_ACCESSIBLE) {
    return Place::host;
  }
  const std::uint32_t vendor = api.MemoryDevice_GetVendorId(memory);
  if (vendor == kVendorId) return Place::ours;
  return vendor == kAmd || vendor == kNvidia ? Place::other_gpu : Place::elsewhere;
}

Place place_of(const OrtValue* value) { return place_of(Ort::GetEpApi().Value_GetMemoryDevice(value)); }

Memory device_bytes(std::span<const std::byte> bytes) {
  if (bytes.data() == nullptr && !bytes.empty())
    fail(ErrorCode::out_of_memory, "a tensor of {} bytes could not be allocated", bytes.size());
  return detail::Internal::make<Memory>(std::shared_ptr<const detail::Allocation>{},
                                        static_cast<void*>(const_cast<std::byte*>(bytes.data())), nullptr,
                                        bytes.size());
}

}  // namespace reprise::ort
