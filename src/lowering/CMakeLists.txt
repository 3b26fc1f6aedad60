reprise_layer(lowering
  SOURCES
    assumptions.cpp call.cpp shape_arithmetic.cpp engine.cpp expr.cpp fold_budget.cpp host_values.cpp nibbles.cpp operator_table.cpp segment.cpp
    support_check.cpp
    control/live_names.cpp control/driven_loop.cpp control/loop.cpp control/loop_steps.cpp
    control/loop_body.cpp control/segmenter.cpp
  LAYERS ir onnx)
