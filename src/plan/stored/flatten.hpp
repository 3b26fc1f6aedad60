#pragma once

#include "plan/plan.hpp"

namespace reprise::plan {

/// A model as one list of launches over one list of buffers, with its loops unrolled: what plan.json holds.
struct FlatPlan {
  /// One of the model's inputs or outputs.
  struct Port {
    lowering::SlotInfo slot;
    std::size_t buffer;
  };
  /// Where a kernel that serves several iterations of a loop finds the sizes of this one.
  struct Words {
    std::size_t buffer;
    std::int32_t first;
  };
  struct Launch {
    const Program* program;
    std::size_t index;  ///< In the program's schedule.
    std::vector<std::size_t> buffers;
    std::optional<Words> words{};
  };

  std::vector<compiler::Buffer> buffers;  ///< A constant's offset is into `constants`.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Launch> launches;
  std::vector<std::byte> constants;
  std::size_t arena_bytes = 0;
  std::size_t alignment = compiler::kBufferAlignment;
};

/// For a plan of which is_flat() holds.
FlatPlan flatten(const Plan& plan, const onnx::Graph& graph);

}  // namespace reprise::plan
