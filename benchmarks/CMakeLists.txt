add_executable(reprise-growth-bench growth_bench.cpp)
target_link_libraries(reprise-growth-bench PRIVATE reprise::reprise)
