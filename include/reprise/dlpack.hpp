#pragma once

#include "reprise/device_tensor.hpp"

struct DLManagedTensor;  // From <dlpack/dlpack.h>, in whichever version the program has.

/// Tensors shared with other libraries, without a copy. They must be dense and row-major. DLPack carries no ordering:
/// wait for the work that writes a tensor, or share its stream, before the other side reads it.
namespace reprise {

/// The result keeps the elements alive until its receiver calls its deleter.
DLManagedTensor* to_dlpack(const Device& device, const DeviceTensor& tensor);
/// Throws for a read-only view, because the receiver may write.
DLManagedTensor* to_dlpack(Tensor tensor);

/// Takes over a tensor in `device`'s memory or in pinned memory, and calls its deleter once the last copy of the
/// Memory is gone and the device has finished. If this throws, the tensor is still the caller's.
DeviceTensor from_dlpack(const Device& device, DLManagedTensor* managed);
/// The same for a tensor in host memory. The result is read-only.
Tensor from_dlpack(DLManagedTensor* managed);

}  // namespace reprise
