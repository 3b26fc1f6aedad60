#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <future>
#include <optional>
#include <string>
#include <vector>

#include "device/stream_state.hpp"
#include "module/module_state.hpp"
#include "tests/support/errors.hpp"

// What the suites of the driver, device, module and graph layers share. They run on the device that REPRISE_DEVICE
// names.
namespace reprise::test {

inline const Device& device() {
  static const Device chosen = Device::best();
  return chosen;
}

/// Some device that is not device().
inline Device other_device() { return Device::open(device().info().spec == "cpu" ? "cpu:gfx1030" : "cpu"); }

/// What compile_code_object takes for device().
inline std::string target() {
  return device().info().provider == Provider::cpu ? device().info().spec : device().info().architecture;
}

/// A second opening of device(), whose table `change` may wrap.
template <class Change>
Device device_with(const Change& change) {
  auto state = std::make_shared<detail::DeviceState>(detail::state_of(device()));
  change(*state);
  return detail::Internal::make<Device>(std::move(state));
}

#define EXPECT_ERROR(code, words, ...) \
  EXPECT_TRUE(reprise::testing::throws(reprise::ErrorCode::code, words, [&] { __VA_ARGS__; }))

template <class T>
std::vector<T> download(const Stream& stream, const Array<T>& array) {
  std::vector<T> values(array.size());
  stream.download(array, std::as_writable_bytes(std::span{values}));
  return values;
}

template <class T>
void upload(const Stream& stream, const std::vector<T>& values, const Memory& to) {
  stream.upload(std::as_bytes(std::span{values}), to);
}

/// Holds up a stream until it is opened. It opens by itself after a while, so that a fault fails and does not hang.
/// Free no memory behind a shut gate: that waits for the device.
class Gate {
 public:
  explicit Gate(const Stream& stream) : stream_{stream}, flag_{stream.device(), 1}, kernel_{compile(stream.device())} {
    flag_[0] = 0;
    void* flag = flag_.device_address();
    void* arguments[] = {&flag};
    REPRISE_HIP(detail::state_of(stream.device()), hipModuleLaunchKernel, detail::state_of(kernel_).handle, 1, 1, 1, 1,
                1, 1, 0, detail::handle_of(stream), arguments, nullptr);
    opener_ = std::async(std::launch::async, [this, asked = asked_.get_future()] {
      const bool in_time = asked.wait_for(std::chrono::seconds{20}) == std::future_status::ready;
      std::atomic_ref{flag_[0]} = 1;
      return in_time;
    });
  }
  ~Gate() {
    open();
    detail::Internal::state(stream_)->drain();
  }

  void open() {
    if (!opener_.valid()) return;
    asked_.set_value();
    EXPECT_TRUE(opener_.get()) << "the host blocked behind the gate";
  }

 private:
  static Function compile(const Device& on) {
    constexpr const char* kSource = R"(
extern "C" __global__ void gate(volatile int* flag) {
#ifdef __REPRISE_CPU__
  while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) == 0) {}
#else
  while (*flag == 0) {}
#endif
})";
    return Module::compile(on, kSource).function("gate");
  }

  Stream stream_;
  Pinned<int> flag_;
  Function kernel_;
  std::promise<void> asked_;
  std::future<bool> opener_;
};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = ::testing::TempDir() + "reprise tést-XXXXXX";
    path_ = ::mkdtemp(pattern.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_{name} {
    if (const char* before = std::getenv(name)) before_ = before;
    ::setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ~ScopedVariable() { before_ ? ::setenv(name_, before_->c_str(), 1) : ::unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> before_;
};

}  // namespace reprise::test
