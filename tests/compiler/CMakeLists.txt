reprise_tests(compiler SOURCES fusion_test.cpp growth_test.cpp index_test.cpp kernel_library_test.cpp row_layout_test.cpp memory_test.cpp
  gemm_tiling_test.cpp tree_test.cpp
  LIBRARIES reprise_compiler)
target_include_directories(compiler_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
