# The emulator: lib/emulator/libhsa-runtime64.so.1. See docs/emulator.md.
# It is preloaded, which a sanitizer's runtime does not allow.
if(CMAKE_BUILD_TYPE STREQUAL Debug AND CMAKE_CXX_FLAGS_DEBUG MATCHES -fsanitize)
  return()
endif()
find_path(HSA_INCLUDE_DIR hsa/hsa_ext_amd.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(NOT HSA_INCLUDE_DIR)
  message(STATUS "The HSA headers are not installed, so the emulator is left out")
  return()
endif()

add_library(reprise_emulator SHARED
  address_space.cpp chip.cpp
  hsa/agents.cpp hsa/executables.cpp hsa/pools.cpp hsa/queues.cpp hsa/signals.cpp hsa/unsupported.cpp
  isa/code.cpp isa/comparisons.cpp isa/control.cpp isa/cross_lane.cpp isa/dispatch.cpp isa/floating.cpp isa/integer.cpp
  isa/matrix.cpp isa/meanings.cpp isa/memory.cpp isa/parser.cpp isa/scalar.cpp isa/wave.cpp)
reprise_internal(reprise_emulator)
reprise_exports(reprise_emulator ${CMAKE_CURRENT_SOURCE_DIR}/hsa/exports.map)
target_include_directories(reprise_emulator SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
target_link_libraries(reprise_emulator PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
# Loops over lanes become the host's vector instructions. Nothing may be fused that the GPU rounds twice.
target_compile_options(reprise_emulator PRIVATE -O2 -march=native -ftree-vectorize -ffp-contract=off -fno-math-errno
  -fno-trapping-math -fno-semantic-interposition)
set_target_properties(reprise_emulator PROPERTIES
  OUTPUT_NAME hsa-runtime64
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/emulator)

find_package(ZLIB REQUIRED)
# These need an emulated device, so tests/python/emulator runs them and CTest does not.
reprise_tests(emulator NO_CTEST
  SOURCES checks/instructions_test.cpp checks/queues_test.cpp checks/real_faults_test.cpp checks/strictness_test.cpp
  LIBRARIES reprise_graph ZLIB::ZLIB ${ZSTD_LIBRARY})
target_include_directories(emulator_tests SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
add_dependencies(emulator_tests reprise_emulator)
