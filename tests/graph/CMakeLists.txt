reprise_device_tests(graph
  SOURCES argument_types_test.cpp cache_test.cpp changes_test.cpp conditionals_test.cpp edges_test.cpp
    executable_test.cpp faults_test.cpp graph_test.cpp hidden_pointers_test.cpp nodes_test.cpp stream_work_test.cpp
    transfers_test.cpp
  POSED gfx942 sm_90)

# A program of its own, since it replaces operator new.
reprise_device_tests(replay_cost STAND_IN SOURCES replay_cost_test.cpp ../support/cost.cpp)
target_link_options(replay_cost_tests PRIVATE ${REPRISE_COUNT_LOCKS})
