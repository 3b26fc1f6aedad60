reprise_layer(ir
  SOURCES builder.cpp builder_views.cpp evaluator.cpp host_math.cpp host_moves.cpp names.cpp print.cpp verify.cpp
  LAYERS core)
