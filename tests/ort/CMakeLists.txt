find_package(nlohmann_json REQUIRED)
if(NOT TARGET onnxruntime_ep_reprise)
  return()
endif()
find_library(ONNXRUNTIME_LIBRARY onnxruntime
  HINTS ${ONNXRUNTIME_INCLUDE_DIR}/.. ${ONNXRUNTIME_INCLUDE_DIR}/../../../.. PATH_SUFFIXES lib REQUIRED)

reprise_tests(ort
  SOURCES cases_test.cpp device_tensors_test.cpp host_copies_test.cpp host_process_test.cpp
          ../../src/ort/host_copies.cpp
  LIBRARIES reprise_onnx nlohmann_json::nlohmann_json ${ONNXRUNTIME_LIBRARY})
add_dependencies(ort_tests onnxruntime_ep_reprise)
target_include_directories(ort_tests SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE_DIR})
target_include_directories(ort_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
# The library may bring a newer C++ runtime than the one that links this.
target_link_options(ort_tests PRIVATE LINKER:--allow-shlib-undefined)
set_tests_properties(ort PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)
