#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "driver/table.hpp"

namespace reprise::driver {

/// The size of each of a kernel's parameters; nothing where the driver cannot tell.
using ParameterSizes = std::optional<std::vector<std::size_t>>;

/// What HIP cannot say.
struct Extensions {
  /// "gfx942", "sm_90" or "cpu".
  std::string (*architecture)(int ordinal) = nullptr;
  ParameterSizes (*parameter_sizes)(hipFunction_t function, const std::string& name,
                                    std::span<const std::byte> image) = nullptr;
  /// Text that ends in the kernel's parameter list, with no aliases in it. Null where the driver cannot tell.
  const char* (*signature)(hipFunction_t function) = nullptr;
  /// A node knows a kernel that was launched with <<<...>>> by a host address. This gives the hipFunction_t of any
  /// node's kernel. Null where that is what nodes hold.
  void* (*module_function)(void* kernel) = nullptr;
  /// Adds an edge that lets `to` start before `from` has ended. Null where there is no such edge.
  hipError_t (*add_early_edge)(hipGraph_t graph, hipGraphNode_t from, hipGraphNode_t to) = nullptr;
  /// Makes a kernel node a cooperative launch. Null where graphs hold none.
  hipError_t (*make_cooperative)(hipGraphNode_t node) = nullptr;
  /// A limit on a cooperative launch, besides its occupancy.
  std::size_t most_cooperative_threads = SIZE_MAX;
  /// CUDA's conditional nodes, or null. Each has a handle, which a kernel sets with cudaGraphSetConditional, and runs
  /// its `body`, which it owns, if or while that is set.
  hipError_t (*make_condition)(std::uint64_t* handle, hipGraph_t graph) = nullptr;
  hipError_t (*add_conditional)(hipGraphNode_t* node, hipGraph_t graph, hipGraphNode_t after, std::uint64_t handle,
                                bool repeats, hipGraph_t* body) = nullptr;
  /// Why a kernel failed, after this thread got hipErrorLaunchFailure. Null where the driver does not say.
  std::string (*launch_failure)() = nullptr;
};

struct Driver {
  Table hip;
  Extensions extensions;
  std::string version;
};

/// A kernel compiler. It needs no device.
struct Compiler {
  RtcTable rtc;
  /// Whatever changes its output besides the source and the options.
  std::string identity;
  /// Goes before every source, to make the language HIP.
  std::string preamble;
  /// Follows it in a module's source, and includes the built-in header that replaces the compiler's faulty functions.
  std::string corrections;
  /// Throws invalid_argument for an architecture that the compiler does not know.
  std::function<std::vector<std::string>(const std::string& architecture)> options_for;
  /// The option that forbids fusing a product with a sum.
  std::string no_fp_contract = "-ffp-contract=off";
  /// Whether several threads may be inside `rtc` at once.
  bool is_reentrant = true;
};

// The three providers. Each call loads on first use and for good, or throws no_device with the reason.
// A driver that loads has at least one device.
namespace hip {
const Driver& driver();
const Compiler& compiler();
}  // namespace hip

namespace cuda {
const Driver& driver();
/// The newest NVRTC that the driver accepts and that knows `architecture`, if one is given.
const Compiler& compiler(std::string_view architecture = {});
}  // namespace cuda

namespace cpu {
const Driver& driver();
const Compiler& compiler();
}  // namespace cpu

}  // namespace reprise::driver
