reprise_layer(ops
  SOURCES
    call.cpp expr.cpp lowering.cpp operators.cpp window.cpp
    activations.cpp control.cpp convolution.cpp einsum.cpp elementwise.cpp generators.cpp indexing.cpp matmul.cpp
    normalization.cpp pooling.cpp recurrent.cpp reductions.cpp shapes.cpp
  LAYERS ir onnx)
