reprise_layer(runtime
  SOURCES bound_plan.cpp bound_schedule.cpp model.cpp plan.cpp schedule_loader.cpp session.cpp signature.cpp
  LAYERS compiler ops onnx graph module
  LIBRARIES Threads::Threads)
add_library(reprise::reprise ALIAS reprise_runtime)
