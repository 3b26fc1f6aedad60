#include "ort/optional_inputs.hpp"

#include <cstring>
#include <utility>

#include "core/tensor.hpp"
#include "ort/graph_reader.hpp"

namespace reprise::ort {
namespace {

/// A smaller one is compared in every call. ONNX Runtime copies those, so its graph's address may be reused.
constexpr std::size_t kLargeInitializer = 4096;

}  // namespace

OptionalInputs::OptionalInputs(onnx::Model& model, const Ort::ConstGraph& graph, bool has_host_tensors) {
  std::map<std::string, Tensor> initializers;
  for (const Ort::ConstValueInfo& input : graph.GetInputs()) {
    Ort::ConstValue data;
    if (!has_host_tensors || input.IsConstantInitializer() || !input.GetInitializer(data).IsOK()) continue;
    if (data != nullptr) initializers.emplace(input.GetName(), view_of(data));
  }
  for (onnx::ValueInfo& input : std::exchange(model.graph.inputs, {})) {
    const std::size_t place = required_.size() + optional_.size();
    const auto initializer = initializers.find(input.name);
    if (initializer == initializers.end() && !input.is_optional) {
      required_.push_back(place);
      model.graph.inputs.push_back(std::move(input));
      continue;
    }
    Entry& entry = optional_.emplace_back(place, input.name);
    if (initializer != initializers.end()) {
      entry.initializer = model.graph.initializers[input.name] = clone(initializer->second);
      entry.address = initializer->second.bytes().data();
    }
    model.graph.optional_inputs.push_back(std::move(input));
  }
}

bool OptionalInputs::is_given(const Entry& entry, const Ort::ConstValue& value) {
  if (value == nullptr || !value.HasValue()) return false;
  if (!entry.initializer) return true;
  // A session keeps a large initializer where its graph had it. Once a call has shown that, the address is enough.
  const bool is_in_place = value.GetTensorRawData() == entry.address;
  if (is_in_place && entry.is_address_trusted) return false;
  const Tensor given = view_of(value);
  const std::span<const std::byte> own = entry.initializer->bytes();
  const bool is_equal = given.type() == entry.initializer->type() && given.shape() == entry.initializer->shape() &&
                        (own.empty() || std::memcmp(given.bytes().data(), own.data(), own.size()) == 0);
  if (is_equal && is_in_place && own.size() >= kLargeInitializer) entry.is_address_trusted = true;
  return !is_equal;
}

std::vector<Ort::ConstValue> OptionalInputs::arrange(Ort::KernelContext call, runtime::Session& session) const {
  std::vector<Ort::ConstValue> values;
  values.reserve(required_.size());
  for (const std::size_t place : required_) values.push_back(call.GetInput(place));
  std::vector<std::string> names;
  for (const Entry& entry : optional_) {
    const Ort::ConstValue value = call.GetInput(entry.place);
    if (!is_given(entry, value)) continue;
    values.push_back(value);
    names.push_back(entry.name);
  }
  session.use_optional_inputs(names);
  return values;
}

}  // namespace reprise::ort
