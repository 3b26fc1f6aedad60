#include <dlpack/dlpack.h>

#include "core/element_type.hpp"
#include "core/error.hpp"
#include "device/dlpack_types.hpp"
#include "python/bindings.hpp"
#include "reprise/dlpack.hpp"
#include "reprise/native.hpp"

namespace reprise::python {
namespace {

using HostArray = nb::ndarray<nb::ro, nb::c_contig>;
using Managed = std::unique_ptr<DLManagedTensor, void (*)(DLManagedTensor*)>;

Managed owned(DLManagedTensor* managed) { return {managed, managed->deleter}; }

/// Keeps a Python array alive for as long as the library reads it.
struct Lent {
  HostArray array;
  DLManagedTensor managed{};
};

nb::object capsule_of(const TensorOnDevice& self, const nb::kwargs& options) {
  if (options.get("copy", nb::none()).is(nb::bool_{true})) throw nb::buffer_error("a DeviceTensor cannot be copied");
  const auto destroy = [](PyObject* capsule) {
    // Its receiver renames it.
    if (PyCapsule_IsValid(capsule, "dltensor") != 0)
      owned(static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, "dltensor")));
  };
  return nb::steal(PyCapsule_New(to_dlpack(self.device, self.tensor), "dltensor", destroy));
}

}  // namespace

bool is_on_device(nb::handle object) {
  if (PyObject_CheckBuffer(object.ptr()) != 0) return false;
  if (nb::isinstance<TensorOnDevice>(object)) return true;
  if (!nb::hasattr(object, "__dlpack_device__")) return false;
  const int type = nb::cast<int>(nb::int_{object.attr("__dlpack_device__")()[0]});
  return type != kDLCPU && type != kDLCUDAHost && type != kDLROCMHost;
}

Tensor host_tensor(nb::handle object, std::string_view name) {
  auto lent = std::make_unique<Lent>();
  if (!nb::try_cast(object, lent->array)) {
    fail(ErrorCode::invalid_argument,
         "{} is of the type {}; give a NumPy array of numbers, or a tensor that has DLPack", name,
         nb::inst_name(object).c_str());
  }
  const HostArray& array = lent->array;
  lent->managed = {{const_cast<void*>(array.data()),
                    {static_cast<DLDeviceType>(array.device_type()), array.device_id()},
                    static_cast<int>(array.ndim()),
                    {array.dtype().code, array.dtype().bits, array.dtype().lanes},
                    const_cast<std::int64_t*>(array.shape_ptr())},
                   lent.get(),
                   [](DLManagedTensor* self) { delete static_cast<Lent*>(self->manager_ctx); }};
  Tensor tensor = from_dlpack(&lent->managed);
  std::ignore = lent.release();
  return tensor;
}

DeviceTensor device_tensor(nb::handle object, const Stream& stream) {
  if (nb::isinstance<TensorOnDevice>(object)) return nb::cast<const TensorOnDevice&>(object).tensor;
  const Device& device = stream.device();
  // DLPack calls CUDA's default stream 1.
  const auto handle = reinterpret_cast<std::uintptr_t>(native::handle(stream));
  const std::uintptr_t number = handle == 0 && device.info().provider == Provider::cuda ? 1 : handle;
  const nb::object capsule =
      is_on_device(object) ? object.attr("__dlpack__")("stream"_a = number) : object.attr("__dlpack__")();
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (managed == nullptr) throw nb::python_error{};
  DeviceTensor tensor = from_dlpack(device, managed);
  PyCapsule_SetName(capsule.ptr(), "used_dltensor");
  return tensor;
}

Memory memory_of(nb::handle object, const Stream& stream) {
  return nb::isinstance<Memory>(object) ? nb::cast<Memory>(object) : device_tensor(object, stream).memory;
}

Memory lasting_memory_of(nb::handle object, const Device& device) {
  if (nb::isinstance<Memory>(object)) return nb::cast<Memory>(object);
  const Stream stream{device};
  Memory memory = memory_of(object, stream);
  released([&] { wait_interruptibly(stream); });
  return memory;
}

nb::object to_array(const Tensor& tensor, bool is_writable) {
  const DLDataType type = detail::data_type_of(tensor.type());
  const std::vector<std::size_t> shape{tensor.shape().begin(), tensor.shape().end()};
  const nb::capsule owner{new Tensor{tensor}, [](void* kept) noexcept { delete static_cast<Tensor*>(kept); }};
  // An empty tensor may have no address.
  static std::max_align_t nowhere;
  void* data = tensor.size() > 0 ? const_cast<std::byte*>(tensor.bytes().data()) : static_cast<void*>(&nowhere);
  const auto as = [&]<class... Traits>() -> nb::object {
    return nb::ndarray<Traits...>{data, shape.size(), shape.data(), owner, nullptr, {type.code, type.bits, type.lanes}}
        .cast();
  };
  if (type.code == kDLBfloat || is_float8(tensor.type())) return as.operator()<nb::array_api>();
  return is_writable ? as.operator()<nb::numpy>() : as.operator()<nb::numpy, nb::ro>();
}

void bind_tensors(nb::module_& module) {
  nb::class_<TensorOnDevice>(module, "DeviceTensor",
                             "A result in device memory, which other libraries take through DLPack.")
      .def_prop_ro("type", [](const TensorOnDevice& self) { return name_of(self.tensor.type); })
      .def_prop_ro("shape", [](const TensorOnDevice& self) { return self.tensor.shape; })
      .def_prop_ro("memory", [](const TensorOnDevice& self) { return self.tensor.memory; })
      .def("__dlpack_device__",
           [](const TensorOnDevice& self) {
             const DLDevice place = owned(to_dlpack(self.device, self.tensor))->dl_tensor.device;
             return std::pair<int, int>{place.device_type, place.device_id};
           })
      .def("__dlpack__", &capsule_of, nb::sig("def __dlpack__(self, **options: object) -> typing.Any"),
           "It orders no stream. Session.run has finished when it returns, but wait for a plan's run first.");
}

}  // namespace reprise::python
