#include "runtime/bound_schedule.hpp"

#include <algorithm>
#include <utility>

namespace reprise::runtime {
namespace {

using Kind = compiler::Buffer::Kind;

/// A copy node costs some microseconds however small it is, so kernels reach small tensors across the bus themselves.
bool stays_on_host(const compiler::Buffer& buffer, const DeviceInfo& device) {
  constexpr std::size_t kMostRead = 64 << 10;
  constexpr std::size_t kMostWritten = 1 << 20;
  if (device.architecture == "cpu" || buffer.bytes == 0) return true;
  return buffer.streamed && buffer.bytes <= (buffer.kind == Kind::input ? kMostRead : kMostWritten);
}

Tensor tensor_in(const Memory& pinned, const ir::Node& node) {
  std::fill_n(pinned.host_address(), pinned.size_bytes(), std::byte{0});
  return {node.type, node.shape, {pinned.host_address(), pinned.size_bytes()}, std::make_shared<Memory>(pinned)};
}

std::vector<Argument> arguments_of(const compiler::Schedule& schedule, const compiler::Launch& launch,
                                   const compiler::KernelCall& call, const std::vector<Memory>& memory) {
  std::vector<Argument> arguments;
  for (const std::size_t buffer : launch.buffers) {
    const bool is_written = arguments.empty() || schedule.buffers[buffer].kind == Kind::status;
    arguments.emplace_back(Use{memory[buffer], is_written ? Access::write : Access::read});
  }
  for (const auto& [value, bytes] : call.integers) {
    arguments.emplace_back(bytes == sizeof value ? by_value(value) : by_value(static_cast<std::int32_t>(value)));
  }
  return arguments;
}

}  // namespace

BoundSchedule::BoundSchedule(const Device& device, const LoadedSchedule& loaded)
    : constants_{loaded.constants}, status_{device, 1}, executable_{record(device, loaded)} {
  status_[0] = 0;
}

Executable BoundSchedule::record(const Device& device, const LoadedSchedule& loaded) {
  const compiler::Schedule& schedule = loaded.schedule;
  const Memory arena = Memory::device(device, schedule.arena_bytes);
  // The launches form a chain anyway, and only a chain lets each kernel start early.
  Graph graph{device, {.chain = true}};
  std::vector<Memory> memory;
  std::vector<std::pair<Memory, Memory>> downloads;
  for (const compiler::Buffer& buffer : schedule.buffers) {
    if (buffer.kind == Kind::constant) memory.push_back(*loaded.constants.at(memory.size()));
    if (buffer.kind == Kind::arena) memory.push_back(arena.slice(buffer.offset, buffer.bytes));
    if (buffer.kind == Kind::status) memory.push_back(status_);
    if (buffer.kind != Kind::input && buffer.kind != Kind::output) continue;
    const Memory pinned = Memory::pinned(device, buffer.bytes);
    (buffer.kind == Kind::input ? inputs_ : outputs_).push_back(tensor_in(pinned, schedule.program[buffer.value]));
    if (stays_on_host(buffer, device.info())) {
      memory.push_back(pinned);
      continue;
    }
    memory.push_back(Memory::device(device, buffer.bytes));
    if (buffer.kind == Kind::input) graph.copy(pinned, memory.back());
    if (buffer.kind == Kind::output) downloads.emplace_back(memory.back(), pinned);
  }
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    const compiler::Launch& launch = schedule.launches[i];
    const Geometry geometry{static_cast<std::uint32_t>(launch.blocks),
                            static_cast<std::uint32_t>(launch.kernel.threads)};
    graph.launch_untyped(loaded.functions[i], geometry, arguments_of(schedule, launch, loaded.calls[i], memory),
                         {.early_start = true, .other_uses = std::vector<Use>{}});
  }
  for (const auto& [from, to] : downloads) graph.copy(from, to);
  return graph.instantiate();
}

void BoundSchedule::set_input(std::size_t place, const Tensor& value) {
  std::ranges::copy(value.bytes(), const_cast<std::byte*>(inputs_[place].bytes().data()));
}

void BoundSchedule::start(const Stream& stream, bool as_graph) {
  in_flight_ = as_graph ? executable_.replay(stream) : executable_.launch(stream);
}

std::optional<std::size_t> BoundSchedule::wait() {
  if (in_flight_) in_flight_->wait();
  if (status_[0] == 0) return std::nullopt;
  return std::exchange(status_[0], 0) - 1;
}

}  // namespace reprise::runtime
