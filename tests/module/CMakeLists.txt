reprise_device_tests(module SOURCES disk_cache_test.cpp module_test.cpp)
