find_package(nlohmann_json REQUIRED)

# bin/<name>_fuzzer, for scripts/fuzz. Other builds only compile it, so that it keeps up with the code.
function(reprise_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SOURCES;LIBRARIES")
  if(REPRISE_FUZZ)
    add_executable(${name}_fuzzer ${name}_fuzzer.cpp ${ARG_SOURCES})
    target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name}_fuzzer OBJECT ${name}_fuzzer.cpp)
    target_compile_options(${name}_fuzzer PRIVATE -O0)
  endif()
  reprise_internal(${name}_fuzzer)
  target_link_libraries(${name}_fuzzer PRIVATE ${ARG_LIBRARIES})
endfunction()

reprise_fuzzer(onnx LIBRARIES reprise_ops)
reprise_fuzzer(plan LIBRARIES reprise_plan nlohmann_json::nlohmann_json)
reprise_fuzzer(code_object LIBRARIES reprise_module)
reprise_fuzzer(cache_entry SOURCES ${PROJECT_SOURCE_DIR}/src/runtime/tuning/store.cpp LIBRARIES reprise_module)
reprise_fuzzer(npy
  SOURCES ${PROJECT_SOURCE_DIR}/src/cli/npy.cpp ${PROJECT_SOURCE_DIR}/src/cli/elements.cpp
  LIBRARIES reprise_core)
