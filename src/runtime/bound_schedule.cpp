#include "runtime/bound_schedule.hpp"

#include <algorithm>
#include <utility>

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
    const bool is_written = arguments.size() < launch.written || schedule.buffers[buffer].kind == Kind::status;
    arguments.emplace_back(Use{memory[buffer], is_written ? Access::write : Access::read});
  }
  for (const auto& [value, bytes] : call.integers) {
    arguments.emplace_back(bytes == sizeof value ? by_value(value) : by_value(static_cast<std::int32_t>(value)));
  }
  return arguments;
}

}  // namespace

BoundSchedule::BoundSchedule(const Device& device, LoadedSchedule loaded)
    : device_{device}, loaded_{std::move(loaded)}, status_{device, 1} {
  status_[0] = 0;
  const compiler::Schedule& schedule = loaded_.schedule;
  const auto pin = [&](std::size_t id) {
    const compiler::Buffer& buffer = schedule.buffers[id];
    return tensor_in(pinned_[id] = Memory::pinned(device, buffer.bytes), schedule.program[buffer.value]);
  };
  std::ranges::transform(schedule.inputs, std::back_inserter(inputs_), pin);
  std::ranges::transform(schedule.outputs, std::back_inserter(outputs_), pin);
  executable_ = record({}).instantiate();
}

Graph BoundSchedule::record(const Replacements& replacements) const {
  const compiler::Schedule& schedule = loaded_.schedule;
  std::map<std::size_t, Memory> ends = pinned_;
  for (const auto& [place, given] : replacements.inputs) ends[schedule.inputs[place]] = given;
  for (const auto& [place, given] : replacements.outputs) ends[schedule.outputs[place]] = given;

  // The launches form a chain anyway, and only a chain lets each kernel start early.
  Graph graph{device_, {.chain = true}};
  const Memory arena = Memory::device(device_, schedule.arena_bytes);
  std::vector<Memory> memory;
  std::vector<std::pair<Memory, Memory>> downloads;
  for (const compiler::Buffer& buffer : schedule.buffers) {
    const std::size_t id = memory.size();
    if (buffer.kind == Kind::constant) memory.push_back(*loaded_.constants.at(id));
    if (buffer.kind == Kind::arena) memory.push_back(arena.slice(buffer.offset, buffer.bytes));
    if (buffer.kind == Kind::status) memory.push_back(status_);
    if (buffer.kind != Kind::input && buffer.kind != Kind::output) continue;
    const Memory& end = ends.at(id);
    const bool in_place = is_used_in_place(end, buffer, device_.info());
    memory.push_back(in_place ? end : Memory::device(device_, buffer.bytes));
    if (!in_place && buffer.kind == Kind::input) graph.copy(end, memory.back());
    if (!in_place && buffer.kind == Kind::output) downloads.emplace_back(memory.back(), end);
  }
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    const compiler::Launch& launch = schedule.launches[i];
    const Geometry geometry{static_cast<std::uint32_t>(launch.blocks),
                            static_cast<std::uint32_t>(launch.kernel.threads)};
    graph.launch_untyped(loaded_.functions[i], geometry, arguments_of(schedule, launch, loaded_.calls[i], memory),
                         {.early_start = true, .other_uses = std::vector<Use>{}});
  }
  for (const auto& [from, to] : downloads) graph.copy(from, to);
  return graph;
}

void BoundSchedule::set_input(std::size_t place, const Tensor& value) {
  std::ranges::copy(value.bytes(), const_cast<std::byte*>(inputs_[place].bytes().data()));
}

void BoundSchedule::start(const Stream& stream, bool as_graph) {
  in_flight_ = as_graph ? executable_->replay(stream) : executable_->launch(stream);
}

void BoundSchedule::wait() const {
  if (in_flight_) in_flight_->wait();
}

std::optional<std::size_t> BoundSchedule::take_fault() {
  if (status_[0] == 0) return std::nullopt;
  return std::exchange(status_[0], 0) - 1;
}

}  // namespace reprise::runtime
