#pragma once

#include <exception>
#include <new>
#include <string>
#include <utility>

#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// The exception with which the provider refuses a call. It becomes a HIP status before it leaves the driver table.
struct Failure : std::exception {
  explicit Failure(hipError_t code, std::string why = {}) : status{code}, reason{std::move(why)} {}
  hipError_t status;
  std::string reason;  ///< Of a kernel that failed.
};

/// That of the last Failure which became a status on this thread.
inline thread_local std::string last_reason;

inline void require(bool holds, hipError_t otherwise = hipErrorInvalidValue) {
  if (!holds) throw Failure{otherwise};
}

/// Null handles are refused, including the null stream, which Reprise must never use.
template <class Object, class Opaque>
Object& as(Opaque* handle) {
  require(handle != nullptr, hipErrorInvalidHandle);
  return *reinterpret_cast<Object*>(handle);
}

template <class Work>
hipError_t status_of(const Work& work) noexcept {
  try {
    work();
    return hipSuccess;
  } catch (Failure& failure) {
    last_reason = std::move(failure.reason);
    return failure.status;
  } catch (const std::bad_alloc&) {
    return hipErrorOutOfMemory;
  } catch (const std::exception&) {
    return hipErrorUnknown;
  }
}

}  // namespace reprise::driver::cpu
