find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp REQUIRED)

reprise_layer(onnx
  SOURCES element_type.cpp model.cpp order.cpp reader.cpp tensor_reader.cpp
  LAYERS core)
target_include_directories(reprise_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
