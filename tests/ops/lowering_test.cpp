// Shape folding, functions, control flow, limits and errors.
#include <algorithm>
#include <random>

#include "host.hpp"
#include "onnx/reader.hpp"
#include "ops/catalogue.hpp"
#include "ops/operators.hpp"
#include "support/errors.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using enum ErrorCode;

onnx::Model model_of(const OnnxGraph& graph) { return onnx::read_model_bytes(graph.model()); }

TEST(Folding, ShapeArithmeticLeavesOnlyAView) {
  OnnxGraph graph;
  graph.input("x", float32, {"n", 6}).initializer("first", ints({0})).initializer("rest", ints({-1, 2}));
  graph.node("Shape", {"x"}, {"shape"}).node("Gather", {"shape", "first"}, {"n"});
  graph.node("Concat", {"n", "rest"}, {"to"}, {{"axis", 0}}).node("Reshape", {"x", "to"}, {"y"}).output("y");
  const onnx::Model model = model_of(graph);
  const Lowered lowered = lower_first(model, {{float32, {5, 6}}});
  const ir::Node& result = lowered.program[lowered.program.outputs[0]];
  EXPECT_EQ(result.shape, (ir::Sizes{5, 3, 2}));
  EXPECT_EQ(result.operands, lowered.program.inputs);
  EXPECT_TRUE(lowered.read_inputs.empty());
  EXPECT_EQ(lowered.node_names.at(result.origins.at(0)), "y (Reshape)");
}

TEST(Folding, ListsExactlyTheInputsThatItRead) {
  const std::vector<Tensor> inputs{zeros({6}), ints({2, 3})};
  const onnx::Model model = one_node("Reshape", inputs);
  EXPECT_EQ(lower_for(model, inputs).read_inputs, std::vector<std::size_t>{1});
  EXPECT_FALSE(lower_for(model, inputs).is_cut);
  EXPECT_TRUE(lower_first(model, {{float32, {6}}, {int64, {2}}}).is_cut);
  const std::vector<Tensor> indexed{zeros({6}), ints({2})};
  EXPECT_TRUE(lower_for(one_node("Gather", indexed), indexed).read_inputs.empty());
}

TEST(Folding, DoesNotRunTensorWorkOnTheHost) {
  OnnxGraph graph;
  graph.input("x", int64, {"n"})
      .node("ReduceSum", {"x"}, {"size"})
      .node("ConstantOfShape", {"size"}, {"y"})
      .output("y");
  EXPECT_TRUE(matches(run_on_host(graph, {ints({1, 2})})[0], zeros({3})));
  const Lowered lowered = lower_for(model_of(graph), {ints({1, 2})});
  EXPECT_TRUE(lowered.is_cut);
  EXPECT_TRUE(lowered.read_inputs.empty());
}

TEST(Folding, WeightsAreNotCopied) {
  OnnxGraph graph;
  graph.input("x", float32, {1, 32}).initializer("w", zeros({32, 32})).node("MatMul", {"x", "w"}, {"y"}).output("y");
  const onnx::Model model = model_of(graph);
  const ir::Program program = lower_first(model, {{float32, {1, 32}}}).program;
  const auto weight = std::ranges::find(program.nodes, ir::Op::constant, &ir::Node::op);
  ASSERT_NE(weight, program.nodes.end());
  EXPECT_EQ(weight->data->bytes().data(), model.graph.initializers.at("w").bytes().data());
}

TEST(Folding, AMaskThatHidesNothingVanishes) {
  const auto result_with = [](bool last) {
    OnnxGraph graph;
    graph.input("x", float32, {2})
        .initializer("mask", tensor_of<bool>({2}, {true, last}))
        .initializer("zero", zeros({}));
    const onnx::Model model = model_of(graph.node("Where", {"mask", "x", "zero"}, {"y"}).output("y"));
    const ir::Program program = lower_first(model, {{float32, {2}}}).program;
    return program[program.outputs[0]].op;
  };
  EXPECT_EQ(result_with(true), ir::Op::input);
  EXPECT_EQ(result_with(false), ir::Op::map);
}

TEST(Functions, PassAttributesAndAbsentInputsThroughNestedCalls) {
  OnnxGraph inner;
  inner.node("LeakyRelu", {"a"}, {"leaked"}, {OnnxAttribute::reference("alpha", "slope")});
  inner.node("Clip", {"leaked", "floor"}, {"b"});
  const OnnxGraph outer = OnnxGraph{}.node("local:Inner", {"a"}, {"b"}, {OnnxAttribute::reference("slope", "leak")});
  OnnxGraph graph;
  graph.function("Inner", {"a", "floor"}, {"b"}, inner).function("Outer", {"a"}, {"b"}, outer).input("x", float32, {2});
  graph.node("local:Outer", {"x"}, {"given"}, {{"leak", 0.5}}).node("local:Outer", {"x"}, {"usual"});
  const std::vector<Tensor> results = run_on_host(graph.output("given").output("usual"), {floats({2}, {-100, 3})});
  EXPECT_TRUE(matches(results[0], floats({2}, {-50, 3})));
  EXPECT_TRUE(matches(results[1], floats({2}, {-1, 3})));
}

TEST(Functions, RecursionIsRefused) {
  OnnxGraph graph;
  graph.function("Again", {"a"}, {"b"}, OnnxGraph{}.node("local:Again", {"a"}, {"b"}));
  graph.input("x", float32, {}).node("local:Again", {"x"}, {"y"}).output("y");
  EXPECT_TRUE(throws(unsupported, "past the limit nesting=64", [&] { run_on_host(graph, {zeros({})}); }));
}

TEST(ControlFlow, ALoopRunsUntilItsCountOrItsCondition) {
  OnnxGraph body;
  body.input("i", int64, {}).input("go", boolean, {}).input("sum", float32, {});
  body.node("Less", {"i", "last"}, {"more"}).node("Add", {"sum", "x"}, {"next"});
  body.output("more").output("next").output("next", float32, {});
  OnnxGraph graph;
  graph.input("count", int64, {}).input("last", int64, {}).input("x", float32, {});
  graph.initializer("yes", tensor_of<bool>({}, {true}));
  graph.node("Loop", {"count", "yes", "x"}, {"y", "all"}, {{"body", body}}).output("all");
  const auto run = [&](std::int64_t count, std::int64_t last) {
    return run_on_host(graph, {ints({}, {count}), ints({}, {last}), floats({}, {1})})[0];
  };
  EXPECT_TRUE(matches(run(3, 9), floats({3}, {2, 3, 4})));
  EXPECT_TRUE(matches(run(1L << 60, 1), floats({2}, {2, 3})));
  EXPECT_TRUE(matches(run(0, 9), zeros({0})));
}

TEST(Refusals, NameEveryOperatorAndNodeAtOnce) {
  OnnxGraph graph;
  graph.input("x", float32, {})
      .node("MaxRoiPool", {"x"}, {"a"})
      .node("MaxRoiPool", {"a"}, {"b"})
      .node("Cast", {"b"}, {"c"}, {{"to", 23}});
  graph.node("If", {"x"}, {"y"}, {{"then_branch", OnnxGraph{}.node("com.example:Magic", {}, {"m"}).output("m")}})
      .output("y");
  for (const char* words :
       {"MaxRoiPool in a (MaxRoiPool), b (MaxRoiPool)", "com.example.Magic in m (Magic)", "float4e2m1 in c (Cast)"}) {
    EXPECT_TRUE(throws(unsupported, words, [&] { ops::require_supported(model_of(graph)); }));
  }
  EXPECT_TRUE(throws(unsupported, "operator set 99", [] { run_node("Abs", {zeros({})}, {}, 99); }));
}

TEST(Refusals, WorkPastALimitIsRefusedBeforeItIsBuilt) {
  const auto lower = [](const std::string& op, const std::vector<Tensor>& inputs) {
    lower_for(one_node(op, inputs), inputs);
  };
  EXPECT_TRUE(throws(unsupported, "in a transform", [&] { lower("DFT", {zeros({1, (1 << 24) + 1, 1})}); }));
  EXPECT_TRUE(throws(unsupported, "resized axis", [&] {
    lower("Resize", {zeros({4}), zeros({0}), floats({1}, {1e30f})});
  }));
}

TEST(Errors, NameTheNodeAndTheCause) {
  const auto refused = [](const std::string& op, const std::vector<Tensor>& inputs,
                          const std::vector<OnnxAttribute>& attributes, const std::string& words) {
    return throws(invalid_model, "node y0 (" + op + "): " + words, [&] { run_node(op, inputs, attributes); });
  };
  const Tensor x = zeros({2, 3});
  const Tensor image = zeros({1, 2, 4, 4});
  EXPECT_TRUE(refused("Add", {x}, {}, "input 1 is missing"));
  EXPECT_TRUE(refused("Relu", {x, x}, {}, "it has 2 inputs, but takes at most 1"));
  EXPECT_TRUE(refused("Add", {x, zeros({2})}, {}, "shapes [2, 3] and [2] do not broadcast"));
  EXPECT_TRUE(refused("MatMul", {x, x}, {}, "cannot multiply matrices of shapes [2, 3] and [2, 3]"));
  EXPECT_TRUE(refused("Softmax", {x}, {{"axis", 2}}, "axis 2 is out of range for rank 2"));
  EXPECT_TRUE(refused("Softmax", {x}, {{"axis", 0.5}}, "the attribute 'axis' must be an integer"));
  EXPECT_TRUE(refused("Concat", {x}, {}, "the attribute 'axis' is missing"));
  EXPECT_TRUE(refused("Reshape", {x, ints({4, -1})}, {}, "cannot reshape [2, 3]"));
  EXPECT_TRUE(refused("Pad", {x, ints({0, 0, 0, 0})}, {{"mode", "mirror"}}, "'mode' is 'mirror', but must be one of"));
  EXPECT_TRUE(refused("Conv", {image, zeros({1, 3, 1, 1})}, {}, "weights of shape [1, 3, 1, 1] do not fit"));
  EXPECT_TRUE(refused("Conv", {image, zeros({1, 2, 1, 1})}, {{"strides", Shape{0, 1}}}, "'strides' holds 0"));
  EXPECT_TRUE(refused("Einsum", {x}, {{"equation", "ij->k"}}, "the output of 'ij->k'"));
}

TEST(Errors, AnOutputOfAnotherTypeThanDeclared) {
  const OnnxGraph graph = OnnxGraph{}.input("x", float32, {}).node("Abs", {"x"}, {"y"}).output("y", int32);
  EXPECT_TRUE(throws(invalid_model, "'y' is declared as int32", [&] { run_on_host(graph, {zeros({})}); }));
}

TEST(Errors, AnIndexOutOfRangeIsNeverTakenForItsNeighbour) {
  const Tensor x = zeros({2, 2});
  EXPECT_TRUE(throws(invalid_argument, "index 2", [&] {
    run_node("GatherElements", {x, ints({1, 1}, {2})}, {{"axis", 1}});
  }));
  EXPECT_TRUE(throws(invalid_argument, "index 2", [&] { run_node("GatherND", {x, ints({0, 2})}); }));
  EXPECT_TRUE(throws(invalid_argument, "index -3", [&] { run_node("ScatterND", {x, ints({1, -3}), zeros({})}); }));
}

/// Whatever an operator is given, it makes a well-formed program or names the node.
TEST(Errors, NoOperatorFaultsOnArbitraryOperands) {
  std::mt19937 random{1};
  const auto any_of = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  const auto number = [&] { return any_of({0L, 1L, 1L, 1L, 2L, 2L, 3L, -1L, -5L, INT64_MAX, INT64_MIN}); };
  const auto numbers = [&](std::size_t count) {
    Shape list(count);
    std::ranges::generate(list, number);
    return list;
  };
  int lowered = 0;
  for (const std::string_view name : ops::operator_table().names()) {
    std::string op{name};
    if (const std::size_t dot = op.rfind('.'); dot != std::string::npos) op[dot] = ':';
    for (int trial = 0; trial < 150; ++trial) {
      const std::size_t rank = random() % 5;
      std::vector<Tensor> inputs;
      for (std::size_t count = any_of({1, 1, 2, 2, 2, 3, 3, 4, 5}); inputs.size() < count;) {
        Shape shape(any_of({rank, rank, rank, random() % 5}));
        std::ranges::generate(shape, [&] { return any_of({0, 1, 1, 2, 2, 2, 2, 2, 4}); });
        const Tensor listed = random() % 3 == 0 ? ints({}, numbers(1)) : ints(numbers(any_of({1UL, rank, 2 * rank})));
        const bool is_list = random() % 10 < (inputs.empty() ? 1 : 4);
        inputs.push_back(
            is_list ? listed
                    : Tensor{any_of({float32, float32, float32, float32, float32, float16, int64, boolean}), shape});
      }
      std::vector<OnnxAttribute> attributes{{"equation", any_of({"...", "ii", "ij,jk", "...a,...a->", "a...b->ba"})}};
      for (const char* key :
           {"blocksize", "size", "num_heads", "q_num_heads", "kv_num_heads", "num_groups", "to", "sampling_ratio"}) {
        attributes.emplace_back(key, random() % 2 == 0 ? 1 : number());
      }
      for (const char* key :
           {"axis", "group", "batch_dims", "ceil_mode", "k", "hidden_size", "rotary_embedding_dim", "block_size"}) {
        if (random() % 4 == 0) attributes.emplace_back(key, number());
      }
      for (const char* key :
           {"kernel_shape", "strides", "dilations", "pads", "axes", "perm", "output_shape", "split"}) {
        if (random() % (key[0] == 'k' ? 2 : 6) == 0)
          attributes.emplace_back(key, numbers(rank > 2 ? rank - 2 : random() % 3));
      }
      try {
        lower_for(one_node(op, inputs, attributes, any_of({6, 11, 18, 24}), any_of({1, 1, 1, 2})), inputs);
        ++lowered;
      } catch (const Error& error) {
        ASSERT_NE(error.code(), internal) << op << ": " << error.what();
        ASSERT_NE(std::string_view{error.what()}.find("y0 ("), std::string_view::npos) << op << ": " << error.what();
      }
    }
  }
  EXPECT_GT(lowered, 2000);
}

TEST(Catalogue, HasEveryOperator) {
  std::vector<std::string> listed;
  for (const ops::Support& each : ops::catalogue()) {
    listed.push_back(each.domain == "ai.onnx" ? std::string{each.name} : fmt::format("{}.{}", each.domain, each.name));
  }
  for (const std::string_view name : ops::operator_table().names())
    EXPECT_EQ(std::ranges::count(listed, name), 1) << name;
}

}  // namespace
}  // namespace reprise::testing
