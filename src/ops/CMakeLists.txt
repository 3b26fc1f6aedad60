reprise_layer(ops
  SOURCES
    call.cpp catalogue.cpp expr.cpp lowering.cpp nibbles.cpp operators.cpp survey.cpp window.cpp
    activations.cpp atan2.cpp attention.cpp control.cpp convolution.cpp einsum.cpp elementwise.cpp generators.cpp indexing.cpp
    losses.cpp matmul.cpp normalization.cpp ordering.cpp pooling.cpp quantization.cpp recurrent.cpp reductions.cpp
    resize.cpp sampling.cpp scatter.cpp shapes.cpp signal.cpp slice.cpp
    fourier.cpp linear_attention.cpp
    scan.cpp sort.cpp transposed_convolution.cpp
    fold_budget.cpp host_values.cpp live_names.cpp loop.cpp loop_body.cpp random.cpp segment.cpp segmenter.cpp
    experts.cpp group_query_attention.cpp heads.cpp multi_head_attention.cpp packed.cpp
  LAYERS ir onnx)
