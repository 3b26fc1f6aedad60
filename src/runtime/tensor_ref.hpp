#pragma once

#include "lowering/segment.hpp"
#include "reprise/device_tensor.hpp"
#include "reprise/stream.hpp"

namespace reprise::runtime {

/// A caller's tensor, for the length of one call: in host memory, or in device memory, or absent. If both are set, they
/// hold the same values.
struct TensorRef {
  const Tensor* host = nullptr;
  const DeviceTensor* device = nullptr;

  bool is_given() const { return host != nullptr || device != nullptr; }
  ElementType type() const { return host != nullptr ? host->type() : device->type; }
  const Shape& shape() const { return host != nullptr ? host->shape() : device->shape; }
};

/// An input or output of an executor.
struct IoTensor : DeviceTensor {
  IoTensor() : DeviceTensor{.shape = {0}} {}
  explicit IoTensor(DeviceTensor tensor);

  bool is_on_host() const { return memory.host_address() != nullptr || memory.size_bytes() == 0; }

  Tensor host;  ///< If it is on the host: a view of `memory`, which keeps that alive.
};

/// A slot's tensor in the run whose symbols have `values`. `memory` is the slot's.
DeviceTensor live_tensor(const lowering::SlotInfo& slot, const Memory& memory, ir::SymbolValues values);
/// Queues a copy of the tensor into `to`, which is of its size.
void queue_copy(const Stream& stream, TensorRef from, const Memory& to);
/// Waits for the stream.
Tensor download(const Stream& stream, const DeviceTensor& tensor);

}  // namespace reprise::runtime
