reprise_layer(ops
  SOURCES
    call.cpp expr.cpp lowering.cpp nibbles.cpp operators.cpp window.cpp
    activations.cpp attention.cpp control.cpp convolution.cpp einsum.cpp elementwise.cpp generators.cpp indexing.cpp
    losses.cpp matmul.cpp normalization.cpp ordering.cpp pooling.cpp quantization.cpp recurrent.cpp reductions.cpp
    resize.cpp sampling.cpp scatter.cpp shapes.cpp signal.cpp
  LAYERS ir onnx)
