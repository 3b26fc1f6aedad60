# A program that uses HIP itself: compiled against AMD's headers, and linked to the stand-in.
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
if(NOT HIP_INCLUDE_DIR)
  message(STATUS "AMD's HIP headers are not installed, so reprise/hip.hpp is not tested")
  return()
endif()

reprise_tests(interop SOURCES hip_test.cpp LIBRARIES reprise_graph -l:libamdhip64.so.6)
add_dependencies(interop_tests reprise_stand_in)
target_include_directories(interop_tests SYSTEM PRIVATE ${HIP_INCLUDE_DIR})
target_link_directories(interop_tests PRIVATE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/stand-in)
target_compile_definitions(interop_tests PRIVATE __HIP_PLATFORM_AMD__ STAND_IN="$<TARGET_FILE_DIR:reprise_stand_in>")
# The stand-in's symbols are indirect functions, which must not be resolved before it has been initialised.
target_link_options(interop_tests PRIVATE LINKER:-z,lazy)
