find_package(dlpack REQUIRED)

reprise_layer(device
  SOURCES
    device.cpp device_state.cpp dlpack.cpp event.cpp host_copy.cpp memory.cpp native.cpp reclaim.cpp staging.cpp
    stream.cpp
  LAYERS driver
  LIBRARIES dlpack::dlpack Threads::Threads)
