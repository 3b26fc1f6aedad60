reprise_tests(runtime
  SOURCES attention_test.cpp differential.cpp bundles_test.cpp growth_test.cpp kernels_test.cpp ordering_test.cpp random_programs_test.cpp sequences_test.cpp session_test.cpp
  LIBRARIES reprise_runtime)
target_include_directories(runtime_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(runtime PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)

# One posed device for each kind of unit, and for each wave size.
foreach(chip sm_90 gfx942 gfx1030 gfx1151 gfx1201)
  add_test(NAME runtime_${chip} COMMAND runtime_tests --gtest_filter=Kernels.*:BundleKernels.*:Seed/*)
  set_tests_properties(runtime_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()
foreach(chip sm_90 gfx942 gfx1151 gfx1201)
  add_test(NAME attention_${chip} COMMAND runtime_tests --gtest_filter=AttentionOptions.*:AttentionBands.*)
  set_tests_properties(attention_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()
# These use no unit, so only the wave size matters.
foreach(chip gfx942 gfx1151)
  add_test(NAME ordering_${chip} COMMAND runtime_tests --gtest_filter=OrderingKernels.*)
  set_tests_properties(ordering_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()
foreach(chip gfx942 gfx1151)
  add_test(NAME sequences_${chip} COMMAND runtime_tests --gtest_filter=SequenceKernels.*)
  set_tests_properties(sequences_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()

# Clusters of blocks exist only on a GPU, where scripts/gpu-check runs these too.
reprise_tests(layouts SOURCES concats_test.cpp differential.cpp layouts_test.cpp long_reductions_test.cpp
  side_results_test.cpp LIBRARIES reprise_runtime)
target_include_directories(layouts_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(layouts PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)

reprise_tests(tilings SOURCES chains_test.cpp differential.cpp tilings_test.cpp LIBRARIES reprise_runtime)
target_include_directories(tilings_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(tilings PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:sm_90)
foreach(chip gfx942 gfx1151 gfx1201)
  add_test(NAME tilings_${chip} COMMAND tilings_tests --gtest_filter=*.Halves*:*.Codes)
  set_tests_properties(tilings_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()
add_test(NAME tilings_float32_gfx942 COMMAND tilings_tests --gtest_filter=*.Float32:*.Tf32:*.SequencesOfABatchStayApart)
set_tests_properties(tilings_float32_gfx942 PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)

reprise_tests(control
  SOURCES buckets_test.cpp conditionals_test.cpp cuts_test.cpp device_memory_test.cpp differential.cpp kv_cache_test.cpp
    loops_test.cpp optional_inputs_test.cpp random_numbers_test.cpp reach_test.cpp state_test.cpp
  LIBRARIES reprise_runtime)
target_include_directories(control_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(control PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)
add_test(NAME kv_cache_sm_90 COMMAND control_tests --gtest_filter=KvCache.Grows*:KvCache.OfFixed*)
set_tests_properties(kv_cache_sm_90 PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:sm_90)
add_test(NAME conditionals_gfx942 COMMAND control_tests --gtest_filter=OnDevice.*)
set_tests_properties(conditionals_gfx942 PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)
# On gfx12, kernels never use pinned memory in place.
foreach(chip gfx942 gfx1201)
  add_test(NAME device_memory_${chip} COMMAND control_tests --gtest_filter=DeviceMemory.*)
  set_tests_properties(device_memory_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()

# A process loads one hipRTC, and this one needs ROCm 6's.
reprise_tests(gpu_compilers SOURCES gpu_compilers_test.cpp LIBRARIES reprise_runtime)
target_include_directories(gpu_compilers_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)

add_test(NAME growth_gfx942 COMMAND runtime_tests --gtest_filter=Growth.*)
set_tests_properties(growth_gfx942 PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)

reprise_tests(tuning
  SOURCES differential.cpp tuning_search_test.cpp tuning_store_test.cpp tuning_test.cpp
  LIBRARIES reprise_runtime)
target_include_directories(tuning_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_definitions(tuning_tests PRIVATE REPRISE_RUNTIME_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
set_tests_properties(tuning PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)

reprise_tests(compiled SOURCES compiled_test.cpp differential.cpp LIBRARIES reprise_runtime)
target_include_directories(compiled_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(compiled PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)
# On a GPU, tensors are staged.
add_test(NAME compiled_gfx942 COMMAND compiled_tests --gtest_filter=Compiled.ARange*:Compiled.APrepared*)
set_tests_properties(compiled_gfx942 PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)

reprise_tests(ranges SOURCES differential.cpp range_plan_test.cpp warm_up_test.cpp LIBRARIES reprise_runtime)
target_include_directories(ranges_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(ranges PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)
# On a GPU a warm-up runs every plan, and tensors are staged.
add_test(NAME ranges_gfx942 COMMAND ranges_tests)
set_tests_properties(ranges_gfx942 PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)
