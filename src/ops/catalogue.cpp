#include "ops/catalogue.hpp"

#include <algorithm>
#include <tuple>

#include "ops/operators.hpp"

namespace reprise::ops {
namespace {

constexpr std::string_view kBool = "bool";
constexpr std::string_view kBytes = "i8,u8";
constexpr std::string_view kFloat32 = "f32";
constexpr std::string_view kNarrowFloats = "f16,bf16,f32";
constexpr std::string_view kFloats = "f16,bf16,f32,f64";
constexpr std::string_view kIntegers = "i8,i16,i32,i64,u8,u16,u32,u64";
constexpr std::string_view kSigned = "f16,bf16,f32,f64,i8,i16,i32,i64";
constexpr std::string_view kWideNumbers = "f16,bf16,f32,f64,i32,i64,u32,u64";
constexpr std::string_view kOldNumbers = "f16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64";
constexpr std::string_view kNumbers = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64";
constexpr std::string_view kAll = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool";
constexpr std::string_view kAllAndPacked = "f16,bf16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool,i4,u4";

struct Row {
  std::string_view name;  ///< As in Operator.
  std::int64_t first_opset;
  std::string_view types;
  std::int64_t last_opset = kNewestOpset;  ///< Of the standard domain. The others have one version.
};

// tests/python/operators/test_operators.py runs each operator in each of these operator sets and types.
constexpr Row kRows[] = {
    {"Abs", 6, kNumbers},
    {"Acos", 7, kFloats},
    {"Acosh", 9, kFloats},
    {"Add", 7, kNumbers},
    {"AffineGrid", 20, kFloats},
    {"And", 7, kBool},
    {"ArgMax", 1, kNumbers},
    {"ArgMin", 1, kNumbers},
    {"Asin", 7, kFloats},
    {"Asinh", 9, kFloats},
    {"Atan", 7, kFloats},
    {"Atanh", 9, kFloats},
    {"Attention", 23, kFloats},
    {"AveragePool", 7, kFloats},
    {"BatchNormalization", 7, kFloats},
    {"Bernoulli", 15, kFloats},
    {"BitShift", 11, kIntegers},
    {"BitwiseAnd", 18, kIntegers},
    {"BitwiseNot", 18, kIntegers},
    {"BitwiseOr", 18, kIntegers},
    {"BitwiseXor", 18, kIntegers},
    {"BlackmanWindow", 17, kFloats},
    {"Cast", 6, kAllAndPacked},
    {"CastLike", 15, kAllAndPacked},
    {"CausalConvWithState", 27, kNarrowFloats},
    {"Ceil", 6, kFloats},
    {"Celu", 12, kFloats},
    {"CenterCropPad", 18, kAll},
    {"Clip", 6, kNumbers},
    {"Col2Im", 18, kNumbers},
    {"Compress", 9, kAll},
    {"Concat", 4, kAll},
    {"Constant", 1, kAllAndPacked},
    {"ConstantOfShape", 9, kAll},
    {"Conv", 1, kFloats},
    {"ConvInteger", 10, kBytes},
    {"ConvTranspose", 1, kFloats},
    {"Cos", 7, kFloats},
    {"Cosh", 9, kFloats},
    {"CumProd", 26, kWideNumbers},
    {"CumSum", 11, kWideNumbers},
    {"DFT", 17, kFloats},
    {"DeformConv", 19, kFloats},
    {"DepthToSpace", 1, kAll},
    {"DequantizeLinear", 10, "i8,i16,i32,u8,u16,i4,u4"},
    {"Det", 11, kFloats},
    {"Div", 7, kNumbers},
    {"Dropout", 7, kFloats},
    {"DynamicQuantizeLinear", 11, kFloat32},
    {"Einsum", 12, kNumbers},
    {"Elu", 6, kFloats},
    {"Equal", 7, kAll},
    {"Erf", 9, kFloats},
    {"Exp", 6, kFloats},
    {"Expand", 8, kAll},
    {"Expm1", 29, kFloats},
    {"EyeLike", 9, kAll},
    {"Flatten", 1, kAllAndPacked},
    {"Floor", 6, kFloats},
    {"GRU", 7, kFloats},
    {"Gather", 1, kAll},
    {"GatherElements", 11, kAll},
    {"GatherND", 11, kAll},
    {"GeGLU", 29, kFloats},
    {"Gelu", 20, kFloats},
    {"Gemm", 7, kWideNumbers},
    {"GlobalAveragePool", 1, kFloats},
    {"GlobalLpPool", 2, kFloats},
    {"GlobalMaxPool", 1, kFloats},
    {"Greater", 7, kNumbers},
    {"GreaterOrEqual", 12, kNumbers},
    {"GridSample", 16, kFloats},
    {"GroupNormalization", 18, kFloats},
    {"HammingWindow", 17, kFloats},
    {"HannWindow", 17, kFloats},
    {"HardSigmoid", 6, kFloats},
    {"HardSwish", 14, kFloats},
    {"Hardmax", 1, kFloats},
    {"Identity", 1, kAllAndPacked},
    {"If", 1, kAll},
    {"InstanceNormalization", 6, kFloats},
    {"IsInf", 10, kFloats},
    {"IsNaN", 9, kFloats},
    {"LRN", 1, kFloats},
    {"LSTM", 7, kFloats},
    {"LayerNormalization", 17, kFloats},
    {"LeakyRelu", 6, kFloats},
    {"Less", 7, kNumbers},
    {"LessOrEqual", 12, kNumbers},
    {"LinearAttention", 27, kNarrowFloats},
    {"Log", 6, kFloats},
    {"Log1p", 29, kFloats},
    {"LogSoftmax", 1, kFloats},
    {"Loop", 1, kAll},
    {"LpNormalization", 1, kFloats},
    {"LpPool", 2, kFloats},
    {"MatMul", 1, kWideNumbers},
    {"MatMulInteger", 10, kBytes},
    {"Max", 6, kNumbers},
    {"MaxPool", 1, "f16,bf16,f32,f64,i8,u8"},
    {"MaxUnpool", 9, kFloats},
    {"Mean", 6, kFloats},
    {"MeanVarianceNormalization", 9, kFloats},
    {"MelWeightMatrix", 17, kFloats},
    {"MemcpyFromHost", 1, kAll},
    {"MemcpyToHost", 1, kAll},
    {"Min", 6, kNumbers},
    {"Mish", 18, kFloats},
    {"Mod", 10, kNumbers},
    {"Mul", 7, kNumbers},
    {"Multinomial", 7, kFloats},
    {"Neg", 6, kSigned},
    {"NegativeLogLikelihoodLoss", 12, kFloats},
    {"NonMaxSuppression", 10, kFloat32},
    {"NonZero", 9, kAll},
    {"Not", 1, kBool},
    {"OneHot", 9, kAll},
    {"Or", 7, kBool},
    {"PRelu", 7, kWideNumbers},
    {"Pad", 2, kAll},
    {"Pow", 7, "f16,bf16,f32,f64,i32,i64"},
    {"QLinearConv", 10, kBytes},
    {"QLinearMatMul", 10, kBytes},
    {"QuantizeLinear", 10, "f16,bf16,f32,i32"},
    {"RMSNormalization", 23, kFloats},
    {"RNN", 7, kFloats},
    {"RandomNormal", 1, kFloats},
    {"RandomNormalLike", 1, kFloats},
    {"RandomUniform", 1, kFloats},
    {"RandomUniformLike", 1, kFloats},
    {"Range", 11, "f16,bf16,f32,f64,i16,i32,i64"},
    {"Reciprocal", 6, kFloats},
    {"ReduceL1", 1, kWideNumbers},
    {"ReduceL2", 1, kWideNumbers},
    {"ReduceLogSum", 1, kFloats},
    {"ReduceLogSumExp", 1, kFloats},
    {"ReduceMax", 1, "f16,bf16,f32,f64,i8,i32,i64,u8,u32,u64,bool"},
    {"ReduceMean", 1, kWideNumbers},
    {"ReduceMin", 1, "f16,bf16,f32,f64,i8,i32,i64,u8,u32,u64,bool"},
    {"ReduceProd", 1, kWideNumbers},
    {"ReduceSum", 1, kWideNumbers},
    {"ReduceSumSquare", 1, kWideNumbers},
    {"Relu", 6, kSigned},
    {"Reshape", 5, kAllAndPacked},
    {"Resize", 10, kNumbers},
    {"ReverseSequence", 10, kAll},
    {"RoiAlign", 10, kFloats},
    {"RotaryEmbedding", 23, kNarrowFloats},
    {"Round", 11, kFloats},
    {"STFT", 17, kFloats},
    {"Scan", 8, kAll},
    {"Scatter", 9, "f16,f32,f64,i8,i16,i32,i64,u8,u16,u32,u64,bool", 10},
    {"ScatterElements", 11, kAll},
    {"ScatterND", 11, kAll},
    {"Selu", 6, kFloats},
    {"Shape", 1, kAllAndPacked},
    {"Shrink", 9, kOldNumbers},
    {"Sigmoid", 6, kFloats},
    {"Sign", 9, kNumbers},
    {"SimplifiedLayerNormalization", 1, kFloats},
    {"Sin", 7, kFloats},
    {"Sinh", 9, kFloats},
    {"Size", 1, kAllAndPacked},
    {"Slice", 1, kAll},
    {"Softmax", 1, kFloats},
    {"SoftmaxCrossEntropyLoss", 12, kFloats},
    {"Softplus", 1, kFloats},
    {"Softsign", 1, kFloats},
    {"SpaceToDepth", 1, kAll},
    {"Split", 2, kAll},
    {"Sqrt", 6, kFloats},
    {"Squeeze", 1, kAllAndPacked},
    {"Sub", 7, kNumbers},
    {"Sum", 6, kFloats},
    {"SwiGLU", 28, kFloats},
    {"Swish", 24, kFloats},
    {"Tan", 7, kFloats},
    {"Tanh", 6, kFloats},
    {"TensorScatter", 24, kAll},
    {"ThresholdedRelu", 10, kFloats},
    {"Tile", 6, kAll},
    {"TopK", 1, kNumbers},
    {"Transpose", 1, kAllAndPacked},
    {"Trilu", 14, kAll},
    {"Unique", 11, kAll},
    {"Unsqueeze", 1, kAllAndPacked},
    {"Upsample", 7, kOldNumbers, 9},
    {"Where", 9, kAll},
    {"Xor", 7, kBool},
    {"com.amd.QMoE", 1, "f16"},
    {"com.microsoft.Attention", 1, kNarrowFloats},
    {"com.microsoft.BiasGelu", 1, kFloats},
    {"com.microsoft.CausalConvWithState", 1, kNarrowFloats},
    {"com.microsoft.DequantizeLinear", 1, "i8,i16,i32,u8,u16,i4,u4"},
    {"com.microsoft.EmbedLayerNormalization", 1, kNarrowFloats},
    {"com.microsoft.FastGelu", 1, kFloats},
    {"com.microsoft.FusedConv", 1, kFloats},
    {"com.microsoft.FusedGemm", 1, kFloats},
    {"com.microsoft.FusedMatMul", 1, kFloats},
    {"com.microsoft.GatherBlockQuantized", 1, kNarrowFloats},
    {"com.microsoft.Gelu", 1, kFloats},
    {"com.microsoft.GridSample", 1, kFloats},
    {"com.microsoft.GroupQueryAttention", 1, kNarrowFloats},
    {"com.microsoft.LinearAttention", 1, kNarrowFloats},
    {"com.microsoft.MatMulNBits", 1, kNarrowFloats},
    {"com.microsoft.MultiHeadAttention", 1, kNarrowFloats},
    {"com.microsoft.QMoE", 1, kNarrowFloats},
    {"com.microsoft.QuantizeLinear", 1, "f16,f32"},
    {"com.microsoft.QuickGelu", 1, kFloats},
    {"com.microsoft.RotaryEmbedding", 1, kNarrowFloats},
    {"com.microsoft.SkipLayerNormalization", 1, kNarrowFloats},
    {"com.microsoft.SkipSimplifiedLayerNormalization", 1, kNarrowFloats},
};

Support support_of(const Row& row) {
  const std::size_t dot = row.name.rfind('.');
  if (dot == std::string_view::npos) return {"ai.onnx", row.name, row.first_opset, row.last_opset, row.types};
  return {row.name.substr(0, dot), row.name.substr(dot + 1), row.first_opset, row.first_opset, row.types};
}

}  // namespace

std::vector<Support> catalogue() {
  const std::vector<std::string_view> names = operator_names();
  std::vector<Support> all;
  for (const Row& row : kRows) {
    if (std::ranges::binary_search(names, row.name)) all.push_back(support_of(row));
  }
  std::ranges::sort(all, {}, [](const Support& each) { return std::tie(each.domain, each.name); });
  return all;
}

}  // namespace reprise::ops
