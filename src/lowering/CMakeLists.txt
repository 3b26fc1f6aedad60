reprise_layer(lowering
  SOURCES
    any_value.cpp assumptions.cpp call.cpp engine.cpp expr.cpp float8.cpp fold_budget.cpp host_values.cpp nibbles.cpp
    operator_table.cpp segment.cpp shape_arithmetic.cpp support_check.cpp
    control/live_names.cpp control/conditional.cpp control/driven_loop.cpp control/loop.cpp control/loop_steps.cpp
    control/loop_body.cpp control/segmenter.cpp
  LAYERS ir onnx)
