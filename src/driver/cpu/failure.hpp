#pragma once

#include <exception>
#include <new>

#include "driver/types.hpp"

namespace reprise::driver::cpu {

/// The exception with which the provider refuses a call. It becomes a HIP status before it leaves the driver table.
struct Failure : std::exception {
  explicit Failure(hipError_t code) : status{code} {}
  hipError_t status;
};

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
  } catch (const Failure& failure) {
    return failure.status;
  } catch (const std::bad_alloc&) {
    return hipErrorOutOfMemory;
  } catch (const std::exception&) {
    return hipErrorUnknown;
  }
}

}  // namespace reprise::driver::cpu
