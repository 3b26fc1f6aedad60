find_package(ZLIB REQUIRED)

reprise_device_tests(module
  SOURCES disk_cache_test.cpp kernel_language_test.cpp kernel_types_test.cpp load_test.cpp module_test.cpp
          sanitizer_test.cpp source_test.cpp
  POSED gfx942 sm_90)
target_link_libraries(module_tests PRIVATE ZLIB::ZLIB ${ZSTD_LIBRARY})

# Files on disk, with no device.
reprise_tests(module_files
  SOURCES cache_upkeep_test.cpp hostile_code_test.cpp
  LIBRARIES reprise_module ZLIB::ZLIB ${ZSTD_LIBRARY})

# What depends on this machine's compilers, and not on its GPU.
reprise_tests(toolchain SOURCES toolchain_test.cpp LIBRARIES reprise_module ZLIB::ZLIB ${ZSTD_LIBRARY})
find_path(CUDA_PROGRAMS fatbinary HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
target_compile_definitions(toolchain_tests PRIVATE CUDA_PROGRAMS="${CUDA_PROGRAMS}")
foreach(suite module toolchain)
  target_compile_definitions(${suite}_tests PRIVATE LANGUAGE_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}/language")
endforeach()
# A process loads one hipRTC, so ROCm 6's has a run of its own.
add_test(NAME toolchain-rocm6 COMMAND sh -c
  [[REPRISE_HIP_PATH=${REPRISE_TEST_ROCM:-REPRISE_TEST_ROCM} exec "$0" --gtest_filter='HipRtc.*']]
  $<TARGET_FILE:toolchain_tests>)
