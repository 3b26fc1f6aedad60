reprise_layer(graph
  SOURCES
    driver_graph.cpp edges.cpp executable.cpp graph.cpp graph_cache.cpp hazards.cpp kernel_node.cpp param_block.cpp
    services.cpp
  LAYERS module)
reprise_embed(reprise_graph service_kernels service_kernels.hip)
