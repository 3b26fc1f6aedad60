// The library's two entry points. Nothing here touches a device.
#include <algorithm>
#include <sstream>

#include "core/error.hpp"
#include "ort/custom_ops.hpp"
#include "ort/provider.hpp"
#include "reprise/version.hpp"

namespace reprise::ort {
namespace {

class Factory : public OrtEpFactory {
 public:
  explicit Factory(Identity identity) : OrtEpFactory{}, identity_{std::move(identity)} {
    ort_version_supported = kApiVersion;
    describe();
    offer_providers();
    offer_memory();
  }

 private:
  static const Factory& of(const OrtEpFactory* self) { return *static_cast<const Factory*>(self); }

  void describe() {
    GetName = [](const OrtEpFactory* self) noexcept { return of(self).identity_.name; };
    GetVendor = [](const OrtEpFactory* self) noexcept { return of(self).vendor_.c_str(); };
    GetVendorId = [](const OrtEpFactory* self) noexcept { return of(self).vendor_id_; };
    GetVersion = [](const OrtEpFactory* self) noexcept { return of(self).version_.c_str(); };
    GetNumCustomOpDomains = [](OrtEpFactory*, std::size_t* count) noexcept {
      return guarded([&] { *count = custom_domains().size(); });
    };
    GetCustomOpDomains = [](OrtEpFactory*, OrtCustomOpDomain** domains, std::size_t count) noexcept {
      return guarded([&] { std::copy_n(custom_domains().begin(), std::min(count, custom_domains().size()), domains); });
    };
  }

  void offer_providers() {
    GetSupportedDevices = [](OrtEpFactory* self, const OrtHardwareDevice* const* hardware, std::size_t count,
                             OrtEpDevice** devices, std::size_t room, std::size_t* made) noexcept {
      *made = 0;
      if (count == 0 || room == 0) return static_cast<OrtStatus*>(nullptr);
      return guarded([&] {
        devices[0] = static_cast<Factory*>(self)->device_among({hardware, count});
        *made = 1;
      });
    };
    CreateEp = [](OrtEpFactory* self, const OrtHardwareDevice* const*, const OrtKeyValuePairs* const*, std::size_t,
                  const OrtSessionOptions* options, const OrtLogger* logger, OrtEp** provider) noexcept {
      return guarded([&] { *provider = std::make_unique<Provider>(of(self).identity_, options, logger).release(); });
    };
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept { delete static_cast<Provider*>(provider); };
  }

  void offer_memory() {
    CreateAllocator = [](OrtEpFactory* self, const OrtMemoryInfo*, const OrtKeyValuePairs*,
                         OrtAllocator** allocator) noexcept {
      const auto& context = of(self).identity_.context;
      return guarded([&] { *allocator = context ? new_allocator(context) : nullptr; });
    };
    ReleaseAllocator = [](OrtEpFactory*, OrtAllocator* allocator) noexcept { delete_allocator(allocator); };
    CreateDataTransfer = [](OrtEpFactory* self, OrtDataTransferImpl** transfer) noexcept {
      const auto& context = of(self).identity_.context;
      return guarded([&] { *transfer = context ? new_transfer(context) : nullptr; });
    };
    IsStreamAware = [](const OrtEpFactory* self) noexcept { return of(self).identity_.context != nullptr; };
    CreateSyncStreamForDevice = [](OrtEpFactory* self, const OrtMemoryDevice*, const OrtKeyValuePairs* options,
                                   OrtSyncStreamImpl** stream) noexcept {
      const auto& context = of(self).identity_.context;
      const char* native = options != nullptr ? Ort::GetApi().GetKeyValue(options, "user_compute_stream") : nullptr;
      return guarded([&] {
        *stream = context ? new_stream(context, native != nullptr ? std::optional{parse_stream(native)} : std::nullopt)
                          : nullptr;
      });
    };
  }

  /// Only one device is listed: the option `device` picks the real one. ONNX Runtime may list no GPU where there is
  /// one.
  OrtEpDevice* device_among(std::span<const OrtHardwareDevice* const> hardware) {
    const auto rank = [](const OrtHardwareDevice* each) {
      const OrtHardwareDeviceType type = Ort::ConstHardwareDevice{each}.Type();
      return type == OrtHardwareDeviceType_GPU ? 0 : type == OrtHardwareDeviceType_CPU ? 1 : 2;
    };
    Ort::ConstHardwareDevice chosen{*std::ranges::min_element(hardware, {}, rank)};
    if (!identity_.context) rank_first_on(chosen);
    Ort::EpDevice device{*this, chosen};
    if (identity_.context)
      Ort::ThrowOnError(Ort::GetEpApi().EpDevice_AddAllocatorInfo(device, identity_.context->memory_info()));
    return device.release();
  }

  /// Selection policies prefer a provider of the hardware's own vendor, and otherwise go by name, which would give the
  /// provider of device tensors. They know the vendor by its number, or by its name if it has none.
  void rank_first_on(const Ort::ConstHardwareDevice& hardware) {
    vendor_id_ = hardware.VendorId();
    if (vendor_id_ == 0) vendor_ = hardware.Vendor();
  }

  Identity identity_;
  std::string vendor_ = "Reprise";
  std::uint32_t vendor_id_ = kVendorId;
  std::string version_{version()};
};

}  // namespace
}  // namespace reprise::ort

// NOLINTBEGIN(readability-identifier-naming): ONNX Runtime looks for these names.
extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories, std::size_t room,
                                        std::size_t* count) noexcept {
  using namespace reprise::ort;
  const OrtApi* api = base->GetApi(kApiVersion);
  if (api == nullptr) return base->GetApi(1)->CreateStatus(ORT_FAIL, "Reprise needs ONNX Runtime 1.24 or later");
  Ort::InitApi(api);
  return guarded([&] {
    if (room < 2) reprise::fail(reprise::ErrorCode::invalid_argument, "Reprise needs room for two factories");
    Version release{};
    char dot = 0;
    std::istringstream{base->GetVersionString()} >> release[0] >> dot >> release[1] >> dot >> release[2];
    auto for_host = std::make_unique<Factory>(Identity{"RepriseExecutionProvider", release});
    auto for_device = std::make_unique<Factory>(
        Identity{"RepriseDeviceExecutionProvider", release, std::make_shared<DeviceContext>()});
    factories[0] = for_host.release();
    factories[1] = for_device.release();
    *count = 2;
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) noexcept {
  delete static_cast<reprise::ort::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
