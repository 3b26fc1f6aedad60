reprise_device_tests(graph SOURCES cache_test.cpp edges_test.cpp executable_test.cpp graph_test.cpp POSED gfx942 sm_90)
