#include "ort/warm_up_ranges.hpp"

#include <algorithm>

#include "runtime/shape_space.hpp"

namespace reprise::ort {

WarmUpRanges::WarmUpRanges(const onnx::Graph& model, ShapeRanges given) : of_extents_{std::move(given)} {
  runtime::require_declared(model, of_extents_);
  for (const onnx::ValueInfo& input : model.inputs) of_inputs_.insert(of_extents_.extract(input.name));
  for (const onnx::ValueInfo& input : model.inputs) {
    const auto own = of_inputs_.find(input.name);
    for (std::size_t axis = 0; own != of_inputs_.end() && axis < input.symbols.size(); ++axis) {
      if (input.symbols[axis].empty()) continue;
      const std::int64_t least = own->second.least[axis];
      const std::int64_t most = own->second.most[axis];
      ShapeRange& all = of_extents_.try_emplace(input.symbols[axis], ShapeRange{{least}, {most}}).first->second;
      all = {{std::min(all.least[0], least)}, {std::max(all.most[0], most)}};
    }
  }
}

ShapeRanges WarmUpRanges::of(const onnx::Graph& partition, bool is_body) const {
  ShapeRanges ranges;
  for (const onnx::ValueInfo& input : partition.inputs) {
    if (const auto own = of_inputs_.find(input.name); own != of_inputs_.end() && !is_body) ranges.insert(*own);
    for (const std::string& name : input.symbols) {
      const bool is_an_input = std::ranges::count(partition.inputs, name, &onnx::ValueInfo::name) != 0;
      if (const auto named = of_extents_.find(name); named != of_extents_.end() && !is_an_input) ranges.insert(*named);
    }
  }
  return ranges;
}

}  // namespace reprise::ort
