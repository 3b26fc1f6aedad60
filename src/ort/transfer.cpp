// Serves MemcpyFromHost, MemcpyToHost, I/O binding and CopyTensors.
#include "core/error.hpp"
#include "device/device_state.hpp"
#include "ort/device_context.hpp"
#include "runtime/device_copy.hpp"

namespace reprise::ort {
namespace {

class Transfer : public OrtDataTransferImpl {
 public:
  explicit Transfer(std::shared_ptr<DeviceContext> context) : OrtDataTransferImpl{}, context_{std::move(context)} {
    ort_version_supported = kApiVersion;
    Release = [](OrtDataTransferImpl* self) noexcept { delete static_cast<Transfer*>(self); };
    CanCopy = [](const OrtDataTransferImpl*, const OrtMemoryDevice* from, const OrtMemoryDevice* to) noexcept {
      return (place_of(from) == Place::ours && place_of(to) != Place::elsewhere) ||
             (place_of(to) == Place::ours && place_of(from) != Place::elsewhere);
    };
    CopyTensors = [](OrtDataTransferImpl* self, const OrtValue** from, OrtValue** to, OrtSyncStream** streams,
                     std::size_t count) noexcept {
      return guarded([&] {
        for (std::size_t i = 0; i < count; ++i)
          static_cast<Transfer*>(self)->copy(from[i], to[i], streams != nullptr ? streams[i] : nullptr);
      });
    };
  }

 private:
  Stream stream_for(OrtSyncStream* given) const {
    const std::optional<Stream> ours =
        given != nullptr ? context_->find_stream(Ort::GetApi().SyncStream_GetHandle(given)) : std::nullopt;
    return ours ? *ours : context_->spare_stream();
  }

  void copy(const OrtValue* from, OrtValue* to, OrtSyncStream* given) const {
    forking::require_parent();
    const Ort::ConstValue source{from};
    Ort::UnownedValue target{to};
    const std::span input{static_cast<const std::byte*>(source.GetTensorRawData()), source.GetTensorSizeInBytes()};
    const std::span output{static_cast<std::byte*>(target.GetTensorMutableRawData()), target.GetTensorSizeInBytes()};
    if (input.size() != output.size())
      fail(ErrorCode::invalid_argument, "cannot copy a tensor of {} bytes into one of {}", input.size(), output.size());
    if (input.empty() || input.data() == output.data()) return;
    HostCopies& known = context_->host_copies();
    const Stream stream = stream_for(given);
    if (place_of(to) == Place::host) {
      if (!known.recall(input.data(), output)) stream.download(device_bytes(input), output);
      return;
    }
    known.forget(output.data(), output.size());
    if (place_of(from) == Place::host) {
      stream.upload(input, device_bytes(output));
      if (place_of(to) == Place::ours) known.note(output.data(), input);
    } else {
      if (place_of(from) != place_of(to)) await_other_streams();
      runtime::queue_copy(stream, device_bytes(input), device_bytes(output));
      std::vector<std::byte> content(std::min(input.size(), HostCopies::kMostBytes + 1));
      if (place_of(to) == Place::ours && known.recall(input.data(), content)) known.note(output.data(), content);
    }
    stream.wait();
  }

  /// Another library's memory is used on streams that we do not see.
  void await_other_streams() const {
    const Device device = context_->device();
    const detail::DeviceState& state = detail::state_of(device);
    state.activate();
    state.check(state.hip.hipDeviceSynchronize(), "hipDeviceSynchronize");
  }

  std::shared_ptr<DeviceContext> context_;
};

}  // namespace

OrtDataTransferImpl* new_transfer(std::shared_ptr<DeviceContext> context) { return new Transfer{std::move(context)}; }

}  // namespace reprise::ort
