reprise_layer(compiler
  SOURCES
    analysis.cpp compile.cpp index.cpp kernel_library.cpp memory.cpp target.cpp tiling.cpp
    codegen/bundles.cpp codegen/elements.cpp codegen/routine.cpp codegen/rows.cpp codegen/tiles.cpp codegen/writer.cpp
    fusion/anchors.cpp fusion/concats.cpp fusion/fusion.cpp fusion/inlining.cpp
    passes/contractions.cpp passes/join_attention.cpp passes/merge_siblings.cpp passes/rewriter.cpp
    passes/separate_outputs.cpp passes/sink_views.cpp
  LAYERS ir)
reprise_embed(reprise_compiler kernel_headers
  ../kernels/platform.hpp ../kernels/storage.hpp ../kernels/scalar.hpp ../kernels/reduce.hpp ../kernels/matrix.hpp
  ../kernels/contraction.hpp ../kernels/attention.hpp)
