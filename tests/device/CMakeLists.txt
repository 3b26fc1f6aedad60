reprise_device_tests(device SOURCES device_test.cpp stream_test.cpp)
