#include "runtime/tensor_ref.hpp"

#include "core/shape.hpp"
#include "runtime/device_copy.hpp"

namespace reprise::runtime {

IoTensor::IoTensor(DeviceTensor tensor) : DeviceTensor{std::move(tensor)} {
  if (is_on_host())
    host = {type, shape, {memory.host_address(), memory.size_bytes()}, std::make_shared<Memory>(memory)};
}

DeviceTensor live_tensor(const lowering::SlotInfo& slot, const Memory& memory, ir::SymbolValues values) {
  Shape shape = ir::at(slot.shape, values);
  return {memory.slice(0, bytes_of(slot.type, element_count(shape))), slot.type, std::move(shape)};
}

void queue_copy(const Stream& stream, TensorRef from, const Memory& to) {
  if (from.device != nullptr) {
    queue_copy(stream, from.device->memory, to);
  } else {
    stream.upload(from.host->bytes(), to);
  }
}

Tensor download(const Stream& stream, const DeviceTensor& tensor) {
  Tensor copy{tensor.type, tensor.shape};
  stream.download(tensor.memory, copy.mutable_bytes());
  return copy;
}

}  // namespace reprise::runtime
