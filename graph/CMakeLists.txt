find_package(nlohmann_json REQUIRED)

reprise_layer(graph
  SOURCES
    argument_check.cpp capture.cpp changes.cpp conditions.cpp dot.cpp driver_graph.cpp edges.cpp executable.cpp
    foreign_graph.cpp graph.cpp graph_cache.cpp guarded_rounds.cpp hazards.cpp hidden_pointers.cpp kernel_node.cpp
    launch.cpp param_block.cpp plain_launcher.cpp retirement.cpp services.cpp trace.cpp transfers.cpp trust.cpp
    repro/export.cpp repro/snapshot.cpp repro/writer.cpp
  LAYERS module
  LIBRARIES nlohmann_json::nlohmann_json)
reprise_embed(reprise_graph service_kernels kernel_support.hip service_kernels.hip)
reprise_embed(reprise_graph array_kernels kernel_support.hip array_kernels.hip)
reprise_embed(reprise_graph test_kernel kernel_support.hip test_kernel.hip)
reprise_embed(reprise_graph repro_program
  repro/amd_hip.hip repro/case.hpp repro/reader.hpp repro/replayer.hpp repro/comparison.hpp repro/main.hip)
