#pragma once

#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <memory>
#include <utility>

#include "reprise/error.hpp"
#include "reprise/native.hpp"

/// The calls of reprise/native.hpp, with HIP's types, for programs that use HIP themselves. The same rules of ownership
/// hold. Each throws invalid_argument unless the device is of the `hip` provider.
namespace reprise::hip {
namespace detail {
inline const Device& checked(const Device& device) {
  if (device.info().provider == Provider::hip) return device;
  throw Error{ErrorCode::invalid_argument,
              "HIP's objects cannot be mixed with those of " + device.info().spec + "; open the device as \"hip\""};
}

template <class Object>
void* handle(const Object& object) {
  checked(object.device());
  return native::handle(object);
}
}  // namespace detail

inline hipStream_t handle(const Stream& stream) { return static_cast<hipStream_t>(detail::handle(stream)); }
inline hipEvent_t handle(const Event& event) { return static_cast<hipEvent_t>(detail::handle(event)); }
inline hipFunction_t handle(const Function& function) { return static_cast<hipFunction_t>(detail::handle(function)); }

inline Stream adopt_stream(const Device& device, hipStream_t stream, std::shared_ptr<const void> owner = {}) {
  return native::adopt_stream(detail::checked(device), stream, std::move(owner));
}

template <class T>
Array<T> adopt_array(const Device& device, T* first, std::size_t count, const std::shared_ptr<const void>& owner = {}) {
  const std::size_t bytes = reprise::detail::bytes_of(count, sizeof(T));
  return Array<T>{native::adopt_memory(detail::checked(device), first, bytes, owner)};
}

inline Function adopt_function(const Device& device, hipFunction_t function, std::shared_ptr<const void> owner = {}) {
  return native::adopt_function(detail::checked(device), function, std::move(owner));
}

inline Node add_graph(Graph& graph, hipGraph_t native_graph) {
  detail::checked(graph.device());
  return native::add_graph(graph, native_graph);
}

inline hipGraph_t make_graph(const Executable& executable) {
  detail::checked(executable.device());
  return static_cast<hipGraph_t>(native::make_graph(executable));
}

}  // namespace reprise::hip
