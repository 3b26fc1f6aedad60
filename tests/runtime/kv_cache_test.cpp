// Caches that are updated in place. The reference is the same model with its cache passed in and out.
#include <fmt/format.h>

#include <cmath>
#include <random>

#include "core/shape.hpp"
#include "onnx/reader.hpp"
#include "runtime/models.hpp"
#include "runtime/prepared_plan.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ::testing::FloatNear;
using ::testing::NanSensitiveFloatEq;
using ::testing::Pointwise;
using Kind = plan::Update::Kind;

constexpr std::int64_t kCacheHeads = 2;
constexpr std::int64_t kHeadWidth = 8;
constexpr std::int64_t kTokenWidth = kCacheHeads * kHeadWidth;

Tensor noise(Shape shape) {
  static std::mt19937 generator;
  Tensor tensor{float32, std::move(shape)};
  for (float& each : tensor.mutable_values<float>()) each = std::uniform_real_distribution<float>{-1, 1}(generator);
  return tensor;
}

Tensor unused_rows(Shape shape) {
  Tensor tensor{float32, std::move(shape)};
  std::ranges::fill(tensor.mutable_values<float>(), NAN);
  return tensor;
}

Shape cache_shape(std::int64_t batch, std::int64_t rows) { return {batch, kCacheHeads, rows, kHeadWidth}; }

/// The tokens "x" are multiplied by {1, 2}[at], so that a step can fail.
OnnxGraph with_cache() {
  OnnxGraph graph;
  graph.input("x", float32, {"batch", "length", kTokenWidth}).input("at", int64, {1});
  for (const char* name : {"past_k", "past_v"}) graph.input(name, float32, {"batch", kCacheHeads, "past", kHeadWidth});
  graph.initializer("gains", list({1, 2})).node("Gather", {"gains", "at"}, {"gain"});
  return graph.node("Mul", {"x", "gain"}, {"k"}).node("Neg", {"k"}, {"v"});
}

Model finished(OnnxGraph graph) {
  return Model::from_bytes(counted_device(), graph.output("y").output("present_k").output("present_v").model(24));
}

Model standard_attention() {
  return finished(with_cache().node("Attention", {"x", "k", "v", "", "past_k", "past_v"},
                                    {"y", "present_k", "present_v"},
                                    {{"q_num_heads", kCacheHeads}, {"kv_num_heads", kCacheHeads}, {"is_causal", 1}}));
}

/// The sequences have "last" + 1 tokens, and the longest as many as "mask".
Model grouped_attention() {
  OnnxGraph graph = with_cache().input("last", int32, {"batch"}).input("mask", float32, {"total"});
  graph.node("Size", {"mask"}, {"size"}).node("Cast", {"size"}, {"total"}, {{"to", static_cast<int>(int32)}});
  graph.node("Concat", {"x", "v"}, {"q"}, {{"axis", 2}});
  return finished(graph.node("com.microsoft:GroupQueryAttention", {"q", "k", "v", "past_k", "past_v", "last", "total"},
                             {"y", "present_k", "present_v"},
                             {{"num_heads", 2 * kCacheHeads}, {"kv_num_heads", kCacheHeads}}));
}

Tensors tokens(std::int64_t batch, std::int64_t length, std::int64_t at = 0) {
  return {{"x", noise({batch, length, kTokenWidth})}, {"at", indices({at})}};
}

Tensors tokens_up_to(std::vector<std::int32_t> ends, std::int64_t length, std::int64_t at = 0) {
  Tensors inputs = tokens(std::ssize(ends), length, at);
  inputs["mask"] = Tensor{float32, {std::ranges::max(ends)}};
  for (std::int32_t& end : ends) --end;
  inputs["last"] = tensor_of({std::ssize(ends)}, ends);
  return inputs;
}

SessionOptions caching() { return {.state = {{"present_k", "past_k"}, {"present_v", "past_v"}}}; }

class Decoding {
 public:
  Decoding(const Model& model, const Tensor& cache)
      : session{model, caching()}, cache_{{"past_k", cache}, {"past_v", cache}}, reference_{model} {}

  /// Takes a step in the reference, and gives its result.
  std::vector<float> expected(Tensors inputs) {
    inputs.insert(cache_.begin(), cache_.end());
    const Tensors results = reference_.run(inputs);
    cache_ = {{"past_k", results.at("present_k")}, {"past_v", results.at("present_v")}};
    return values(results.at("y"));
  }

  /// Takes it in the session too. The first passes the cache.
  DriverCalls step(const Tensors& inputs) {
    Tensors given = inputs;
    if (std::exchange(is_first_, false)) given.insert(cache_.begin(), cache_.end());
    std::vector<float> actual;
    const DriverCalls calls = calls_of([&] { actual = values(session.run(given).at("y")); });
    EXPECT_THAT(actual, Pointwise(FloatNear(1e-5F), expected(inputs)));
    return calls;
  }

  const Tensors& cache() const { return cache_; }
  void go_back_to(Tensors cache) { cache_ = std::move(cache); }

  Session session;

 private:
  Tensors cache_;
  Session reference_;
  bool is_first_ = true;
};

TEST(KvCache, GrowsByConcatenationAndGoesBack) {
  Decoding decoding{standard_attention(), noise(cache_shape(2, 9))};
  decoding.step(tokens(2, 1));
  const Tensors at_ten = decoding.cache();
  for (int step = 0; step < 6; ++step) {
    const DriverCalls calls = decoding.step(tokens(2, 1));
    EXPECT_EQ(calls.copies + calls.allocations + calls.instantiations, 0);
    EXPECT_THAT([&] { decoding.session.run(tokens(2, 1, 5)); }, fails_with("out of range"));
  }
  // The cache moves on to the next bucket, and back.
  decoding.step(tokens(2, 3));
  decoding.step(tokens(2, 1));
  EXPECT_THAT([&] { decoding.session.rewind(21); }, fails_with("is 20 long, so it cannot go back to 21"));
  decoding.session.rewind(10);
  decoding.go_back_to(at_ten);
  decoding.step(tokens(2, 1));
  decoding.step(tokens(2, 1));
}

TEST(KvCache, GrowsFromNothingWithSequencesOfUnequalLength) {
  Decoding decoding{grouped_attention(), noise(cache_shape(2, 0))};
  decoding.step(tokens_up_to({5, 2}, 5));
  for (std::int32_t step = 1; step < 4; ++step) decoding.step(tokens_up_to({5 + step, 2 + step}, 1));
}

TEST(KvCache, OfFixedCapacityKeepsItsRowsThroughAFailure) {
  Decoding decoding{grouped_attention(), unused_rows(cache_shape(2, 40))};
  decoding.step(tokens_up_to({5, 2}, 5));
  decoding.step(tokens_up_to({6, 3}, 1));
  // This would overwrite rows that are in use.
  EXPECT_THAT([&] { decoding.session.run(tokens_up_to({5, 1}, 1, 5)); }, fails_with("out of range"));
  const DriverCalls calls = decoding.step(tokens_up_to({7, 4}, 1));
  EXPECT_EQ(calls.copies + calls.allocations + calls.instantiations, 0);
  // Shorter lengths are all that it takes to go back.
  decoding.step(tokens_up_to({6, 4}, 1));
  decoding.step(tokens_up_to({7, 5}, 1));
}

TEST(KvCache, InTheCallersMemoryGetsOnlyItsNewRows) {
  const Device& device = counted_device();
  const Stream stream{device};
  const Model model = grouped_attention();
  Session session{model};
  const auto on_device = [&](const Tensor& tensor) {
    const DeviceTensor copy{Memory::device(device, tensor.bytes().size()), tensor.type(), tensor.shape()};
    stream.upload(tensor.bytes(), copy.memory);
    return copy;
  };
  const Tensor unused = unused_rows(cache_shape(1, 13));
  for (int conversation = 0; conversation < 2; ++conversation) {
    Decoding reference{model, unused};
    const DeviceTensors cache{{"past_k", on_device(unused)}, {"past_v", on_device(unused)}};
    const auto run = [&](const Tensors& inputs) {
      DeviceTensors given = cache;
      for (const auto& [name, tensor] : inputs) given[name] = on_device(tensor);
      return session.run(stream, given,
                         {{"present_k", cache.at("past_k").memory}, {"present_v", cache.at("past_v").memory}});
    };
    for (const auto& [end, length] : {std::pair{5, 5}, {6, 1}, {7, 1}}) {
      const Tensors inputs = tokens_up_to({end}, length);
      const DeviceTensors results = run(inputs);
      EXPECT_THAT(values(runtime::download(stream, results.at("y"))),
                  Pointwise(FloatNear(1e-5F), reference.expected(inputs)));
      EXPECT_THAT([&] { run(tokens_up_to({end}, length, 5)); }, fails_with("out of range"));
      // The reference has zeros in the rows that are left alone here.
      std::vector<float> expected = values(reference.cache().at("past_v"));
      std::ranges::replace(expected, 0.0F, NAN);
      EXPECT_THAT(values(runtime::download(stream, results.at("present_v"))),
                  Pointwise(NanSensitiveFloatEq(), expected));
    }
  }
}

TEST(KvCache, OfAPreparedPlanIsCommittedInsideItsGraph) {
  const Model model = grouped_attention();
  const Tensor unused = unused_rows(cache_shape(1, 64));
  Decoding reference{model, unused};
  Plan plan = reference.session.prepare_range(
      {{"x", {{1, 3, kTokenWidth}, {1, 4, kTokenWidth}}}, {"mask", {{9}, {16}}}, {"last", {{1}, {1}}}},
      {{"past_k", noise(unused.shape())}, {"past_v", noise(unused.shape())}});
  reference.go_back_to({{"past_k", plan.input_tensor("past_k")}, {"past_v", plan.input_tensor("past_v")}});
  const Stream stream{counted_device()};
  const auto run = [&](const Tensors& inputs) {
    plan.resize({{"x", inputs.at("x").shape()}, {"mask", inputs.at("mask").shape()}});
    for (const auto& [name, tensor] : inputs) std::ranges::copy(tensor.bytes(), plan.input<std::byte>(name).begin());
    plan.replay(stream).wait();
    return values(plan.output_tensor("y"));
  };
  for (const auto& [end, length] : {std::pair{9, 4}, {12, 3}, {16, 4}}) {
    const Tensors inputs = tokens_up_to({end}, length);
    EXPECT_THAT(run(inputs), Pointwise(FloatNear(1e-5F), reference.expected(inputs)));
    EXPECT_THAT([&] { run(tokens_up_to({end}, length, 5)); }, fails_with("out of range"));
  }
  const runtime::Executor& executor = runtime::executor_of(plan);
  for (const plan::Update& update : executor.plan().first().updates.all) EXPECT_EQ(update.kind, Kind::overwrites);
  for (const compiler::Launch& launch : executor.plan().first().programs.back().schedule.launches)
    EXPECT_LT(launch.work.bytes, 2 * unused.bytes().size());
}

TEST(KvCache, OfAPreparedPlanMayBeTheCallersMemory) {
  const Model model = grouped_attention();
  const Tensor start = noise(cache_shape(1, 13));
  Decoding reference{model, start};
  const Stream stream{counted_device()};
  Bindings pasts;
  for (const char* name : {"past_k", "past_v"})
    stream.upload(start.bytes(), pasts[name] = Memory::device(counted_device(), start.bytes().size()));
  const auto prepare = [&](const char* key_output, const char* value_output) {
    return Session{model}.prepare({{"past_k", start.shape()}, {"past_v", start.shape()}}, tokens_up_to({13}, 1), pasts,
                                  {{key_output, pasts.at("past_k")}, {value_output, pasts.at("past_v")}});
  };
  EXPECT_THAT([&] { prepare("present_v", "present_k"); }, fails_with("only a KV cache of fixed capacity"));
  Plan plan = prepare("present_k", "present_v");
  for (const std::int32_t end : {4, 5, 6}) {
    Tensors inputs = tokens_up_to({end}, 1);
    inputs["mask"] = Tensor{float32, {13}};
    for (const auto& [name, tensor] : inputs) std::ranges::copy(tensor.bytes(), plan.input<std::byte>(name).begin());
    plan.replay(stream).wait();
    EXPECT_THAT(values(plan.output_tensor("y")), Pointwise(FloatNear(1e-5F), reference.expected(inputs)));
    plan.input<std::int64_t>("at")[0] = 5;
    EXPECT_THAT([&] { plan.replay(stream).wait(); }, fails_with("out of range"));
  }
  Graph graph{counted_device()};
  EXPECT_THAT([&] { plan.add_to(graph, {{"past_k", pasts.at("past_v")}}); }, fails_with("keep the memory"));
  EXPECT_THAT([&] { plan.device_output("present_k"); }, fails_with("memory that you gave"));
}

/// "past" [2, n, 2] gains "x" along its middle axis, and y is a copy of it. "same" is passed through.
OnnxGraph recorder_of_rows() {
  OnnxGraph graph;
  graph.input("x", float32, {2, "m", 2}).input("past", float32, {2, "n", 2}).input("same", float32, {2});
  graph.node("Concat", {"past", "x"}, {"present"}, {{"axis", 1}}).node("Identity", {"same"}, {"still"});
  return graph.node("Add", {"present", "same"}, {"y"}).output("y").output("present").output("still");
}

TEST(KvCache, GoesBackInAPlanWithCutsToo) {
  for (const bool has_cut : {false, true}) {
    OnnxGraph graph = recorder_of_rows();
    if (has_cut) graph.node("NonZero", {"x"}, {"places"}).output("places");
    SessionOptions options{.state = {{"present", "past"}}};
    if (!has_cut) options.state.push_back({"still", "same"});
    Session session{load(graph), options};
    EXPECT_THAT([&] { session.rewind(0); }, fails_with("no state"));
    const auto rows = [](const std::vector<float>& all) { return tensor_of({2, std::ssize(all) / 4, 2}, all); };
    session.run({{"x", rows({5, 6, 50, 60})}, {"past", rows({1, 2, 3, 4, 10, 20, 30, 40})}, {"same", list({0, 100})}});
    session.rewind(2);
    Tensors inputs{{"x", rows({7, 8, 70, 80})}};
    if (has_cut) inputs["same"] = list({0, 100});
    EXPECT_THAT(values(session.run(inputs).at("y")),
                ::testing::ElementsAre(1, 102, 3, 104, 7, 108, 10, 120, 30, 140, 70, 180));
  }
}

TEST(KvCache, CannotGoBackBesideStateThatIsReplaced) {
  OnnxGraph graph = recorder_of_rows().node("Neg", {"same"}, {"other"}).output("other");
  Session session{load(graph), {.state = {{"present", "past"}, {"other", "same"}}}};
  session.run({{"x", noise({2, 1, 2})}, {"past", noise({2, 2, 2})}});
  EXPECT_THAT([&] { session.rewind(1); }, fails_with("'same' was replaced as a whole"));
  EXPECT_EQ(session.run({{"x", noise({2, 1, 2})}}).at("y").shape(), (Shape{2, 4, 2}));
}

/// The conversations of tests/support/cases/decoder_cases.py.
class LanguageModels : public ::testing::TestWithParam<const char*> {};

TEST_P(LanguageModels, GiveOnnxRuntimesLogitsWithTheirCacheAsState) {
  const char* all = std::getenv("REPRISE_TEST_LANGUAGE");
  if (all == nullptr) GTEST_SKIP() << "REPRISE_TEST_LANGUAGE is not set";
  const std::filesystem::path folder = std::filesystem::path{all} / GetParam();
  const Model model = Model::load(test_device(), folder / "model.onnx");
  constexpr std::string_view kPast = "past_key_values";
  SessionOptions options;
  for (const TensorInfo& input : model.inputs()) {
    if (input.name.starts_with(kPast))
      options.state.push_back({"present" + input.name.substr(kPast.size()), input.name});
  }
  Session session{model, options};
  Tensors inputs;
  const auto take_step = [&](int step) {
    SCOPED_TRACE(step);
    std::erase_if(inputs, [&](const auto& input) { return input.first.starts_with(kPast); });
    for (const auto& file : std::filesystem::directory_iterator{folder / fmt::format("step_{:02}", step)})
      inputs[file.path().stem()] = onnx::read_tensor(file.path());
    const std::vector<float> expected = values(inputs.extract("logits").mapped());
    const std::vector<float> actual = values(session.run(inputs).at("logits"));
    const auto is_near = [](float a, float b) { return std::abs(a - b) <= 1e-3 + 1e-3 * std::abs(b); };
    EXPECT_TRUE(std::ranges::equal(actual, expected, is_near));
    return inputs.at("attention_mask").shape()[1];
  };
  std::vector<std::int64_t> lengths(35);
  for (int step = 0; step < std::ssize(lengths); ++step) lengths[step] = take_step(step);
  // The second turn again.
  session.rewind(lengths[30]);
  for (const int step : {31, 32}) take_step(step);
}

INSTANTIATE_TEST_SUITE_P(Real, LanguageModels, ::testing::Values("smollm2", "smollm2_int4", "whisper_decoder"));

}  // namespace
}  // namespace reprise::testing
