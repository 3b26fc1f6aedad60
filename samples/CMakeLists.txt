add_executable(hello_graph hello_graph/main.cpp)
target_link_libraries(hello_graph PRIVATE reprise_graph)

add_subdirectory(replay_bench)
add_subdirectory(repros)
