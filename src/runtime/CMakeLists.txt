reprise_layer(runtime
  SOURCES
    bindings.cpp bound_plan.cpp bound_plan_runs.cpp loaded_segment.cpp model.cpp plan.cpp record.cpp region.cpp
    schedule_loader.cpp session.cpp signature.cpp stage.cpp state.cpp tallies.cpp workspace.cpp
  LAYERS compiler ops onnx graph module
  LIBRARIES Threads::Threads)
add_library(reprise::reprise ALIAS reprise_runtime)
