#pragma once

#include "runtime/region.hpp"
#include "runtime/state.hpp"

namespace reprise::runtime {

/// All the memory that runs write. Plans that never run at the same time share one, so a new plan allocates nothing.
struct Workspace {
  Workspace(const Device& owner, std::vector<State::Link> links);

  /// What lowering::SlotInfo::Role::random names.
  const Memory& random();
  /// Frees all but what lasts from run to run. No plan may be left.
  void shrink();

  Device device;
  Region on_device{device, Memory::device};
  Region pinned{device, Memory::pinned};
  /// One for each output of a model with cuts, so that an output of one size is always in one place.
  std::vector<Region> outputs;
  Pinned<std::int32_t> status{device, 1};
  State state;

 private:
  Memory random_;
};

}  // namespace reprise::runtime
