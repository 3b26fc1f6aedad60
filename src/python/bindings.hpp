#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/chrono.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "core/cancellation.hpp"
#include "reprise/graph.hpp"
#include "reprise/session.hpp"

/// The Python package `reprise`. It only converts arguments and results.
namespace reprise::python {

namespace nb = nanobind;
using namespace nb::literals;

void bind_devices(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_models(nb::module_& module);

/// DLPack needs to know a tensor's device.
struct TensorOnDevice {
  Device device;
  DeviceTensor tensor;
};

/// Whether the object is a DeviceTensor, or another library's tensor on a GPU.
bool is_on_device(nb::handle object);
/// Reads a contiguous array in place. `name` is for the error.
Tensor host_tensor(nb::handle object, std::string_view name);
/// Work that is queued on `stream` from now on follows what the tensor's library has queued.
DeviceTensor device_tensor(nb::handle object, const Stream& stream);
/// Also takes Memory.
Memory memory_of(nb::handle object, const Stream& stream);
/// The same for a plan or a graph, whose stream is not known yet. So this waits for the tensor's library.
Memory lasting_memory_of(nb::handle object, const Device& device);
/// A NumPy array over the tensor's elements. For a type that NumPy lacks, an object that has only DLPack.
nb::object to_array(const Tensor& tensor, bool is_writable);

/// Runs `work` without the GIL. Where it polls for cancellation, Ctrl-C ends it.
template <class Work>
auto released(const Work& work) {
  using Clock = std::chrono::steady_clock;
  std::optional<nb::python_error> interrupt;
  try {
    const nb::gil_scoped_release release;
    // Taking the GIL may wait for another thread, so short work never does.
    const CancellationScope scope{[&interrupt, last = Clock::now()]() mutable {
      if (interrupt || Clock::now() - last < std::chrono::milliseconds{50}) return interrupt.has_value();
      last = Clock::now();
      const nb::gil_scoped_acquire acquire;
      if (PyErr_CheckSignals() != 0) interrupt.emplace();
      return interrupt.has_value();
    }};
    return work();
  } catch (const Cancelled&) {
    throw std::move(interrupt.value());
  }
}

/// An object that is for one thread at a time. Without the GIL, nothing else keeps Python's threads apart.
template <class T>
struct Guarded {
  explicit Guarded(T given) : object{std::move(given)} {}
  Guarded(const Guarded&) = delete;
  Guarded& operator=(const Guarded&) = delete;
  /// It may wait for work whose end lets go of Python's tensors, which takes the GIL.
  ~Guarded() {
    const nb::gil_scoped_release release;
    object.reset();
  }

  template <class Work>
  auto with(const Work& work) {
    return released([&] {
      const std::scoped_lock lock{mutex};
      return work(*object);
    });
  }

  std::optional<T> object;
  std::recursive_mutex mutex;  ///< A progress callback may ask about the object.
};

/// For a wait inside released().
inline void wait_interruptibly(const Stream& stream) {
  while (!stream.wait_for(std::chrono::milliseconds{50}, Wait::spin)) throw_if_cancelled();
}

}  // namespace reprise::python
