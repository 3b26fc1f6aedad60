# Links no driver, because building a plan needs no device.
reprise_tests(plan SOURCES builder_test.cpp LIBRARIES reprise_plan)
target_include_directories(plan_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
