#pragma once

#include "reprise/graph.hpp"
#include "runtime/loader.hpp"
#include "runtime/region.hpp"
#include "runtime/run_status.hpp"
#include "runtime/size_block.hpp"

// Adds a plan's launches to graphs. Every graph here is a chain.
namespace reprise::runtime {

/// Is told roughly how many seconds the next launch takes. It may replace the graph so far with an empty one.
using BeforeLaunch = std::function<void(double seconds)>;

/// Where one run of a program finds its sizes. A program without symbols needs none.
struct ProgramSizes {
  const SizeBlock* block = nullptr;
  std::size_t run = 0;
};

/// Adds a program's launches. `scratch` is device memory. It holds the arena, and copies of the inputs and outputs that
/// kernels should not use in place.
void record_program(Graph& graph, const plan::Program& program, const Resources& resources,
                    const std::vector<Memory>& inputs, const std::vector<Memory>& outputs, const Memory& status,
                    Region::Cursor scratch, ProgramSizes sizes = {}, const BeforeLaunch& before_launch = {});

/// The slots of a path through a plan, and where their memory ends. One path is in use at a time, so branches overlap.
struct Slots {
  std::vector<lowering::SlotInfo> infos;
  std::vector<Memory> memory;
  Region::Cursor on_device;
  Region::Cursor pinned;
};

/// Gives the memory of a slot that is one of the model's inputs or outputs, or the random state.
using ExternalMemory = std::function<Memory(const lowering::SlotInfo&)>;

/// Adds a segment's slots to those of the path before it, and its steps to the graph. `resources` has an entry for each
/// of its programs. Returns the number of kernels.
std::size_t record_segment(Graph& graph, const plan::Segment& segment, const std::vector<Resources>& resources,
                           const SizeBlock& sizes, Slots& slots, const ExternalMemory& external, const Memory& status,
                           const LoopBounds& bounds, const BeforeLaunch& before_launch);

}  // namespace reprise::runtime
