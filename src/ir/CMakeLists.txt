reprise_layer(ir
  SOURCES builder.cpp builder_sizes.cpp builder_views.cpp evaluator.cpp extract.cpp host_floats.cpp host_math.cpp host_moves.cpp
    clocks.cpp dim.cpp guards.cpp size.cpp size_bounds.cpp size_factors.cpp symbols.cpp
    host_weights.cpp names.cpp print.cpp spans.cpp verify.cpp
    library/fourier.cpp library/linear_attention.cpp library/recurrence.cpp
    library/regions.cpp library/scan.cpp library/sort.cpp
    library/packed.cpp
  LAYERS core)
