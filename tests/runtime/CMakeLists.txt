reprise_tests(runtime
  SOURCES differential.cpp growth_test.cpp kernels_test.cpp ordering_test.cpp random_programs_test.cpp sequences_test.cpp session_test.cpp
  LIBRARIES reprise_runtime)
target_include_directories(runtime_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(runtime PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)

# One posed device for each kind of unit, and for each wave size.
foreach(chip sm_90 gfx942 gfx1030 gfx1151 gfx1201)
  add_test(NAME runtime_${chip} COMMAND runtime_tests --gtest_filter=Kernels.*:OrderingKernels.*:SequenceKernels.*:Seed/*)
  set_tests_properties(runtime_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()
