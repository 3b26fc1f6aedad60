#pragma once

#include "cli/compilation.hpp"

namespace reprise::cli {

/// A model as one list of launches over one list of buffers, with its loops written out: what plan.json holds.
struct FlatPlan {
  struct End {
    ops::SlotInfo slot;
    std::size_t buffer;
  };
  struct Launch {
    const Part* part;
    std::size_t index;  ///< In the part's schedule.
    std::vector<std::size_t> buffers;
  };

  std::vector<compiler::Buffer> buffers;  ///< A constant's offset counts in `constants`.
  std::vector<End> inputs;
  std::vector<End> outputs;
  std::vector<Launch> launches;
  std::vector<std::byte> constants;
  std::size_t arena_bytes = 0;
  std::size_t alignment = compiler::kBufferAlignment;
};

/// Throws ErrorCode::unsupported for a model that needs the host during a run, or from one run to the next.
FlatPlan flatten(const Compilation& compilation);

}  // namespace reprise::cli
