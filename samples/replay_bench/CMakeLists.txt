find_package(benchmark REQUIRED)

# Reprise's side of each case uses the public API alone; the hand-written side reaches the driver table.
add_executable(reprise-replay-bench exported_case.cpp graph_cases.cpp main.cpp transfer_cases.cpp)
reprise_internal(reprise-replay-bench)
reprise_embed(reprise-replay-bench bench_kernels kernels.hip)
target_link_libraries(reprise-replay-bench PRIVATE reprise_graph benchmark::benchmark)
