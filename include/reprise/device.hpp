#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reprise {
namespace detail {
struct DeviceState;
struct Internal;
}  // namespace detail

enum class Provider { hip, cuda, cpu };

/// "hip", "cuda" or "cpu".
std::string_view name_of(Provider provider);

struct DeviceInfo {
  std::string spec;          ///< What Device::open takes: "hip:0", "cuda:1", "cpu", "cpu:gfx942".
  std::string name;          ///< The product's name.
  std::string architecture;  ///< "gfx942", "sm_90" or "cpu". A posed device gives the chip that it poses as.
  Provider provider = Provider::cpu;
  std::string driver_version;
  int wave_size = 0;
  int compute_units = 0;
  int max_threads_per_block = 0;
  std::size_t shared_memory_per_block = 0;      ///< The most that a kernel's __shared__ variables may take.
  std::size_t max_shared_memory_per_block = 0;  ///< The most that those and Geometry::shared_bytes may take together.
  std::size_t total_memory = 0;
};

struct DeviceSurvey {
  struct Unavailable {
    Provider provider;
    std::string reason;
  };
  std::vector<DeviceInfo> devices;  ///< Best first; the posed devices come last.
  std::vector<Unavailable> unavailable;
};

/// A cheap handle, safe to share between threads. Everything made on a device keeps that device open.
/// A call that reaches the driver may make its device the calling thread's current one.
class Device {
 public:
  /// The device that REPRISE_DEVICE names. Without it: an AMD GPU, else an NVIDIA GPU, else `cpu` and a log line.
  static Device best();
  /// Takes "hip", "cuda" (each with an optional ":N"), "cpu" or "cpu:CHIP". Throws no_device, listing what was tried.
  static Device open(std::string_view spec);
  /// Every device found, and why each other provider is unavailable.
  static DeviceSurvey survey();

  const DeviceInfo& info() const noexcept;

  bool operator==(const Device&) const = default;

 private:
  friend detail::Internal;
  explicit Device(std::shared_ptr<detail::DeviceState> state) : state_{std::move(state)} {}
  std::shared_ptr<detail::DeviceState> state_;
};

}  // namespace reprise
