reprise_tests(onnx SOURCES reader_test.cpp LIBRARIES reprise_onnx)
target_include_directories(onnx_tests PRIVATE ..)
