reprise_tests(ir SOURCES builder_test.cpp evaluator_test.cpp host_weights_test.cpp size_test.cpp LIBRARIES reprise_ir)
target_include_directories(ir_tests PRIVATE ..)
