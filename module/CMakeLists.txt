# Offload bundles are compressed with zstd or zlib, and fatbins with zstd or LZ4.
find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)

reprise_layer(module
  SOURCES built_in_headers.cpp cache_folder.cpp cache_upkeep.cpp code_object.cpp compile.cpp constants.cpp
    containers.cpp disk_cache.cpp guarded.cpp includes.cpp module.cpp names.cpp ptx.cpp resources.cpp signature.cpp
    type_check.cpp
  LAYERS device
  LIBRARIES ZLIB::ZLIB ${ZSTD_LIBRARY} ${LZ4_LIBRARY})
foreach(header amd_builtins assert bfloat_bits cooperative_groups fallback group_primitives hip_bf16 hip_bfloat16
    hip_complex hip_corrections hip_fp16 hip_math_constants hip_runtime intrinsics math narrow_float rounding standard
    type_traits wave)
  reprise_embed(reprise_module ${header}_header headers/${header}.hpp)
endforeach()
