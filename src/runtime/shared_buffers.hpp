#pragma once

#include <map>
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

/// The same for a prepared plan, whose buffers are bound once.
class BoundBuffers {
 public:
  BoundBuffers(std::size_t input_count, const std::vector<std::pair<plan::Link, Memory>>& shared)
      : tensors_(input_count), inputs_(input_count) {
    for (const auto& [link, memory] : shared) {
      tensors_[link.input].memory = memory;
      inputs_[link.input].device = &tensors_[link.input];
      outputs_[link.input] = link.output;
    }
  }
  BoundBuffers(const BoundBuffers&) = delete;
  BoundBuffers& operator=(const BoundBuffers&) = delete;

  /// The output of each input that has one, by their places.
  const std::map<std::size_t, std::size_t>& outputs() const { return outputs_; }
  const SharedBuffers& buffers() const { return buffers_; }

 private:
  std::vector<DeviceTensor> tensors_;
  std::vector<TensorRef> inputs_;
  std::map<std::size_t, std::size_t> outputs_;
  IsShared is_shared_ = [this](plan::Link link) {
    return outputs_.contains(link.input) && outputs_.at(link.input) == link.output;
  };
  SharedBuffers buffers_{inputs_, &is_shared_};
};

}  // namespace reprise::runtime
