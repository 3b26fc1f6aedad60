#include "ort/device_context.hpp"
#include "reprise/native.hpp"

namespace reprise::ort {
namespace {

/// Each call waits for its work, so these notifications have nothing to wait for.
OrtSyncNotificationImpl* new_notification() {
  constexpr auto kDone = [](OrtSyncNotificationImpl*) noexcept -> OrtStatus* { return nullptr; };
  return new OrtSyncNotificationImpl{
      .ort_version_supported = kApiVersion,
      .Release = [](OrtSyncNotificationImpl* self) noexcept { delete self; },
      .Activate = kDone,
      .WaitOnDevice = [](OrtSyncNotificationImpl*, OrtSyncStream*) noexcept -> OrtStatus* { return nullptr; },
      .WaitOnHost = kDone};
}

class SyncStream : public OrtSyncStreamImpl {
 public:
  SyncStream(std::shared_ptr<DeviceContext> context, std::optional<void*> native)
      : OrtSyncStreamImpl{}, context_{std::move(context)}, stream_{context_->open_stream(native)} {
    ort_version_supported = kApiVersion;
    Release = [](OrtSyncStreamImpl* self) noexcept { delete static_cast<SyncStream*>(self); };
    GetHandle = [](OrtSyncStreamImpl* self) noexcept {
      return native::handle(*static_cast<SyncStream*>(self)->stream_);
    };
    CreateNotification = [](OrtSyncStreamImpl*, OrtSyncNotificationImpl** notification) noexcept {
      return guarded([&] { *notification = new_notification(); });
    };
    Flush = [](OrtSyncStreamImpl* self) noexcept {
      return guarded([&] { static_cast<SyncStream*>(self)->stream_->wait(); });
    };
    OnSessionRunEnd = [](OrtSyncStreamImpl*) noexcept -> OrtStatus* { return nullptr; };
  }
  SyncStream(const SyncStream&) = delete;
  SyncStream& operator=(const SyncStream&) = delete;
  ~SyncStream() { context_->close_stream(stream_); }

 private:
  std::shared_ptr<DeviceContext> context_;
  DeviceContext::Streams::iterator stream_;
};

}  // namespace

OrtSyncStreamImpl* new_stream(std::shared_ptr<DeviceContext> context, std::optional<void*> native) {
  return new SyncStream{std::move(context), native};
}

}  // namespace reprise::ort
