#include "runtime/bindings.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "runtime/signature.hpp"

namespace reprise::runtime {
namespace {

template <class IsState>
std::map<std::size_t, Memory> by_place(const Bindings& bindings, const std::vector<TensorInfo>& declared,
                                       const std::vector<Tensor>& tensors, std::string_view role,
                                       const IsState& is_state) {
  std::map<std::size_t, Memory> result;
  for (const auto& [name, memory] : bindings) {
    const std::size_t place = place_of(declared, name, role);
    if (is_state(place)) fail(ErrorCode::invalid_argument, "the {} '{}' is state, which the plan keeps", role, name);
    if (memory.size_bytes() != tensors[place].bytes().size()) {
      fail(ErrorCode::invalid_argument, "the {} '{}' takes {} bytes, not {}", role, name, tensors[place].bytes().size(),
           memory.size_bytes());
    }
    result[place] = memory;
  }
  return result;
}

bool overlap(const Memory& a, const Memory& b) {
  const auto first = [](const Memory& memory) { return reinterpret_cast<std::uintptr_t>(memory.device_address()); };
  return std::max(first(a), first(b)) < std::min(first(a) + a.size_bytes(), first(b) + b.size_bytes());
}

void require_apart(const Bindings::value_type& output, const Bindings& others, bool is_among_them) {
  for (const auto& other : others) {
    if (!(is_among_them && other.first == output.first) && overlap(other.second, output.second))
      fail(ErrorCode::invalid_argument, "the memory of the output '{}' overlaps that of '{}'", output.first,
           other.first);
  }
}

}  // namespace

Replacements replacements_for(const LoadedModel& model, const State& state, const std::vector<Tensor>& own_inputs,
                              const std::vector<Tensor>& own_outputs, const Bindings& inputs, const Bindings& outputs) {
  Replacements result{
      by_place(inputs, model.inputs, own_inputs, "input", [&](std::size_t at) { return state.link_of_input(at); }),
      by_place(outputs, model.outputs, own_outputs, "output",
               [&](std::size_t at) { return state.link_of_output(at); })};
  for (const auto& output : outputs) {
    require_apart(output, inputs, false);
    require_apart(output, outputs, true);
  }
  return result;
}

}  // namespace reprise::runtime
