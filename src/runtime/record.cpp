#include "runtime/record.hpp"

#include <algorithm>
#include <utility>

#include "runtime/pacing.hpp"

namespace reprise::runtime {
namespace {

using Kind = compiler::Buffer::Kind;
using Role = lowering::SlotInfo::Role;

/// A copy costs some microseconds however small it is, so kernels access small pinned tensors directly.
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
  for (const auto& [value, bytes, is_buffer] : call.integers) {
    if (is_buffer) {
      arguments.emplace_back(reads(memory[value]));
    } else {
      arguments.emplace_back(bytes == sizeof value ? by_value(value) : by_value(static_cast<std::int32_t>(value)));
    }
  }
  return arguments;
}

Memory memory_for(const lowering::SlotInfo& info, Slots& slots, const ExternalMemory& external) {
  switch (info.role) {
    case Role::device: return slots.on_device.take(info.bytes());
    case Role::read_back: return slots.pinned.take(info.bytes());
    case Role::row: return {};
    default: return external(info);
  }
}

}  // namespace

void record_program(Graph& graph, const plan::Program& program, const Resources& resources,
                    const std::vector<Memory>& inputs, const std::vector<Memory>& outputs, const Memory& status,
                    Region::Cursor scratch, ProgramSizes sizes, const BeforeLaunch& before_launch) {
  const compiler::Schedule& schedule = program.schedule;
  const Memory arena = scratch.take(schedule.arena_bytes);
  std::vector<Memory> memory(schedule.buffers.size());
  for (std::size_t id = 0; id < memory.size(); ++id) {
    const compiler::Buffer& buffer = schedule.buffers[id];
    if (buffer.kind == Kind::constant) memory[id] = *resources.constants.at(id);
    if (buffer.kind == Kind::arena) memory[id] = arena.slice(buffer.offset, buffer.bytes);
    if (buffer.kind == Kind::status) memory[id] = status;
  }
  const auto is_staged = [&](std::size_t id, const Memory& end) {
    const bool in_place = is_used_in_place(end, schedule.buffers[id], graph.device().info());
    memory[id] = in_place ? end : scratch.take(std::max(end.size_bytes(), schedule.buffers[id].bytes));
    return !in_place;
  };
  const auto copy = [&](std::size_t id, const Memory& from, const Memory& to) {
    const ir::Size& bytes = schedule.buffers[id].live_bytes;
    if (!bytes.is_fixed()) return sizes.block->copy(graph, from, to, sizes.block->layout().of_buffer(sizes.run, id));
    graph.copy(from.slice(0, bytes.fixed()), to.slice(0, bytes.fixed()));
  };
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_staged(schedule.inputs[i], inputs[i])) copy(schedule.inputs[i], inputs[i], memory[schedule.inputs[i]]);
  }
  std::vector<std::size_t> downloads;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // In a plan of version 1, an output may be another's buffer, an input or a constant.
    const std::size_t id = schedule.outputs[i];
    const bool has_memory = schedule.buffers[id].kind != Kind::output || memory[id].size_bytes() != 0;
    if (has_memory || is_staged(id, outputs[i])) downloads.push_back(i);
  }
  for (std::size_t i = 0; i < schedule.launches.size(); ++i) {
    if (before_launch) before_launch(rough_seconds_per_launch(program, graph.device().info()));
    const compiler::Launch& launch = schedule.launches[i];
    const Geometry geometry{static_cast<std::uint32_t>(launch.blocks.most()),
                            static_cast<std::uint32_t>(launch.kernel.threads),
                            static_cast<std::uint32_t>(launch.kernel.shared_bytes)};
    std::vector<Argument> arguments = arguments_of(schedule, launch, program.calls[i], memory);
    if (program.calls[i].words.empty()) {
      graph.launch_untyped(resources.functions[i], geometry, arguments,
                           {.early_start = true, .other_uses = std::vector<Use>{}});
    } else {
      sizes.block->launch(graph, resources.functions[i], geometry, std::move(arguments),
                          sizes.block->layout().of_launch(sizes.run, i));
    }
  }
  for (const std::size_t i : downloads) copy(schedule.outputs[i], memory[schedule.outputs[i]], outputs[i]);
}

std::size_t record_segment(Graph& graph, const plan::Segment& segment, const std::vector<Resources>& resources,
                           const SizeBlock& sizes, Slots& slots, const ExternalMemory& external, const Memory& status,
                           const LoopBounds& bounds, const BeforeLaunch& before_launch) {
  const auto is_plain = [](const lowering::Step& step) { return std::holds_alternative<lowering::Compute>(step); };
  const bool reads_again = !segment.lowered.is_last() || !std::ranges::all_of(segment.lowered.steps, is_plain);
  for (const lowering::SlotInfo& info : segment.lowered.slots) {
    Memory memory = memory_for(info, slots, external);
    // An input crosses the bus once, however many steps read it.
    if (info.role == Role::input && reads_again && memory.host_address() != nullptr) {
      const Memory pinned = std::exchange(memory, slots.on_device.take(info.bytes()));
      if (info.live_bytes().is_fixed()) {
        graph.copy(pinned, memory);
      } else {
        sizes.copy(graph, pinned, memory, sizes.layout().of_input(info.place));
      }
    }
    slots.infos.push_back(info);
    slots.memory.push_back(std::move(memory));
  }
  std::size_t kernels = 0;
  std::size_t run = 0;
  Graph* innermost = &graph;
  const auto record_run = [&](const lowering::Compute& step, const lowering::Locate& locate, auto /*iterations*/) {
    const auto memory_of = [&](const std::vector<lowering::Slot>& wanted) {
      std::vector<Memory> memory;
      for (const lowering::Slot slot : wanted) {
        const lowering::SlotAddress address = locate(slot);
        const Memory& whole = slots.memory[address.slot];
        // The slot's bound may pass what is there: a caller's output may be smaller than the
        // largest of the bucket, and a loop's row may have got a formula with a looser bound
        // after the rows were laid out.
        const std::size_t room = whole.size_bytes() - address.offset;
        memory.push_back(whole.slice(address.offset, std::min(slots.infos[slot].bytes(), room)));
      }
      return memory;
    };
    const plan::Program& program = segment.programs[step.program];
    record_program(*innermost, program, resources[step.program], memory_of(step.inputs), memory_of(step.outputs),
                   status, slots.on_device, {&sizes, run++}, innermost == &graph ? before_launch : nullptr);
    kernels += program.schedule.launches.size();
  };
  const auto record_conditional = [&](const lowering::Conditional& step, const lowering::Locate& locate,
                                      const std::function<void()>& record_body) {
    using enum lowering::Conditional::Kind;
    Graph body{graph.device(), {.chain = true}};
    Graph* outer = std::exchange(innermost, &body);
    record_body();
    innermost = outer;
    const Memory condition = slots.memory[locate(step.condition).slot].slice(0, 1);
    if (step.kind == run_while) return record_loop(*outer, condition, std::move(body), bounds, status, step.origin);
    step.kind == run_if ? outer->run_if(condition, body) : outer->run_unless(condition, body);
  };
  lowering::for_each_run(segment.lowered.steps, slots.infos, record_run, record_conditional);
  return kernels;
}

}  // namespace reprise::runtime
