#pragma once

#include "runtime/region.hpp"
#include "runtime/state.hpp"

namespace reprise::runtime {

/// All the memory that runs write. Plans that never run at the same time share one, so a new plan allocates nothing.
struct Workspace {
  Workspace(const Device& owner, std::vector<State::Link> links);

  /// The state of the random operators: see lowering::SlotInfo::Role::random.
  const Memory& random();
  /// See LoopBounds::stop. It is made on first use.
  const Pinned<std::int32_t>& stop();
  bool has_stop() const { return stop_.size() != 0; }
  /// Frees everything except the state and the random state. No executor may still use the workspace.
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
  Pinned<std::int32_t> stop_;
};

}  // namespace reprise::runtime
