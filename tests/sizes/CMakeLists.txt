reprise_tests(sizes SOURCES large_test.cpp row_cases.cpp widths_test.cpp LIBRARIES reprise_runtime)
target_include_directories(sizes_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(sizes PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu)

# One posed device for each wave size.
foreach(chip gfx942 gfx1151)
  add_test(NAME sizes_${chip} COMMAND sizes_tests --gtest_filter=*Widths*)
  set_tests_properties(sizes_${chip} PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:${chip})
endforeach()

# The Python tests run models with open extents through this.
set(cli ${PROJECT_SOURCE_DIR}/src/cli)
add_executable(reprise-check-orders check_orders.cpp ${cli}/compare.cpp ${cli}/elements.cpp ${cli}/test_case.cpp)
reprise_internal(reprise-check-orders)
reprise_unity(reprise-check-orders)
target_link_libraries(reprise-check-orders PRIVATE reprise_runtime foreign_leaks)
