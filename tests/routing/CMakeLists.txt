reprise_tests(routing SOURCES route_test.cpp LIBRARIES reprise_routing)
