reprise_tests(core SOURCES core_test.cpp LIBRARIES reprise_core)
