# Offload bundles are compressed with zstd or zlib, and fatbins with zstd or LZ4.
find_package(ZLIB REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)
find_library(LZ4_LIBRARY lz4 REQUIRED)

reprise_layer(module
  SOURCES cache_folder.cpp cache_upkeep.cpp code_object.cpp compile.cpp containers.cpp disk_cache.cpp guarded.cpp
    includes.cpp module.cpp names.cpp ptx.cpp signature.cpp type_check.cpp
  LAYERS device
  LIBRARIES ZLIB::ZLIB ${ZSTD_LIBRARY} ${LZ4_LIBRARY})
reprise_embed(reprise_module hip_runtime_header headers/hip_runtime.hpp)
reprise_embed(reprise_module hip_fp16_header headers/hip_fp16.hpp)
reprise_embed(reprise_module standard_header headers/standard.hpp)
