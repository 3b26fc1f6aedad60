#include "python/bindings.hpp"
#include "reprise/native.hpp"

namespace reprise::python {
namespace {

void bind_device(nb::module_& module) {
  nb::class_<DeviceInfo>(module, "DeviceInfo")
      .def_ro("spec", &DeviceInfo::spec)
      .def_ro("name", &DeviceInfo::name)
      .def_ro("architecture", &DeviceInfo::architecture)
      .def_prop_ro("provider", [](const DeviceInfo& info) { return name_of(info.provider); })
      .def_ro("driver_version", &DeviceInfo::driver_version)
      .def_ro("wave_size", &DeviceInfo::wave_size)
      .def_ro("compute_units", &DeviceInfo::compute_units)
      .def_ro("total_memory", &DeviceInfo::total_memory);
  const nb::call_guard<nb::gil_scoped_release> without_gil;
  nb::class_<Device>(module, "Device")
      .def_static("best", &Device::best, without_gil)
      .def_static("open", &Device::open, "spec"_a, without_gil)
      .def_static(
          "survey", [] { return Device::survey().devices; }, without_gil, "Every device found, the best first.")
      .def_prop_ro("info", &Device::info)
      .def(
          "__eq__", [](const Device& self, const Device& other) { return self == other; }, nb::is_operator{},
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__repr__", [](const Device& device) { return "Device.open('" + device.info().spec + "')"; });
}

void bind_stream(nb::module_& module) {
  nb::class_<Memory>(module, "Memory")
      .def_static("device", &Memory::device, "device"_a, "bytes"_a)
      .def_static("pinned", &Memory::pinned, "device"_a, "bytes"_a)
      .def("slice", &Memory::slice, "offset"_a, "bytes"_a)
      .def_prop_ro("size_bytes", &Memory::size_bytes);
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<const Device&>(), "device"_a)
      .def_static(
          "adopt",
          [](const Device& device, std::uintptr_t handle) {
            return native::adopt_stream(device, reinterpret_cast<void*>(handle));
          },
          "device"_a, "handle"_a, "Another library's stream, which must outlive the result.")
      .def_prop_ro("device", &Stream::device)
      .def_prop_ro("handle",
                   [](const Stream& stream) { return reinterpret_cast<std::uintptr_t>(native::handle(stream)); })
      .def("wait", [](const Stream& stream) { released([&] { wait_interruptibly(stream); }); })
      .def("copy", &Stream::copy, "source"_a, "to"_a, nb::call_guard<nb::gil_scoped_release>{})
      .def(
          "upload",
          [](const Stream& stream, nb::handle array, nb::handle to) {
            const Tensor from = host_tensor(array, "the array");
            const Memory memory = memory_of(to, stream);
            released([&] { stream.upload(from.bytes(), memory); });
          },
          "array"_a, "to"_a)
      .def(
          "download",
          [](const Stream& stream, nb::handle from, const nb::ndarray<nb::c_contig, nb::device::cpu>& to) {
            const Memory memory = memory_of(from, stream);
            released([&] { stream.download(memory, {static_cast<std::byte*>(to.data()), to.nbytes()}); });
          },
          "memory"_a, "to"_a.noconvert());
}

}  // namespace

void bind_devices(nb::module_& module) {
  bind_device(module);
  bind_stream(module);
}

}  // namespace reprise::python
