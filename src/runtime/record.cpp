#include "runtime/record.hpp"

#include <algorithm>

namespace reprise::runtime {
namespace {

using Kind = compiler::Buffer::Kind;

/// A copy costs some microseconds however small it is, so kernels reach small tensors across the bus themselves.
bool is_used_in_place(const Memory& memory, const compiler::Buffer& buffer, const DeviceInfo& device) {
  constexpr std::size_t kMostRead = 64 << 10;
  constexpr std::size_t kMostWritten = 1 << 20;
  constexpr std::uintptr_t kWidestAccess = 16;
  if (buffer.bytes == 0) return true;
  if (reinterpret_cast<std::uintptr_t>(memory.device_address()) % kWidestAccess != 0) return false;
  if (device.architecture == "cpu" || memory.host_address() == nullptr) return true;
  // gfx12 does not keep plain accesses of pinned memory coherent with the host. The copy kernels use system scope.
  if (device.architecture.starts_with("gfx12")) return false;
  return buffer.streamed && buffer.bytes <= (buffer.kind == Kind::input ? kMostRead : kMostWritten);
}

std::vector<Argument> arguments_of(const compiler::Schedule& schedule, const compiler::Launch& launch,
                                   const compiler::KernelCall& call, const std::vector<Memory>& memory) {
  std::vector<Argument> arguments;
  for (const std::size_t buffer : launch.buffers) {
    const bool is_written = arguments.size() < launch.written || schedule.buffers[buffer].kind == Kind::status;
    arguments.emplace_back(Use{memory[buffer], is_written ? Access::write : Access::read});
  }
  for (const auto& [value, bytes] : call.integers) {
    arguments.emplace_back(bytes == sizeof value ? by_value(value) : by_value(static_cast<std::int32_t>(value)));
  }
  return arguments;
}

}  // namespace

void record_schedule(Graph& graph, const LoadedSchedule& loaded, const std::vector<Memory>& inputs,
                     const std::vector<Memory>& outputs, const Memory& status, Region::Cursor scratch,
                     const BeforeLaunch& before_launch) {
  const compiler::Schedule& schedule = loaded.schedule;
  const Memory arena = scratch.take(schedule.arena_bytes);
  std::vector<Memory> memory(schedule.buffers.size());
  for (std::size_t id = 0; id < memory.size(); ++id) {
    const compiler::Buffer& buffer = schedule.buffers[id];
    if (buffer.kind == Kind::constant) memory[id] = *loaded.constants.at(id);
    if (buffer.kind == Kind::arena) memory[id] = arena.slice(buffer.offset, buffer.bytes);
    if (buffer.kind == Kind::status) memory[id] = status;
  }
  const auto is_staged = [&](std::size_t id, const Memory& end) {
    const bool in_place = is_used_in_place(end, schedule.buffers[id], graph.device().info());
    memory[id] = in_place ? end : scratch.take(end.size_bytes());
    return !in_place;
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_staged(schedule.inputs[i], inputs[i])) graph.copy(inputs[i], memory[schedule.inputs[i]]);
  }
  std::vector<std::size_t> downloads;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    if (is_staged(schedule.outputs[i], outputs[i])) downloads.push_back(i);
  }
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    if (before_launch) before_launch(loaded.seconds / static_cast<double>(schedule.launches.size()));
    const compiler::Launch& launch = schedule.launches[i];
    const Geometry geometry{static_cast<std::uint32_t>(launch.blocks),
                            static_cast<std::uint32_t>(launch.kernel.threads),
                            static_cast<std::uint32_t>(launch.kernel.shared_bytes)};
    graph.launch_untyped(loaded.functions[i], geometry, arguments_of(schedule, launch, loaded.calls[i], memory),
                         {.early_start = true, .other_uses = std::vector<Use>{}});
  }
  for (const std::size_t i : downloads) graph.copy(memory[schedule.outputs[i]], outputs[i]);
}

}  // namespace reprise::runtime
