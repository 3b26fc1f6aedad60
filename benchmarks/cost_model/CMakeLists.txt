add_executable(reprise-gemm-cost estimate.cpp)
reprise_internal(reprise-gemm-cost)
target_link_libraries(reprise-gemm-cost PRIVATE reprise_compiler)
