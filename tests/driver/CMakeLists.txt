# The cpu provider as libamdhip64, in lib/stand-in.
add_library(reprise_stand_in MODULE stand_in/stand_in.cpp stand_in/metadata_note.cpp)
reprise_internal(reprise_stand_in)
target_link_libraries(reprise_stand_in PRIVATE reprise_driver)
target_link_options(reprise_stand_in PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(reprise_stand_in PROPERTIES
  OUTPUT_NAME amdhip64
  SUFFIX .so.6
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand-in)
add_custom_command(TARGET reprise_stand_in POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libamdhip64.so.6 $<TARGET_FILE_DIR:reprise_stand_in>/libhiprtc.so.6)

add_library(reprise_faults STATIC faults.cpp)
reprise_internal(reprise_faults)
target_compile_options(reprise_faults PRIVATE -O0)
target_link_libraries(reprise_faults PUBLIC reprise_device)

# A suite for the device that REPRISE_DEVICE names. CTest also runs it on each of POSED, and with STAND_IN
# through the hip provider on the stand-in. tests/python/emulator runs the others on the real HIP.
function(reprise_device_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG STAND_IN "" "SOURCES;POSED")
  reprise_tests(${name} SOURCES ${ARG_SOURCES} LIBRARIES reprise_graph reprise_faults)
  foreach(chip IN LISTS ARG_POSED)
    add_test(NAME ${name}-${chip} COMMAND ${name}_tests)
    set_tests_properties(${name}-${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
  endforeach()
  if(ARG_STAND_IN)
    add_test(NAME ${name}-stand-in COMMAND ${name}_tests)
    set_tests_properties(${name}-stand-in PROPERTIES
      ENVIRONMENT "REPRISE_DEVICE=hip;REPRISE_HIP_PATH=$<TARGET_FILE_DIR:reprise_stand_in>")
  endif()
endfunction()

# The conformance suite.
reprise_device_tests(driver
  SOURCES language_test.cpp matrix_test.cpp table_test.cpp
  POSED gfx942 gfx1030 gfx1151 gfx1201 sm_90)

# What depends on this machine's packages, and not on its GPU.
reprise_tests(provider
  SOURCES cpu_code_version_test.cpp
          cpu_fibers_test.cpp cpu_strictness_test.cpp cpu_waves_test.cpp cuda_headers_test.cpp
          hip_headers_test.cpp vendor_libraries_test.cpp
  LIBRARIES reprise_graph)
add_dependencies(provider_tests reprise_stand_in)
target_compile_definitions(provider_tests PRIVATE
  STAND_IN_6="$<TARGET_FILE_DIR:reprise_stand_in>"
  SYSTEM_LIBRARIES="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")

find_path(CUDA_INCLUDE_DIR nvrtc.h HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
find_path(CUDA_STUBS_DIR libcuda.so HINTS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES lib64/stubs)
if(CUDA_INCLUDE_DIR AND CUDA_STUBS_DIR)
  target_include_directories(provider_tests SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  target_compile_definitions(provider_tests PRIVATE CUDA_STUBS="${CUDA_STUBS_DIR}")
endif()
