#pragma once

#include <atomic>
#include <deque>

#include "onnx/model.hpp"
#include "ort/api.hpp"
#include "runtime/session.hpp"

namespace reprise::ort {

/// The inputs of a fused node that a run may leave out. ONNX Runtime passes them in every call: an empty optional as a
/// value without a tensor, and an initializer that the user has not overridden like any other input.
class OptionalInputs {
 public:
  /// Moves such inputs of `model`, which has the fused node's order, to its optional ones. Initializers can be
  /// recognised only in host memory.
  OptionalInputs(onnx::Model& model, const Ort::ConstGraph& graph, bool has_host_tensors);
  /// For a model whose inputs are all required, and have these places in a call.
  explicit OptionalInputs(std::vector<std::size_t> places) : required_{std::move(places)} {}

  /// Gives `session` the optional inputs that the call has, and returns the call's value for each of its inputs.
  std::vector<Ort::ConstValue> arrange(Ort::KernelContext call, runtime::Session& session) const;

 private:
  struct Entry {
    std::size_t place;  ///< In the call.
    std::string name;
    std::optional<Tensor> initializer{};
    const void* address = nullptr;  ///< Of ONNX Runtime's own copy, when the node was compiled.
    mutable std::atomic<bool> is_address_trusted = false;
  };

  static bool is_given(const Entry& entry, const Ort::ConstValue& value);

  std::vector<std::size_t> required_;
  std::deque<Entry> optional_;
};

}  // namespace reprise::ort
