cmake_minimum_required(VERSION 3.25)
project(reprise VERSION 0.1.0 DESCRIPTION "Record GPU work once, replay it as HIP graphs" LANGUAGES CXX)

option(REPRISE_BUILD_PROGRAMS "Build the commands, the samples and the ONNX Runtime plugin" ${PROJECT_IS_TOP_LEVEL})
option(REPRISE_BUILD_TESTS "Build the tests, and the programs with them" OFF)
option(REPRISE_INSTALL "Have `cmake --install` install Reprise" ${PROJECT_IS_TOP_LEVEL})
option(REPRISE_PYTHON "Build the Python package with the programs, if nanobind is found" ON)
option(REPRISE_UNITY_BUILD "Compile several sources of a layer at once, which takes half the time" ON)
option(REPRISE_WARNINGS_AS_ERRORS "Fail the build on a warning" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# So that bin/ and lib/ can be copied to another machine.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)
include(cmake/Reprise.cmake)

# Lowest layer first: a layer links only those before it.
foreach(layer src/core src/driver src/device module graph src/onnx src/ir src/lowering src/ops src/compiler
    src/plan src/runtime)
  add_subdirectory(${layer})
endforeach()
include(cmake/Library.cmake)

if(REPRISE_BUILD_PROGRAMS OR REPRISE_BUILD_TESTS)
  foreach(folder src/routing src/cli src/ort samples benchmarks)
    add_subdirectory(${folder})
  endforeach()
  if(REPRISE_PYTHON)
    add_subdirectory(src/python)
  endif()
endif()

if(REPRISE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks/cost_model)
endif()

if(REPRISE_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL)
    include(cmake/Package.cmake)
  endif()
endif()
