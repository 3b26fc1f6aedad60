reprise_device_tests(device SOURCES device_test.cpp event_test.cpp sharing_test.cpp stream_test.cpp)
