find_package(nlohmann_json REQUIRED)

reprise_layer(runtime
  SOURCES
    bindings.cpp branches.cpp commit.cpp compile_ahead.cpp
    constant_store.cpp cover.cpp executor.cpp executor_run.cpp kernel_store.cpp loader.cpp
    loop_accumulators.cpp model.cpp pacing.cpp plan_api.cpp plan_shelf.cpp prepared_plan.cpp profile.cpp progress.cpp
    reach.cpp record.cpp region.cpp run_status.cpp segment_graph.cpp session.cpp session_api.cpp session_warm_up.cpp
    shape_search.cpp shape_space.cpp signature.cpp size_block.cpp span_tracer.cpp state.cpp tensor_ref.cpp workspace.cpp
    tuning/agreement.cpp tuning/search.cpp tuning/store.cpp tuning/trial_kernels.cpp tuning/trial_loader.cpp
    tuning/tuner.cpp
  LAYERS plan onnx graph module
  LIBRARIES Threads::Threads nlohmann_json::nlohmann_json)
