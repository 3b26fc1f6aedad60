// What ONNX's node cases leave out: old versions, long axes, odd geometry and com.microsoft.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/shape.hpp"
#include "host.hpp"
#include "ir/host_math.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::host::cast;

/// Small whole numbers, so that sums are exact and ties are common.
Tensor noise(Shape shape, int spread = 4) {
  static std::mt19937 random{1};
  Tensor tensor = zeros(std::move(shape));
  for (float& value : tensor.mutable_values<float>())
    value = static_cast<float>(std::uniform_int_distribution{-spread, spread}(random));
  return tensor;
}

Tensor reshaped(const Tensor& x, const Shape& shape) { return run_node("Reshape", {x, ints(shape)}); }

TEST(OldVersions, KeepTheirMeanings) {
  const Tensor x = floats({1, 2, 2}, {1, 2, 3, 4});
  EXPECT_TRUE(matches(run_node("Softmax", {zeros({1, 2, 2})}, {}, 11), floats({1, 2, 2}, {0.25, 0.25, 0.25, 0.25})));
  EXPECT_TRUE(matches(run_node("Clip", {x}, {{"max", 2.5}}, 7), floats({1, 2, 2}, {1, 2, 2.5, 2.5})));
  EXPECT_TRUE(matches(run_node("Slice", {x}, {{"starts", Shape{-1}}, {"ends", Shape{9}}, {"axes", Shape{2}}}, 9),
                      floats({1, 2, 1}, {2, 4})));
  EXPECT_TRUE(matches(run_node("ReduceSum", {x}, {{"axes", Shape{1}}, {"keepdims", 0}}, 11), floats({1, 2}, {4, 6})));
  EXPECT_TRUE(matches(run_node("Pad", {ints({7})}, {{"pads", Shape{1, 0}}, {"value", 3.0}}, 10), ints({3, 7})));
  EXPECT_TRUE(matches(run_node("Resize", {floats({2}, {0, 4}), floats({1}, {2})}, {{"mode", "linear"}}, 10),
                      floats({4}, {0, 2, 4, 4})));
}

TEST(Shapes, ExtremeBoundsAndEmptyTensors) {
  const Tensor x = ints({0, 1, 2, 3, 4});
  const auto slice = [&](std::int64_t start, std::int64_t end, std::int64_t step) {
    return run_node("Slice", {x, ints({start}), ints({end}), ints({0}), ints({step})});
  };
  EXPECT_TRUE(matches(slice(INT64_MAX, INT64_MIN, -2), ints({4, 2, 0})));
  EXPECT_TRUE(matches(slice(-1, INT64_MIN, INT64_MIN), ints({4})));
  EXPECT_TRUE(matches(slice(3, 1, 1), ints({})));
  EXPECT_TRUE(matches(reshaped(zeros({0, 6}), {0, -1, 2}), zeros({0, 3, 2})));
  EXPECT_TRUE(matches(run_node("Concat", {zeros({0, 0}), zeros({2, 3})}, {{"axis", 1}}), zeros({2, 3})));
  EXPECT_TRUE(matches(run_node("MatMul", {zeros({2, 0}), zeros({0, 3})}), zeros({2, 3})));
  EXPECT_TRUE(
      matches(run_node("Pad", {ints({1, 2, 3}), ints({5, -1})}, {{"mode", "reflect"}}), ints({2, 1, 2, 1, 2, 1, 2})));
}

TEST(Arithmetic, LargeIntegersStayExact) {
  constexpr std::int64_t kBig = (1L << 60) + 1;
  EXPECT_TRUE(
      matches(run_node("Range", {ints({}, {kBig}), ints({}, {kBig + 3}), ints({}, {2})}), ints({kBig, kBig + 2})));
  EXPECT_TRUE(matches(run_node("ReduceSum", {ints({kBig, 2})}), ints({kBig + 2})));
  EXPECT_TRUE(matches(run_node("ArgMax", {ints({kBig - 1, kBig})}), ints({1})));
  EXPECT_TRUE(matches(run_node("BitShift", {ints({-8, -8, 8}), ints({1, 64, -1})}, {{"direction", "RIGHT"}}, 28),
                      ints({-4, -1, 0})));
}

TEST(Arithmetic, HalfTypesDoNotOverflowOnTheWay) {
  const Tensor large = cast(floats({4}, {60000, 60000, 60000, 60000}), float16);
  EXPECT_TRUE(matches(run_node("ReduceMean", {large}), cast(floats({1}, {60000}), float16)));
  const Tensor wide = run_node("Expand", {cast(floats({}, {2}), float16), ints({70'001})});
  EXPECT_TRUE(matches(run_node("ReduceMean", {wide}), cast(floats({1}, {2}), float16)));
  const Tensor spread = cast(floats({2}, {-60000, 60000}), float16);
  EXPECT_TRUE(matches(run_node("LayerNormalization", {spread, cast(floats({2}, {1, 1}), float16)}),
                      cast(floats({2}, {-1, 1}), float16)));
}

TEST(Arithmetic, TailsAreKept) {
  EXPECT_TRUE(matches(run_node("Softplus", {floats({2}, {-50, 200})}), floats({2}, {std::exp(-50.0f), 200})));
  EXPECT_TRUE(matches(run_node("ReduceLogSumExp", {floats({2}, {1000, 1000})}), floats({1}, {1000 + std::log(2.0f)})));
  EXPECT_TRUE(matches(run_node("ReduceLogSumExp", {floats({2}, {-INFINITY, -INFINITY})}), floats({1}, {-INFINITY})));
}

struct Geometry {
  std::int64_t groups, inputs, outputs, kernel, stride, dilation, before, after;
};

/// A one-dimensional convolution, or its transpose, by the definition.
Tensor convolved(const Tensor& x, const Tensor& weights, const Geometry& g, bool transposed) {
  const std::int64_t from = x.shape()[2];
  const std::int64_t trimmed = (g.kernel - 1) * g.dilation + 1 - g.before - g.after;
  const std::int64_t to = transposed ? (from - 1) * g.stride + trimmed : (from - trimmed) / g.stride + 1;
  Tensor y = zeros({1, g.groups * g.outputs, to});
  for (std::int64_t m = 0; m < g.groups * g.outputs; ++m) {
    for (std::int64_t i = 0; i < g.inputs * g.kernel; ++i) {
      const std::int64_t channel = m / g.outputs * g.inputs + i / g.kernel;
      const std::int64_t tap = i % g.kernel;
      const std::int64_t row = transposed ? channel * g.outputs + m % g.outputs : m * g.inputs + i / g.kernel;
      for (std::int64_t coarse = 0; coarse < (transposed ? from : to); ++coarse) {
        const std::int64_t fine = coarse * g.stride + tap * g.dilation - g.before;
        if (fine < 0 || fine >= (transposed ? to : from)) continue;
        y.mutable_values<float>()[m * to + (transposed ? fine : coarse)] +=
            weights.values<float>()[row * g.kernel + tap] *
            x.values<float>()[channel * from + (transposed ? coarse : fine)];
      }
    }
  }
  return y;
}

TEST(Convolution, MatchesItsDefinitionInEveryGeometry) {
  std::mt19937 random{1};
  const auto up_to = [&](std::int64_t most) { return static_cast<std::int64_t>(1 + random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    const Geometry g{up_to(3), up_to(3), up_to(3), up_to(4), up_to(4), up_to(3), up_to(4) - 1, up_to(4) - 1};
    const std::vector<OnnxAttribute> attributes{{"group", g.groups},
                                                {"strides", Shape{g.stride}},
                                                {"dilations", Shape{g.dilation}},
                                                {"pads", Shape{g.before, g.after}}};
    const Tensor x = noise({1, g.groups * g.inputs, 9 + up_to(4)});
    const Tensor forward = noise({g.groups * g.outputs, g.inputs, g.kernel});
    const Tensor backward = noise({g.groups * g.inputs, g.outputs, g.kernel});
    ASSERT_TRUE(matches(run_node("Conv", {x, forward}, attributes), convolved(x, forward, g, false))) << trial;
    ASSERT_TRUE(matches(run_node("ConvTranspose", {x, backward}, attributes), convolved(x, backward, g, true)))
        << trial;
  }
}

TEST(Convolution, IsOneContractionOrIfDepthwiseOneReduction) {
  const auto count = [](std::int64_t groups, ir::Op op) {
    const std::vector<Tensor> inputs{zeros({2, 8, 9, 9}), zeros({8, 8 / groups, 3, 3})};
    const onnx::Model model = one_node("Conv", inputs, {{"group", groups}});
    return std::ranges::count(lower_for(model, inputs).program.nodes, op, &ir::Node::op);
  };
  EXPECT_EQ(count(1, ir::Op::contract), 1);
  EXPECT_EQ(count(2, ir::Op::contract), 1);
  EXPECT_EQ(count(8, ir::Op::contract), 0);
  EXPECT_EQ(count(8, ir::Op::reduce), 1);
}

TEST(LongAxes, CumSumInBlocks) {
  for (const std::int64_t length : {1, 128, 129, 4096, 4097, 5000}) {
    const Tensor x = noise({2, length});
    Tensor expected = zeros(x.shape());
    for (std::int64_t row = 0; row < 2; ++row) {
      const std::span<const float> values = x.values<float>().subspan(row * length, length);
      std::partial_sum(values.begin(), values.end(), &expected.mutable_values<float>()[row * length]);
    }
    EXPECT_TRUE(matches(run_node("CumSum", {x, ints({}, {1})}), expected)) << length;
  }
}

TEST(LongAxes, TopKIsAStableSort) {
  for (const auto& [length, k] : {std::pair{50, 50}, std::pair{2049, 1}, std::pair{2049, 40}}) {
    const std::vector<Tensor> inputs{noise({length}, 100), ints({k})};
    const std::span<const float> keys = inputs[0].values<float>();
    for (const int largest : {0, 1}) {
      Shape order(length);
      std::iota(order.begin(), order.end(), 0);
      std::ranges::stable_sort(order, {}, [&](std::int64_t i) { return largest == 1 ? -keys[i] : keys[i]; });
      EXPECT_TRUE(
          matches(run_on_host(one_node("TopK", inputs, {{"largest", largest}}, 18, 2), inputs)[1], ints({k}, order)));
    }
  }
}

TEST(Scatter, ConstantAndRunTimeIndicesAgree) {
  const Tensor data = floats({2, 3}, {1, 2, 3, 4, 5, 6});
  const Tensor indices = ints({1, 3}, {2, 0, -1});
  const Tensor updates = floats({1, 3}, {10, 20, 30});
  for (const auto& [reduction, last] : {std::pair{"none", 30.0f}, std::pair{"add", 43.0f}, std::pair{"mul", 900.0f}}) {
    const std::vector<OnnxAttribute> attributes{{"axis", 1}, {"reduction", reduction}};
    const Tensor expected = floats({2, 3}, {last == 43 ? 21.0f : 20.0f, 2, last, 4, 5, 6});
    OnnxGraph graph;
    graph.input("x", float32, {}).input("u", float32, {}).initializer("i", indices);
    graph.node("ScatterElements", {"x", "i", "u"}, {"y"}, attributes).output("y");
    EXPECT_TRUE(matches(run_on_host(graph, {data, updates})[0], expected)) << reduction;
    EXPECT_TRUE(matches(run_node("ScatterElements", {data, indices, updates}, attributes), expected)) << reduction;
  }
}

TEST(Resize, ChoosesNeighboursInFloat) {
  // In double, 10 * 0.7f is below 7.
  EXPECT_EQ(run_node("Resize", {zeros({10}), zeros({0}), floats({1}, {0.7f})}).shape(), Shape{7});
}

TEST(Resize, ManyChannelsGiveWhatEachGivesAlone) {
  const Tensor x = noise({1, 8, 3, 4});
  const Tensor scales = floats({4}, {1, 1, 2, 1.5});
  for (const char* mode : {"nearest", "linear", "cubic"}) {
    const Tensor alone = run_node("Resize", {reshaped(x, {8, 1, 3, 4}), zeros({0}), scales}, {{"mode", mode}});
    EXPECT_TRUE(matches(run_node("Resize", {x, zeros({0}), scales}, {{"mode", mode}}), reshaped(alone, {1, 8, 6, 6})));
  }
}

TEST(Recurrent, AShortSequenceEndsWhereItsLengthSays) {
  const Tensor one = floats({2, 1, 1}, {1, 1});
  const std::vector<Tensor> inputs{floats({3, 1, 1}, {1, 2, 4}), one, one, zeros({2, 2}), cast(ints({2}), int32)};
  onnx::Model model = one_node("RNN", inputs, {{"direction", "bidirectional"}}, 18, 2);
  model.graph.nodes[0].attributes["activations"] = std::vector<std::string>{"Relu", "Relu"};
  const std::vector<Tensor> results = run_on_host(model, inputs);
  EXPECT_TRUE(matches(results[0], floats({3, 2, 1, 1}, {1, 3, 3, 2, 0, 0})));
  EXPECT_TRUE(matches(results[1], floats({2, 1, 1}, {3, 3})));
}

TEST(Attention, AQueryThatSeesNoKeyGivesZeros) {
  const Tensor x = floats({1, 1, 2, 1}, {3, 5});
  const Tensor mask = tensor_of<bool>({2, 2}, {false, false, false, true});
  EXPECT_TRUE(matches(run_node("Attention", {x, x, x, mask}, {}, 23), floats({1, 1, 2, 1}, {0, 5})));
}

TEST(Attention, AWindowBoundsWhatAQuerySees) {
  const Tensor flat = zeros({1, 1, 3, 1});
  const Tensor y = run_node("Attention", {flat, flat, floats({1, 1, 3, 1}, {2, 4, 8})},
                            {{"left_window_size", 1}, {"is_causal", 1}}, 25);
  EXPECT_TRUE(matches(y, floats({1, 1, 3, 1}, {2, 3, 6})));
}

TEST(Microsoft, ActivationsAndNormsAreTheStandardOnes) {
  const Tensor x = noise({2, 3, 4});
  const Tensor skip = noise({2, 3, 4});
  const Tensor scale = noise({4});
  const Tensor bias = noise({4});
  const Tensor sum = run_node("Add", {x, bias});
  EXPECT_TRUE(matches(run_node("com.microsoft:BiasGelu", {x, bias}), run_node("Gelu", {sum}, {}, 20)));
  EXPECT_TRUE(
      matches(run_node("com.microsoft:FastGelu", {x, bias}), run_node("Gelu", {sum}, {{"approximate", "tanh"}}, 20)));
  EXPECT_TRUE(matches(run_node("com.microsoft:QuickGelu", {x}), run_node("Swish", {x}, {{"alpha", 1.702}}, 24)));
  const std::vector<OnnxAttribute> epsilon{{"epsilon", 0.1}};
  const Tensor all = run_node("Add", {sum, skip});
  EXPECT_TRUE(matches(run_node("com.microsoft:SkipLayerNormalization", {x, skip, scale, scale, bias}, epsilon),
                      run_node("LayerNormalization", {all, scale, scale}, epsilon)));
  EXPECT_TRUE(matches(run_node("com.microsoft:SkipSimplifiedLayerNormalization", {x, skip, scale, bias}, epsilon),
                      run_node("RMSNormalization", {all, scale}, epsilon, 23)));

  const Tensor ids = cast(ints({1, 2}, {2, 0}), int32);
  const Tensor words = noise({3, 4});
  const Tensor places = noise({2, 4});
  const Tensor embedded = run_node("Sum", {run_node("Gather", {words, ids}), places, run_node("Gather", {words, ids})});
  EXPECT_TRUE(
      matches(run_node("com.microsoft:EmbedLayerNormalization", {ids, ids, words, places, words, scale, bias}, epsilon),
              run_node("LayerNormalization", {embedded, scale, bias}, epsilon)));
}

TEST(Microsoft, FusedProductsAreTheStandardOnes) {
  const Tensor a = noise({3, 2});
  const Tensor b = noise({3, 4});
  const Tensor product = run_node("Gemm", {a, b}, {{"transA", 1}, {"alpha", 0.5}});
  EXPECT_TRUE(matches(run_node("com.microsoft:FusedMatMul", {a, b}, {{"transA", 1}, {"alpha", 0.5}}), product));
  EXPECT_TRUE(
      matches(run_node("com.microsoft:FusedGemm", {a, b}, {{"transA", 1}, {"alpha", 0.5}, {"activation", "Relu"}}),
              run_node("Relu", {product})));
  const std::vector<Tensor> conv{noise({1, 2, 5}), noise({3, 2, 2})};
  EXPECT_TRUE(matches(run_node("com.microsoft:FusedConv", conv,
                               {{"activation", "Clip"}, {"activation_params", std::vector{0.0f, 6.0f}}}),
                      run_node("Clip", {run_node("Conv", conv)}, {{"min", 0.0}, {"max", 6.0}}, 7)));
}

TEST(Microsoft, AttentionIsTheStandardOne) {
  const Tensor x = noise({2, 3, 4}, 1);
  const std::vector<Tensor> projection{x, noise({4, 12}, 1), noise({12}, 1)};
  const Tensor projected = run_node("Add", {run_node("MatMul", {x, projection[1]}), projection[2]});
  const std::vector<Tensor> parts = run_on_host(one_node("Split", {projected}, {{"axis", 2}}, 13, 3), {projected});
  const Tensor mask = cast(ints({2, 3}, {1, 1, 0, 1, 0, 0}), int32);
  const Tensor visible = run_node("Expand", {reshaped(cast(mask, boolean), {2, 1, 1, 3}), ints({3, 3})});
  const Tensor expected =
      run_node("Attention", {parts[0], parts[1], parts[2], visible}, {{"q_num_heads", 2}, {"kv_num_heads", 2}}, 23);
  for (const Tensor& given : {mask, cast(ints({2, 1}), int32)}) {
    EXPECT_TRUE(matches(
        run_node("com.microsoft:Attention", {x, projection[1], projection[2], given}, {{"num_heads", 2}}), expected));
    EXPECT_TRUE(matches(run_node("com.microsoft:MultiHeadAttention", {parts[0], parts[1], parts[2], zeros({12}), given},
                                 {{"num_heads", 2}}),
                        expected));
  }
}

TEST(Microsoft, RotaryEmbeddingCountsOnFromOnePosition) {
  const Tensor x = noise({1, 2, 8});
  const Tensor cosines = noise({5, 2});
  const Tensor sines = noise({5, 2});
  EXPECT_TRUE(matches(run_node("com.microsoft:RotaryEmbedding", {x, ints({3}), cosines, sines}),
                      run_node("RotaryEmbedding", {x, cosines, sines, ints({1, 2}, {3, 4})}, {{"num_heads", 2}}, 23)));
}

TEST(Microsoft, MatMulNBitsReadsLowBitsFirst) {
  const Tensor codes = cast(ints({1, 1, 8}, {0x9f, 0x80, 0, 0, 0, 0, 0, 0}), uint8);
  const Tensor y = run_node("com.microsoft:MatMulNBits", {floats({1, 3}, {1, 10, 100}), codes, floats({1}, {0.5})},
                            {{"K", 3}, {"N", 1}, {"block_size", 16}});
  EXPECT_TRUE(matches(y, floats({1, 1}, {(7 + 10 - 800) * 0.5})));
}

}  // namespace
}  // namespace reprise::testing
