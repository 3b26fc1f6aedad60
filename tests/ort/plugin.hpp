#pragma once

#include <gmock/gmock.h>
#include <onnxruntime_cxx_api.h>

#include <cstdlib>
#include <filesystem>

namespace reprise::testing {

inline constexpr const char* kHostProvider = "RepriseExecutionProvider";
inline constexpr const char* kDeviceProvider = "RepriseDeviceExecutionProvider";

inline Ort::Env environment_without_telemetry() {
  ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);
  return Ort::Env{ORT_LOGGING_LEVEL_ERROR};
}

/// An environment with the plugin, which each test registers and unregisters.
class Plugin : public ::testing::Test {
 protected:
  void SetUp() override {
    const std::filesystem::path build = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path();
    env_.RegisterExecutionProviderLibrary("reprise", build / "lib/libonnxruntime_ep_reprise.so");
  }
  void TearDown() override { env_.UnregisterExecutionProviderLibrary("reprise"); }

  Ort::ConstEpDevice device_of(std::string_view provider) const {
    for (const Ort::ConstEpDevice& device : env_.GetEpDevices()) {
      if (device.EpName() == provider) return device;
    }
    throw std::runtime_error{"the provider is not listed"};
  }

  /// On the device that REPRISE_DEVICE names. Without `fallback`, a node that Reprise leaves is an error.
  Ort::Session open(const std::filesystem::path& model, std::string_view provider,
                    std::unordered_map<std::string, std::string> options = {}, bool fallback = false) {
    Ort::SessionOptions settings;
    // ThreadSanitizer cannot see how ONNX Runtime's own pool orders its work.
    settings.SetIntraOpNumThreads(1);
    settings.AddConfigEntry("session.disable_cpu_ep_fallback", fallback ? "0" : "1");
    options.emplace("strict", "1");
    settings.AppendExecutionProvider_V2(env_, {device_of(provider)}, options);
    return {env_, model.c_str(), settings};
  }

  Ort::Env env_ = environment_without_telemetry();
  Ort::MemoryInfo host_ = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
};

}  // namespace reprise::testing
