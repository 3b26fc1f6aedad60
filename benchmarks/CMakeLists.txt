add_executable(reprise-growth-bench growth/bench.cpp growth/decoding.cpp growth/generation.cpp growth/main.cpp
  growth/plans.cpp)
reprise_internal(reprise-growth-bench)
reprise_unity(reprise-growth-bench)
target_link_libraries(reprise-growth-bench PRIVATE reprise_runtime)
