#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace reprise::compiler {

/// A vendor's set of matrix multiply-accumulate instructions: see mma.hpp.
enum class MmaFamily { none, mma_sync, mfma, wmma_rdna3, wmma_rdna4 };

struct Choices;
class Narrowing;

/// A compute unit's nominal figures, for the cost models. On RDNA it is a work-group processor, which is what HIP
/// counts. The defaults are those of sm_90, on which the models were fitted.
struct ComputeUnit {
  int registers = 1 << 16;
  int largest_blocks = 1;  ///< How many blocks fit at once that each take Target::shared_bytes.
  int load_bytes = 128;    ///< What the first-level cache gives in a cycle.

  // Floating-point operations in a cycle. 0 where there is no such matrix instruction.
  int half_rate = 4096;
  int tf32_rate = 2048;
  int float32_rate = 0;
  int fma_rate = 256;
};

/// All that the compiler knows of a device.
struct Target {
  std::string name;  ///< "gfx942", "sm_90", "cpu" or "cpu:gfx942".
  int wave_size = 32;
  int max_threads = 1024;  ///< In a block. 1 on a plain CPU, where threads would only take turns.
  int compute_units = 1;
  ComputeUnit unit{};
  bool is_amd = false;
  MmaFamily mma_family = MmaFamily::none;
  bool early_start = false;     ///< Programmatic dependent launch: a kernel may start before the previous one ends.
  int shared_bytes = 48 << 10;  ///< The most that a block can have. Above 48 KiB, it must be the launch's dynamic part.
  bool has_wgmma = false;       ///< sm_90's warpgroup MMA, which reads its operands from shared memory.
  int most_cluster = 1;         ///< The largest thread block cluster, whose blocks can read each other's shared memory.
  int largest_cluster = 1;      ///< The same with the sizes that are not portable, which only some devices can run.
  bool allows_tf32 = false;     ///< float32 matmuls may round their operands to 11 bits. The user's choice.
  bool sums_in_order = false;   ///< Exact float32 matmuls must add their terms in the order of K: see in_order().
  Choices* choices = nullptr;   ///< Without any, every decision takes its default.
  std::shared_ptr<Narrowing> narrowing{};  ///< Set if float32 programs are to run in 16 bits. The user's choice.
};

/// The target for a name as above; AMD's feature suffixes (":xnack-") are allowed. `compute_units` is a figure typical
/// of the architecture, to be replaced when the device is at hand.
Target target_for(std::string_view name);

}  // namespace reprise::compiler
