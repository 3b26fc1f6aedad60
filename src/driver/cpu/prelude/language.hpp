#pragma once

#include "../abi.hpp"

// HIP's language for a host compiler. The provider defines __REPRISE_CPU__, __REPRISE_CHIP__ and __REPRISE_WAVE__, and
// rewrites __global__, __launch_bounds__ and __shared__ itself.
#ifndef __REPRISE_CPU__
#define __REPRISE_CHIP__ "cpu"
#define __REPRISE_WAVE__ 32
#endif

#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = decltype(sizeof 0);

namespace __reprise {

inline thread_local Context context;
inline thread_local Position* innermost;

extern "C" {
__attribute__((visibility("default"), weak)) CodeObject __reprise_code_object{
    kAbiVersion, __REPRISE_CHIP__, __REPRISE_WAVE__, [] { return &context; }, nullptr, [] { return &innermost; },
    nullptr,     nullptr,          nullptr};
// The linker puts this in place of the C library's, which would end the process.
__attribute__((weak)) void __wrap_abort() { __reprise_code_object.fail("the kernel called abort"); }
}

template <class To, class From>
__forceinline__ To bits_as(const From& from) {
  To to;
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}

template <class T>
constexpr bool kIsPointer = false;
template <class T>
constexpr bool kIsPointer<T*> = true;

/// Calls `kernel` with one argument from each of `arguments`.
template <class... Left>
struct Caller {
  template <class Function, class... Taken>
  static __forceinline__ void call(Function kernel, void* const* /*arguments*/, Taken&... taken) {
    kernel(taken...);
  }
};
template <class Next, class... Left>
struct Caller<Next, Left...> {
  template <class Function, class... Taken>
  static __forceinline__ void call(Function kernel, void* const* arguments, Taken&... taken) {
    alignas(Next) char bytes[sizeof(Next)];  // NOLINT(bugprone-sizeof-expression)
    __builtin_memcpy(bytes, *arguments, sizeof bytes);
    Caller<Left...>::call(kernel, arguments + 1, taken..., *reinterpret_cast<Next*>(bytes));
  }
};

template <class Function>
const char* signature() {
  return __PRETTY_FUNCTION__;
}

/// One of these follows each kernel, and enters it in the code object's list.
template <auto kKernel>
struct Registration;
template <class... Parameters, void (*kKernel)(Parameters...)>
struct Registration<kKernel> : Kernel {
  static constexpr Parameter kParameters[] = {{sizeof(Parameters), kIsPointer<Parameters>}..., {}};

  explicit Registration(unsigned thread_limit = 1024, unsigned /*blocks*/ = 0)
      : Kernel{reinterpret_cast<void (*)()>(kKernel),
               [](void* const* arguments) { Caller<Parameters...>::call(kKernel, arguments); },
               kParameters,
               sizeof...(Parameters),
               thread_limit,
               __reprise_code_object.kernels,
               ::__reprise::signature<void(Parameters...)>()} {
    __reprise_code_object.kernels = this;
  }
};

/// What an `extern __shared__` array is initialised from.
struct DynamicShared {
  template <class T>
  operator T*() const {
    return static_cast<T*>(context.dynamic_shared);
  }
};

}  // namespace __reprise

#define threadIdx (::__reprise::context.thread)
#define blockIdx (::__reprise::context.block)
#define blockDim (::__reprise::context.block_size)
#define gridDim (::__reprise::context.grid_size)
constexpr int warpSize = __REPRISE_WAVE__;

__forceinline__ void __syncthreads() {
  if (__reprise::context.barrier != nullptr) __reprise::context.barrier(__reprise::context.scheduler);
}
__forceinline__ void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
__forceinline__ void __threadfence_block() { __threadfence(); }
__forceinline__ void __threadfence_system() { __threadfence(); }

// NOLINTBEGIN(bugprone-macro-parentheses)
#define __REPRISE_VECTORS(name, T)                                   \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                 \
  struct name##3 { T x, y, z; };                                     \
  struct alignas(4 * sizeof(T)) name##4 { T x, y, z, w; };           \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// NOLINTEND(bugprone-macro-parentheses)
__REPRISE_VECTORS(float, float)
__REPRISE_VECTORS(int, int)
__REPRISE_VECTORS(uint, unsigned)
