reprise_layer(compiler
  SOURCES
    analysis.cpp schedule/choices.cpp compile.cpp index.cpp codegen/kernel_library.cpp schedule/memory.cpp target/target.cpp target/mma.cpp
    schedule/attention_tiling.cpp schedule/chain_links.cpp schedule/chain_tiling.cpp codegen/chain.cpp fusion/chains.cpp
    codegen/horizontal_fusion.cpp codegen/overlap.cpp codegen/elements.cpp codegen/library_op.cpp codegen/rows.cpp codegen/words.cpp
    codegen/attention.cpp codegen/gemm.cpp codegen/tile_kernel.cpp codegen/writer.cpp codegen/tree.cpp codegen/printer.cpp
    codegen/lookups.cpp codegen/precision.cpp schedule/row_layout.cpp codegen/transposes.cpp
    codegen/fourier.cpp codegen/linear_attention.cpp codegen/recurrence.cpp
    codegen/mma_gemv.cpp fusion/gemvs.cpp schedule/gemv_tiling.cpp
    codegen/packed_gemv.cpp codegen/regions.cpp codegen/scan.cpp codegen/sort.cpp
    fusion/anchors.cpp fusion/concats.cpp fusion/fusion.cpp fusion/inlining.cpp fusion/side_results.cpp
    schedule/gemm_cost.cpp schedule/gemm_tiling.cpp schedule/work.cpp
    schedule/persistent_tiling.cpp codegen/persistent_gemm.cpp codegen/windows.cpp
    passes/contractions.cpp passes/join_attention.cpp passes/merge_siblings.cpp passes/pack_weights.cpp
    passes/nest_concats.cpp passes/rewriter.cpp passes/separate_outputs.cpp passes/settle_precision.cpp passes/sink_views.cpp
    passes/multiply_codes.cpp passes/spread_ranges.cpp
    passes/split_reductions.cpp
    passes/mask_analysis.cpp passes/simplify_masks.cpp
    passes/turn_operands.cpp passes/unfold_stems.cpp
    passes/narrow_floats.cpp passes/narrowing.cpp
  LAYERS ir)
reprise_embed(reprise_compiler kernel_headers
  ../kernels/core/platform.hpp ../kernels/core/shared_layout.hpp
  ../kernels/attention/layout.hpp
  ../kernels/core/storage.hpp ../kernels/core/scalar.hpp ../kernels/core/activations.hpp ../kernels/core/angles.hpp
  ../kernels/core/quick.hpp
  ../kernels/core/async.hpp ../kernels/core/cluster.hpp ../kernels/core/reduce.hpp ../kernels/mma/split.hpp
  ../kernels/mma/mma.hpp ../kernels/mma/tiles.hpp ../kernels/gemm/direct.hpp
  ../kernels/mma/wgmma.hpp ../kernels/gemm/staged.hpp ../kernels/gemm/cluster_sum.hpp ../kernels/gemm/persistent.hpp
  ../kernels/library/all_gather.hpp
  ../kernels/library/fourier.hpp ../kernels/library/linear_attention.hpp ../kernels/library/recurrence.hpp ../kernels/gemm/packed_gemv.hpp
  ../kernels/gemm/mma_gemv.hpp
  ../kernels/attention/fragments.hpp ../kernels/attention/band.hpp ../kernels/attention/softmax.hpp
  ../kernels/attention/exact_rows.hpp ../kernels/attention/plain.hpp ../kernels/attention/flash.hpp
  ../kernels/attention/warpgroup.hpp ../kernels/attention/warpgroup_float.hpp
  ../kernels/gemm/chain.hpp
  ../kernels/core/teams.hpp ../kernels/library/scan.hpp ../kernels/library/sort.hpp ../kernels/library/regions.hpp)
