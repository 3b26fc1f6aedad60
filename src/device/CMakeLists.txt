reprise_layer(device SOURCES device.cpp device_state.cpp memory.cpp staging.cpp stream.cpp LAYERS driver)
