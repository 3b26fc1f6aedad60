#pragma once

#include <optional>
#include <string_view>

// The headers of module/headers, which give all three compilers one kernel language.
namespace reprise {

struct BuiltInHeader {
  const char* name;  ///< For messages.
  const std::string_view& text;
  bool has_guard = true;
  /// One of CUDA's own, which a file of that name in the include folders replaces.
  bool gives_way = false;
};

/// By the name in an #include.
std::optional<BuiltInHeader> find_built_in_header(std::string_view name);

/// Includes what hipRTC gives a source that includes nothing, and the functions that its later versions add.
inline constexpr std::string_view kAllBuiltInHeaders = R"(
#include <hip/hip_bfloat16.h>
#include <hip/hip_complex.h>
#include <hip/hip_cooperative_groups.h>
#include <hip/hip_fp16.h>
#include <hip/hip_math_constants.h>
#include <reprise/amd_builtins.h>
#include <reprise/intrinsics.h>
#include <reprise/math.h>
)";

}  // namespace reprise
