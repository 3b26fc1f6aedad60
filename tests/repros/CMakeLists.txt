reprise_tests(repros SOURCES repros_test.cpp shrink_test.cpp LIBRARIES reprise_repros reprise_faults)
add_dependencies(repros_tests reprise_stand_in)
target_compile_definitions(repros_tests PRIVATE STAND_IN_6="$<TARGET_FILE_DIR:reprise_stand_in>")

reprise_device_tests(export SOURCES export_test.cpp folder_test.cpp POSED gfx942)

reprise_tests(plan_export SOURCES plan_export_test.cpp LIBRARIES reprise_runtime)
target_include_directories(plan_export_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_tests_properties(plan_export PROPERTIES ENVIRONMENT REPRISE_DEVICE=cpu:gfx942)

# For tests/python/samples/test_exports.py.
add_executable(export_example export_example.cpp)
reprise_internal(export_example)
target_link_libraries(export_example PRIVATE reprise_graph)
