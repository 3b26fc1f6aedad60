#pragma once

// What the other headers build on.
#include <hip/hip_runtime.h>

// Starts a function that gives way to any other of its signature, the compiler's or the program's, because overload
// resolution prefers a function to a template. Unless it is called, no code is generated for it.
#define __REPRISE_FALLBACK \
  template <class = void>  \
  __device__ inline

namespace __reprise {

template <class To, class From>
__device__ inline To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Ends the launch with an error. Only the cpu provider can report why.
__device__ inline void fail([[maybe_unused]] const char* reason) {
#if defined(__REPRISE_CPU__)
  __reprise_code_object.fail(reason);
  __builtin_unreachable();
#elif defined(__CUDACC_RTC__)
  __trap();
#else
  __builtin_trap();
#endif
}

}  // namespace __reprise
