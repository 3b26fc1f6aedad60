#pragma once

#include <list>
#include <optional>

#include "ort/api.hpp"
#include "ort/host_copies.hpp"
#include "reprise/stream.hpp"

namespace reprise::ort {

/// Our memory's vendor to ONNX Runtime. A real vendor's number would replace the allocator of that vendor's provider.
inline constexpr std::uint32_t kVendorId = 0x5250;

/// What the provider of device tensors shares between sessions. It touches no device until a tensor or a session needs
/// one. Safe from any thread.
///
/// Each copy and each compute call has finished when it returns, so memory may be reused at once on any stream.
class DeviceContext {
 public:
  /// The first call of either fixes the device of this process's tensors. A session on another device is refused.
  Device device();
  void bind(const Device& wanted);

  using Streams = std::list<Stream>;
  /// A new stream, or the user's.
  Streams::iterator open_stream(std::optional<void*> native);
  void close_stream(Streams::iterator stream);
  /// The open stream with this handle.
  std::optional<Stream> find_stream(void* handle);
  /// The stream for copies that ONNX Runtime requests without one.
  Stream spare_stream();

  const OrtMemoryInfo* memory_info() const { return memory_info_; }
  HostCopies& host_copies() { return host_copies_; }

 private:
  Ort::MemoryInfo memory_info_{"Reprise", OrtMemoryInfoDeviceType_GPU, kVendorId, 0, OrtDeviceMemoryType_DEFAULT,
                               0,         OrtDeviceAllocator};
  HostCopies host_copies_;
  std::mutex mutex_;
  std::optional<Device> device_;
  std::optional<Stream> spare_stream_;
  Streams streams_;
};

enum class Place { host, ours, other_gpu, elsewhere };
Place place_of(const OrtMemoryDevice* memory);
Place place_of(const OrtValue* value);

/// The bytes of a tensor in device memory, for the length of one call.
Memory device_bytes(std::span<const std::byte> bytes);

// ONNX Runtime's interfaces to it. Each keeps the context alive.
OrtAllocator* new_allocator(std::shared_ptr<DeviceContext> context);
void delete_allocator(OrtAllocator* allocator);
OrtDataTransferImpl* new_transfer(std::shared_ptr<DeviceContext> context);
OrtSyncStreamImpl* new_stream(std::shared_ptr<DeviceContext> context, std::optional<void*> native);

}  // namespace reprise::ort
