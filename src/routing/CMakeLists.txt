reprise_layer(routing SOURCES hardware.cpp route.cpp rows.cpp LAYERS module)
