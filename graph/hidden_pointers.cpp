#include "graph/hidden_pointers.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "device/allocation.hpp"
#include "module/type_check.hpp"

namespace reprise::detail {
namespace {

using Kind = Arguments::Kind;

std::uintptr_t word_at(std::span<const std::byte> bytes, std::size_t offset) {
  std::uintptr_t word = 0;
  std::memcpy(&word, bytes.data() + offset, sizeof word);
  return word;
}

bool is_address(const Device& device, std::uintptr_t word) {
  // No memory is mapped this low. The test saves a driver call for most integers, which are small counts.
  if (word < 0x10000) return false;
  const DeviceState& state = state_of(device);
  state.activate();
  // A pointer may point just past the end of its array.
  return std::ranges::any_of(std::array{word, word - 1}, [&](std::uintptr_t address) {
    driver::hipPointerAttribute_t attributes{};
    return state.hip.hipPointerGetAttributes(&attributes, reinterpret_cast<void*>(address)) == driver::hipSuccess &&
           attributes.type != driver::hipMemoryTypeUnregistered;
  });
}

/// Looks at every byte offset, because a structure may be packed.
bool has_address(std::span<const std::byte> value, std::uintptr_t begin, std::uintptr_t end) {
  for (std::size_t offset = 0; offset + sizeof begin <= value.size(); ++offset) {
    const std::uintptr_t word = word_at(value, offset);
    if (word >= begin && word < end) return true;
  }
  return false;
}

/// For adopted memory the allocation is unknown, so this is the start of the adopted range.
std::uintptr_t start_of_allocation(const Memory& memory) {
  const auto first = reinterpret_cast<std::uintptr_t>(memory.device_address());
  const auto start = reinterpret_cast<std::uintptr_t>(Internal::state(memory)->handle.get());
  return start != 0 ? std::min(start, first) : first;
}

/// Prefers the host's element type to the kernel's, because it includes the size.
ValueType element_of(const KernelNode& kernel, const Binding& binding) {
  const ValueType given = binding.use.element;
  const ValueType wanted = state_of(kernel.function).type_at(*binding.argument).pointee;
  return given.kind != ValueType::Kind::unknown ? given : wanted;
}

}  // namespace

bool may_hide_pointer(const Device& device, ValueType type, std::span<const std::byte> value) {
  if (value.size() < sizeof(void*) || type.kind == ValueType::Kind::floating) return false;
  return !is_integer(type) || is_address(device, word_at(value, 0));
}

bool may_hide_pointer(const RecordedNode& node) {
  const auto& kernel = std::get<KernelNode>(node.work);
  const FunctionState& function = state_of(kernel.function);
  // The types of a module's variables are unknown, so any may hold a pointer. An adopted kernel's module is assumed to
  // have variables.
  if (function.module->has_mutable_globals) return true;
  const Device& device = function.module->device;
  const auto in_value = [&](const Arguments::Slot& slot) {
    return slot.kind == Kind::value && may_hide_pointer(device, slot.type, kernel.arguments.value_of(slot));
  };
  const auto in_param = [&](const ParamUse& use) {
    return may_hide_pointer(device, function.type_at(use.argument).pointee, use.param.initial());
  };
  const auto in_memory = [&](const Binding& binding) {
    return binding.argument && may_hold_pointer(element_of(kernel, binding));
  };
  return std::ranges::any_of(node.bindings, in_memory) || std::ranges::any_of(node.params, in_param) ||
         std::ranges::any_of(kernel.arguments.slots(), in_value);
}

bool has_hidden_pointer_to(const RecordedNode& node, const std::optional<ParamBlock>& params, const Memory& memory) {
  const auto* kernel = std::get_if<KernelNode>(&node.work);
  if (kernel == nullptr || memory.size_bytes() == 0) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(memory.device_address());
  const std::uintptr_t end = begin + memory.size_bytes();
  // Without `other_uses`, a pointer is assumed to reach up to the end of its allocation.
  const std::uintptr_t lowest = node.is_barrier ? start_of_allocation(memory) : begin;
  const auto in_value = [&](const Arguments::Slot& slot) {
    return slot.kind == Kind::value && has_address(kernel->arguments.value_of(slot), lowest, end);
  };
  const auto in_param = [&](const ParamUse& use) { return has_address(params->value_of(use.param), lowest, end); };
  // A table of pointers is assumed to point anywhere except at itself.
  const auto in_table = [&](const Binding& binding) {
    const auto table = reinterpret_cast<std::uintptr_t>(binding.use.memory.device_address());
    return node.is_barrier && binding.argument && element_of(*kernel, binding).kind == ValueType::Kind::pointer &&
           (table < begin || table >= end);
  };
  return std::ranges::any_of(kernel->arguments.slots(), in_value) || std::ranges::any_of(node.params, in_param) ||
         std::ranges::any_of(node.bindings, in_table);
}

}  // namespace reprise::detail
