#include "module/built_in_headers.hpp"

#include <algorithm>
#include <vector>

namespace reprise::embedded {
extern const std::string_view amd_builtins_header, assert_header, bfloat_bits_header, cooperative_groups_header,
    fallback_header, group_primitives_header, hip_bf16_header, hip_bfloat16_header, hip_complex_header,
    hip_corrections_header, hip_fp16_header, hip_math_constants_header, hip_runtime_header, intrinsics_header,
    math_header, narrow_float_header, rounding_header, standard_header, type_traits_header, wave_header;
}

namespace reprise {
namespace {

struct Entry {
  BuiltInHeader header;
  std::vector<std::string_view> names;
  std::vector<std::string_view> cuda_names = {};
};

const std::vector<Entry>& entries() {
  using namespace embedded;
  static const auto& all = *new std::vector<Entry>{
      {{"<hip/hip_runtime.h>", hip_runtime_header},
       {"hip/hip_runtime.h", "hip/hip_runtime_api.h", "hip/hip_vector_types.h", "hip/hip_common.h",
        "hip/device_functions.h", "hip/math_functions.h"},
       {"cuda_runtime.h"}},
      {{"<hip/hip_fp16.h>", hip_fp16_header}, {"hip/hip_fp16.h"}, {"cuda_fp16.h"}},
      {{"<hip/hip_bf16.h>", hip_bf16_header}, {"hip/hip_bf16.h"}},
      {{"<hip/hip_bfloat16.h>", hip_bfloat16_header}, {"hip/hip_bfloat16.h"}},
      {{"<hip/hip_complex.h>", hip_complex_header}, {"hip/hip_complex.h"}},
      {{"<hip/hip_math_constants.h>", hip_math_constants_header}, {"hip/hip_math_constants.h"}},
      {{"<hip/hip_cooperative_groups.h>", cooperative_groups_header},
       {"hip/hip_cooperative_groups.h"},
       {"cooperative_groups.h", "cooperative_groups/reduce.h", "cooperative_groups/scan.h"}},
      {{"<standard headers>", standard_header},
       {"cstdint", "stdint.h", "cstddef", "stddef.h", "cfloat", "float.h", "climits", "limits.h", "cmath", "math.h",
        "cstdio", "stdio.h"}},
      {{"<cassert>", assert_header, false}, {"cassert", "assert.h"}},
      {{"<reprise/amd_builtins.h>", amd_builtins_header}, {"reprise/amd_builtins.h"}},
      {{"<reprise/bfloat_bits.h>", bfloat_bits_header}, {"reprise/bfloat_bits.h"}},
      {{"<reprise/fallback.h>", fallback_header}, {"reprise/fallback.h"}},
      {{"<reprise/group_primitives.h>", group_primitives_header}, {"reprise/group_primitives.h"}},
      {{"<reprise/hip_corrections.h>", hip_corrections_header}, {"reprise/hip_corrections.h"}},
      {{"<reprise/intrinsics.h>", intrinsics_header}, {"reprise/intrinsics.h"}},
      {{"<reprise/math.h>", math_header}, {"reprise/math.h"}},
      {{"<reprise/narrow_float.h>", narrow_float_header}, {"reprise/narrow_float.h"}},
      {{"<reprise/rounding.h>", rounding_header}, {"reprise/rounding.h"}},
      {{"<reprise/type_traits.h>", type_traits_header}, {"reprise/type_traits.h"}},
      {{"<reprise/wave.h>", wave_header}, {"reprise/wave.h"}},
  };
  return all;
}

}  // namespace

std::optional<BuiltInHeader> find_built_in_header(std::string_view name) {
  for (const Entry& entry : entries()) {
    BuiltInHeader header = entry.header;
    header.gives_way = std::ranges::count(entry.cuda_names, name) > 0;
    if (header.gives_way || std::ranges::count(entry.names, name) > 0) return header;
  }
  return {};
}

}  // namespace reprise
