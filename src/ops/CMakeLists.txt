reprise_layer(ops
  SOURCES
    catalogue.cpp lower.cpp operators.cpp
    common/activations.cpp common/attention.cpp common/convolution.cpp common/fourier.cpp common/indexing.cpp
    common/linear_attention.cpp common/matmul.cpp common/normalization.cpp common/packed.cpp common/provenance.cpp
    common/quantization.cpp common/sampling.cpp common/scan.cpp common/sort.cpp common/window.cpp
    contrib/activations.cpp contrib/diffusion.cpp contrib/experts.cpp contrib/fused.cpp
    contrib/group_query_attention.cpp contrib/multi_head_attention.cpp contrib/normalization.cpp contrib/ordered.cpp
    contrib/position_bias.cpp contrib/qlinear.cpp contrib/quantization.cpp contrib/quantized_layers.cpp
    contrib/rotary_embedding.cpp contrib/standardized.cpp
    onnx/activations.cpp onnx/atan2.cpp onnx/attention.cpp onnx/control.cpp onnx/convolution.cpp onnx/einsum.cpp
    onnx/elementwise.cpp onnx/generators.cpp onnx/indexing.cpp onnx/linear_attention.cpp onnx/losses.cpp onnx/matmul.cpp
    onnx/normalization.cpp onnx/ordering.cpp onnx/pooling.cpp onnx/quantization.cpp onnx/random.cpp onnx/recurrent.cpp
    onnx/reductions.cpp onnx/resize.cpp onnx/retired.cpp onnx/sampling.cpp onnx/scatter.cpp onnx/shapes.cpp
    onnx/signal.cpp onnx/slice.cpp onnx/stretch.cpp onnx/transposed_convolution.cpp
    common/sequence.cpp onnx/loop_node.cpp onnx/sequences.cpp
  LAYERS lowering)
