find_package(nlohmann_json REQUIRED)

reprise_layer(runtime
  SOURCES
    bindings.cpp executor.cpp executor_run.cpp constant_store.cpp loaded_segment.cpp model.cpp pacing.cpp plan.cpp
    record.cpp region.cpp loader.cpp session.cpp signature.cpp segment_graph.cpp state.cpp loop_accumulators.cpp workspace.cpp
    reach.cpp run_status.cpp span_tracer.cpp
    profile.cpp tuning/agreement.cpp tuning/search.cpp tuning/store.cpp tuning/trial_kernels.cpp
    tuning/trial_loader.cpp tuning/tuner.cpp
  LAYERS compiler ops onnx graph module
  LIBRARIES Threads::Threads nlohmann_json::nlohmann_json)
