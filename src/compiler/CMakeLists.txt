reprise_layer(compiler
  SOURCES
    analysis.cpp choices.cpp compile.cpp index.cpp kernel_library.cpp memory.cpp size.cpp target.cpp tiling.cpp
    attention_tiling.cpp chain/links.cpp chain/tiling.cpp codegen/chain.cpp fusion/chains.cpp
    codegen/bundles.cpp codegen/elements.cpp codegen/routine.cpp codegen/rows.cpp codegen/sizes.cpp
    codegen/attention.cpp codegen/contraction.cpp codegen/tile_kernel.cpp codegen/writer.cpp
    codegen/lookups.cpp codegen/precision.cpp codegen/row_layout.cpp codegen/transposes.cpp
    codegen/fourier.cpp codegen/linear_attention.cpp codegen/recurrence.cpp
    codegen/packed_product.cpp codegen/regions.cpp codegen/scan.cpp codegen/sort.cpp
    fusion/anchors.cpp fusion/concats.cpp fusion/fusion.cpp fusion/inlining.cpp
    contraction_cost.cpp contraction_tiling.cpp work.cpp
    general/history.cpp general/kernel_memo.cpp general/outline.cpp general/pattern.cpp
    passes/contractions.cpp passes/join_attention.cpp passes/merge_siblings.cpp passes/rewriter.cpp
    passes/separate_outputs.cpp passes/settle_precision.cpp passes/sink_views.cpp
  LAYERS ir)
reprise_embed(reprise_compiler kernel_headers
  ../kernels/platform.hpp ../kernels/storage.hpp ../kernels/scalar.hpp ../kernels/activations.hpp ../kernels/angles.hpp
  ../kernels/quick.hpp
  ../kernels/reduce.hpp ../kernels/matrix.hpp ../kernels/contraction.hpp ../kernels/attention.hpp
  ../kernels/wave_group.hpp ../kernels/staged_contraction.hpp
  ../kernels/fourier.hpp ../kernels/linear_attention.hpp ../kernels/recurrence.hpp ../kernels/packed_product.hpp
  ../kernels/attention_tiles.hpp ../kernels/team_attention.hpp ../kernels/chain.hpp
  ../kernels/teams.hpp ../kernels/scan.hpp ../kernels/sort.hpp ../kernels/regions.hpp)
