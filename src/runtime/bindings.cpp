#include "runtime/bindings.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "device/allocation.hpp"
#include "runtime/signature.hpp"

namespace reprise::runtime {
namespace {

std::uintptr_t address_of(const Memory& memory) { return reinterpret_cast<std::uintptr_t>(memory.device_address()); }

void require_apart(const Memory& output, std::string_view name, const Memory& other, std::string_view other_name) {
  const std::uintptr_t end = std::min(address_of(output) + output.size_bytes(), address_of(other) + other.size_bytes());
  if (std::max(address_of(output), address_of(other)) < end)
    fail(ErrorCode::invalid_argument, "the memory of the output '{}' overlaps that of '{}'", name, other_name);
}

}  // namespace

IoMemory resolve(const LoadedModel& model, const State& state, const Bindings& inputs, const Bindings& outputs,
                 bool may_share) {
  const auto by_place = [&](const Bindings& bindings, const std::vector<TensorInfo>& declared, std::string_view role,
                            auto link_of) {
    std::map<std::size_t, Memory> result;
    for (const auto& [name, memory] : bindings) {
      const std::size_t place = place_of(declared, name, role);
      if ((state.*link_of)(place))
        fail(ErrorCode::invalid_argument, "the {} '{}' is state, which the plan keeps", role, name);
      require_on(model.device(), memory, {role, name});
      result[place] = memory;
    }
    return result;
  };
  IoMemory io{by_place(inputs, model.inputs, "input", &State::link_of_input),
              by_place(outputs, model.outputs, "output", &State::link_of_output)};
  for (const auto& [output, memory] : may_share ? io.outputs : decltype(io.outputs){}) {
    const auto is_same = [&wanted = memory](const auto& input) {
      return address_of(input.second) == address_of(wanted) && input.second.size_bytes() == wanted.size_bytes();
    };
    const auto input = std::ranges::find_if(io.inputs, is_same);
    if (input == io.inputs.end() || memory.size_bytes() == 0) continue;
    io.shared.emplace_back(plan::Link{input->first, output}, memory);
    io.inputs.erase(input);
  }
  require_outputs_apart(model, io);
  for (const auto& [link, memory] : io.shared) io.outputs.erase(link.output);
  return io;
}

void require_outputs_apart(const LoadedModel& model, const IoMemory& io) {
  for (const auto& [place, output] : io.outputs) {
    const std::string& name = model.outputs[place].name;
    for (const auto& [other, memory] : io.inputs) require_apart(output, name, memory, model.inputs[other].name);
    for (const auto& [other, memory] : io.outputs) {
      if (other != place) require_apart(output, name, memory, model.outputs[other].name);
    }
  }
}

void require_on(const Device& device, const Memory& memory, IoName tensor) {
  const auto& allocation = detail::Internal::state(memory);
  if (allocation && allocation->device != device) {
    fail(ErrorCode::invalid_argument, "the {} '{}' is in memory of {}, but the model is on {}", tensor.role,
         tensor.name, allocation->device.info().spec, device.info().spec);
  }
}

void require_size(const Memory& memory, std::size_t bytes, IoName tensor) {
  if (memory.size_bytes() != bytes)
    fail(ErrorCode::invalid_argument, "the {} '{}' takes {} bytes, not {}", tensor.role, tensor.name, bytes,
         memory.size_bytes());
}

void require_aligned(const Memory& memory, ElementType type, IoName tensor) {
  const std::size_t alignment = bytes_of(type, 1);
  if (address_of(memory) % alignment != 0) {
    fail(ErrorCode::invalid_argument, "the {} '{}' is {}, so its address must be a multiple of {} bytes", tensor.role,
         tensor.name, name_of(type), alignment);
  }
}

DeviceTensor output_in(const Memory& memory, ElementType type, const Shape& shape, std::string_view name) {
  const std::size_t bytes = bytes_of(type, element_count(shape));
  if (memory.size_bytes() < bytes) {
    fail(ErrorCode::invalid_argument, "the output '{}' is {} {} and takes {} bytes, but its memory has only {}", name,
         name_of(type), to_string(shape), bytes, memory.size_bytes());
  }
  require_aligned(memory, type, {"output", name});
  return {memory.slice(0, bytes), type, shape};
}

}  // namespace reprise::runtime
