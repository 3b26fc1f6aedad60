#pragma once

#include <span>

#include "plan/updates.hpp"
#include "runtime/tensor_ref.hpp"

namespace reprise::runtime {

/// Says whether the caller wants an output in the memory of an input. The output will have the input's type and shape.
using IsShared = std::function<bool(plan::Link)>;

/// The inputs of one call that are its outputs too, as when a decoder's past and present are one buffer.
struct SharedBuffers {
  std::span<const TensorRef> inputs;
  const IsShared* is_shared = nullptr;

  plan::Sharing sharing_of(plan::Link link) const {
    if (is_shared == nullptr || !(*is_shared)(link)) return plan::Sharing::none;
    return inputs[link.input].device != nullptr ? plan::Sharing::device : plan::Sharing::host;
  }
  plan::FindSharing finder() const {
    return [this](plan::Link link) { return sharing_of(link); };
  }
};

}  // namespace reprise::runtime
