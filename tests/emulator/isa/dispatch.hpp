#pragma once

#include <hsa/hsa.h>

#include "tests/emulator/isa/code.hpp"

namespace emulator {

/// The 64 bytes that a kernel object points to, as LLVM's AMDGPU guide gives them.
struct KernelDescriptor {
  u32 lds_size, scratch_size, argument_size, reserved0;
  i64 entry_offset;
  u8 reserved1[20];
  u32 resources3, resources1, resources2;
  u16 properties, preloaded_arguments;
  u32 reserved2;

  bool has_dynamic_stack() const { return (properties >> 11 & 1) != 0; }
};
static_assert(sizeof(KernelDescriptor) == 64);

struct Dispatch {
  const hsa_kernel_dispatch_packet_t& packet;
  const hsa_queue_t& queue;
  u64 id;
  std::string_view kernel;
  Code& code;
};

/// Runs the blocks one after another on this thread, and each wave up to its next barrier. With
/// REPRISE_EMULATOR_REVERSE=1, both go from last to first. A fault ends the process.
void run(const Dispatch& dispatch);

}  // namespace emulator
