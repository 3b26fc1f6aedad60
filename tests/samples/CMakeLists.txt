add_test(NAME hello_graph COMMAND hello_graph)
set_tests_properties(hello_graph PROPERTIES PASS_REGULAR_EXPRESSION "0\\.5 \\* 1023 = 511\\.5\n2 \\* 1023 = 2046\n")

add_test(NAME hello_model COMMAND hello_model ${PROJECT_SOURCE_DIR}/samples/digits/digits.onnx)
set_tests_properties(hello_model PROPERTIES PASS_REGULAR_EXPRESSION "run: 7\nreplay: 1\nreplay: 4\nreplay: 7\n")

# It checks the result of every case, and fails on a wrong one.
add_test(NAME replay-bench COMMAND reprise-replay-bench --smoke)
