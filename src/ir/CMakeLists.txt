reprise_layer(ir
  SOURCES builder.cpp builder_views.cpp evaluator.cpp extract.cpp host_floats.cpp host_math.cpp host_moves.cpp
    clocks.cpp host_weights.cpp names.cpp print.cpp spans.cpp verify.cpp
    routines/fourier.cpp routines/linear_attention.cpp routines/recurrence.cpp
    routines/regions.cpp routines/scan.cpp routines/sort.cpp
    routines/packed.cpp
  LAYERS core)
