// What the parts of the HSA interface share. Each file here defines the hsa_* functions of one kind of object.
#pragma once

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include <cstring>
#include <functional>
#include <memory>
#include <string>

#include "tests/emulator/isa/code.hpp"

namespace emulator {

constexpr hsa_agent_t kCpu{1}, kGpu{2};

/// Answers a query, whose caller has chosen the type.
template <class T>
hsa_status_t answer(void* destination, const T& value) {
  std::memcpy(destination, &value, sizeof value);
  return HSA_STATUS_SUCCESS;
}

/// Nanoseconds.
u64 timestamp();

hsa_signal_t new_signal(i64 value);
/// It keeps the highest value that it is given, because streams that share a queue ring in any order.
hsa_signal_t new_doorbell();
i64 value_of(hsa_signal_t signal);
bool satisfies(i64 value, u32 condition, i64 compared);
/// Blocks until `is_done`, which is asked again after each change to a signal.
void wait_until(const std::function<bool()>& is_done);
/// Runs `work`, then records its times in the signal, if there is one, and decrements it.
void complete_after(hsa_signal_t signal, const std::function<void()>& work);

struct Kernel {
  std::string name;
  std::shared_ptr<Code> code;
};

/// Ends the process if the kernel is not loaded.
Kernel kernel_at(u64 descriptor);

}  // namespace emulator
