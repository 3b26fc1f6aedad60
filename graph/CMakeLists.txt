find_package(nlohmann_json REQUIRED)

reprise_layer(graph
  SOURCES
    argument_check.cpp capture.cpp changes.cpp dot.cpp driver_graph.cpp edges.cpp executable.cpp foreign_graph.cpp
    graph.cpp graph_cache.cpp hazards.cpp hidden_pointers.cpp kernel_node.cpp param_block.cpp plain_launcher.cpp
    retirement.cpp services.cpp trace.cpp trust.cpp
  LAYERS module
  LIBRARIES nlohmann_json::nlohmann_json)
reprise_embed(reprise_graph service_kernels service_kernels.hip)
