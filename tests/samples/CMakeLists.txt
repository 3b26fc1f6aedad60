add_test(NAME hello_graph COMMAND hello_graph)
set_tests_properties(hello_graph PROPERTIES PASS_REGULAR_EXPRESSION "0\\.5 \\* 1023 = 511\\.5\n2 \\* 1023 = 2046\n")

# It checks the result of every case, and fails on a wrong one.
add_test(NAME replay-bench COMMAND reprise-replay-bench --smoke)
