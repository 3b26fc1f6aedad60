reprise_tests(ops SOURCES cases_test.cpp host.cpp lowering_test.cpp operators_test.cpp LIBRARIES reprise_ops)
target_include_directories(ops_tests PRIVATE ..)
target_compile_definitions(ops_tests PRIVATE REPRISE_OPERATOR_MANUAL="${PROJECT_SOURCE_DIR}/docs/operators.md")
