#pragma once

#include "reprise/module.hpp"

namespace reprise::runtime {

/// How a model's kernels are compiled. A product fused into one reader's sum but rounded for another would give one
/// value two results, so the compiler fuses nothing: the kernels call `fma` where they want it.
inline CompileOptions model_compile_options(std::filesystem::path cache_dir = {}) {
  return {.cache_dir = std::move(cache_dir), .fp_contract = false};
}

}  // namespace reprise::runtime
