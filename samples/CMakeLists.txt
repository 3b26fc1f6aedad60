add_executable(hello_graph hello_graph/main.cpp)
target_link_libraries(hello_graph PRIVATE reprise::reprise)

add_executable(hello_model hello_model/main.cpp)
target_link_libraries(hello_model PRIVATE reprise::reprise)

add_executable(poisson poisson/main.cpp)
reprise_embed(poisson poisson_kernels poisson/kernels.hip)
target_link_libraries(poisson PRIVATE reprise::reprise)

add_executable(hello_module hello_module/main.cpp)
target_link_libraries(hello_module PRIVATE reprise::reprise)

add_subdirectory(audio)
add_subdirectory(generate)
add_subdirectory(replay_bench)
add_subdirectory(repros)
