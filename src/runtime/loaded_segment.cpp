#include "runtime/loaded_segment.hpp"

#include <algorithm>
#include <utility>

namespace reprise::runtime {
namespace {

using Role = ops::SlotInfo::Role;

Memory memory_for(const ops::SlotInfo& info, Slots& slots, const LoadedSegment::Ends& ends) {
  switch (info.role) {
    case Role::device: return slots.on_device.take(info.bytes());
    case Role::read_back: return slots.pinned.take(info.bytes());
    case Role::row: return {};
    default: return ends(info);
  }
}

}  // namespace

LoadedSegment::LoadedSegment(const Load& load, ops::Segment segment) : segment_{std::move(segment)} {
  for (ir::Program& program : std::exchange(segment_.programs, {})) schedules_.push_back(load(std::move(program)));
}

bool LoadedSegment::can_fault() const {
  return std::ranges::any_of(schedules_, [](const LoadedSchedule& loaded) {
    return std::ranges::count(loaded.schedule.buffers, compiler::Buffer::Kind::status, &compiler::Buffer::kind) != 0;
  });
}

std::size_t LoadedSegment::record(Graph& graph, Slots& slots, const Ends& ends, const Memory& status,
                                  const BeforeLaunch& before_launch) const {
  const auto is_repeat = [](const ops::Step& step) { return std::holds_alternative<ops::Repeat>(step); };
  const bool reads_again = !segment_.is_last() || std::ranges::any_of(segment_.steps, is_repeat);
  for (const ops::SlotInfo& info : segment_.slots) {
    Memory memory = memory_for(info, slots, ends);
    // An input crosses the bus once, however many steps read it.
    if (info.role == Role::input && reads_again && memory.host_address() != nullptr) {
      const Memory pinned = std::exchange(memory, slots.on_device.take(info.bytes()));
      graph.copy(pinned, memory);
    }
    slots.infos.push_back(info);
    slots.memory.push_back(std::move(memory));
  }
  std::size_t kernels = 0;
  ops::for_each_run(segment_.steps, slots.infos, [&](const ops::Compute& step, const ops::Locate& locate) {
    const auto memory_of = [&](const std::vector<ops::Slot>& wanted) {
      std::vector<Memory> memory;
      for (const ops::Slot slot : wanted) {
        const ops::SlotAddress address = locate(slot);
        memory.push_back(slots.memory[address.slot].slice(address.offset, slots.infos[slot].bytes()));
      }
      return memory;
    };
    const LoadedSchedule& loaded = schedules_[step.program];
    record_schedule(graph, loaded, memory_of(step.inputs), memory_of(step.outputs), status, slots.on_device,
                    before_launch);
    kernels += loaded.schedule.launches.size();
  });
  return kernels;
}

}  // namespace reprise::runtime
