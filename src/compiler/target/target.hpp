#pragma once

#include <string>
#include <string_view>

namespace reprise::compiler {

/// The instruction that multiplies 16-bit tiles. `none` leaves it to fused multiply-adds.
enum class MatrixUnit { none, mma_sync, mfma, wmma_rdna3, wmma_rdna4 };

struct Choices;

/// All that the compiler knows of a device.
struct Target {
  std::string name;  ///< "gfx942", "sm_90", "cpu" or "cpu:gfx942".
  int wave_size = 32;
  int max_threads = 1024;  ///< In a block. 1 on a plain CPU, where threads would only take turns.
  int compute_units = 1;
  MatrixUnit matrix_unit = MatrixUnit::none;
  bool early_start = false;     ///< A kernel may begin before the one before it has ended.
  int shared_bytes = 48 << 10;  ///< The most that a block can have. Above 48 KiB, it must be the launch's dynamic part.
  bool wave_groups = false;     ///< Four waves can multiply tiles that lie in shared memory, as one.
  int most_cluster = 1;         ///< Blocks that can meet at a barrier, and read each other's shared memory.
  bool allows_tf32 = false;     ///< float32 products may round their operands to 11 bits. The user's choice.
  Choices* choices = nullptr;   ///< Without any, every decision takes its default.
};

/// The target for a name as above; AMD's feature suffixes (":xnack-") are allowed. `compute_units` is a figure typical
/// of the architecture, to be replaced when the device is at hand.
Target target_for(std::string_view name);

}  // namespace reprise::compiler
