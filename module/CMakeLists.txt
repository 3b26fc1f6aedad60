reprise_layer(module SOURCES code_object.cpp compile.cpp disk_cache.cpp module.cpp LAYERS device)
