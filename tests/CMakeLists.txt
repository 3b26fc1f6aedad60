find_package(GTest REQUIRED)

add_library(foreign_leaks OBJECT support/foreign_leaks.cpp)

# One GoogleTest program, bin/<name>_tests, as one CTest test. Its sources are built without optimisation, which halves
# their compile time.
function(reprise_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG NO_CTEST "" "SOURCES;LIBRARIES")
  add_executable(${name}_tests ${ARG_SOURCES})
  reprise_internal(${name}_tests)
  target_compile_options(${name}_tests PRIVATE -O0)
  target_link_libraries(${name}_tests PRIVATE ${ARG_LIBRARIES} foreign_leaks GTest::gmock GTest::gtest_main)
  if(NOT ARG_NO_CTEST)
    add_test(NAME ${name} COMMAND ${name}_tests)
  endif()
endfunction()

# For support/cost.cpp.
set(REPRISE_COUNT_LOCKS LINKER:--wrap=pthread_mutex_lock,--wrap=pthread_rwlock_rdlock,--wrap=pthread_rwlock_wrlock)

foreach(suite emulator core driver device module graph interop samples repros onnx ir ops compiler plan runtime sizes routing
    ort audio embedding fuzz)
  add_subdirectory(${suite})
endforeach()
