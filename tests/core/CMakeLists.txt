reprise_tests(core SOURCES core_test.cpp thread_pool_test.cpp LIBRARIES reprise_core)
