// Attention in every tiling that the tuner may choose, against the host's evaluator.
#include <array>
#include <limits>

#include "runtime/options.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

class AttentionOptions : public ::testing::Test {
 protected:
  void check_each(const std::vector<Value>& outputs, double tolerance) {
    const std::vector<compiler::Question> questions = questions_on("attention", p.with_outputs(outputs));
    const bool has_unit = runtime::target_of(test_device().info()).mma_family != compiler::MmaFamily::none;
    EXPECT_EQ(questions.empty(), !has_unit);
    for (const compiler::Answers& answers : every_option(questions)) {
      SCOPED_TRACE(::testing::PrintToString(answers));
      ProgramLoader loader{test_device(), false, answers};
      EXPECT_LE(expect_as_evaluated(p, outputs, tolerance, &loader), outputs.size());
    }
  }

  /// As exporters write it: the softmax is in float32.
  Value weigh(Value logits, Value values, bool zero_empty_rows = false) {
    Value weights = p.cast(p.softmax(logits, 2), p.type(values));
    if (zero_empty_rows)
      weights = p.map(Function::select, {p.map(Function::is_nan, {weights}), p.scalar(p.type(values), 0), weights});
    return p.contract(weights, p.transpose(values, {0, 2, 1}));
  }

  Value scores(ElementType type, std::int64_t heads, std::int64_t queries, std::int64_t keys, std::int64_t width) {
    return p.cast(p.contract(p.given(type, {heads, queries, width}, 0.25), p.given(type, {heads, keys, width}, 0.125)),
                  float32);
  }

  Programs p;
};

TEST_F(AttentionOptions, OddLengthsAndWidths) {
  std::vector<Value> outputs;
  for (const auto [m, n, d, e] : {std::array{37, 77, 32, 64}, {3, 201, 20, 12}}) {
    const Value logits = p.map(Function::add, {scores(float16, 2, m, n, d), p.given(float32, {m, n})});
    outputs.push_back(weigh(logits, p.given(float16, {2, n, e}, 0.25)));
  }
  check_each(outputs, 2e-3);
}

TEST_F(AttentionOptions, RowsThatAreMaskedOrFarFromZero) {
  constexpr std::int64_t kKeys = 300;
  Tensor mask{float32, {6, kKeys}};
  const auto row = [&](int i) { return mask.mutable_values<float>().subspan(i * kKeys, kKeys); };
  std::ranges::fill(row(0), -kInfinity);
  std::ranges::fill(row(1).first(290), -kInfinity);
  std::ranges::fill(row(2), std::numeric_limits<float>::lowest());
  std::ranges::fill(row(3), 30000.0F);
  for (std::int64_t key = 0; key < kKeys; ++key) row(4)[key] = static_cast<float>(key) / 4;
  std::ranges::fill(row(5).last(200), -kInfinity);
  const auto logits = [&] { return p.map(Function::add, {scores(float16, 1, 6, kKeys, 16), p.given(mask)}); };
  const Value values = p.given(float16, {1, kKeys, 16}, 0.25);
  check_each({weigh(logits(), values), weigh(logits(), values, true)}, 2e-3);
}

// So many blocks that waves share their keys, and pass over those that are hidden.
TEST_F(AttentionOptions, ACausalMaskOverSeveralTurns) {
  constexpr std::int64_t kTokens = 200;
  const Value visible = p.map(Function::less_equal, {p.iota(kTokens), p.reshape(p.iota(kTokens), {kTokens, 1})});
  const Value logits =
      p.map(Function::select, {visible, scores(bfloat16, 24, kTokens, kTokens, 16), p.scalar(float32, -kInfinity)});
  Tensor values = p.random(bfloat16, {24, kTokens, 16}, -4, 4, 0.25);
  // Hidden or not, it makes NaN of a weight of zero.
  values.mutable_values<BFloat16>()[(kTokens - 1) * 16] = BFloat16{std::numeric_limits<float>::quiet_NaN()};
  check_each({weigh(logits, p.given(values))}, 1e-2);
}

TEST_F(AttentionOptions, SymbolicLengths) {
  // The first needs one iteration in most tilings. The second has lengths at which whole splits have no key.
  std::vector<Value> outputs;
  for (const Size& tokens : {p.symbol(17, 32), p.symbol(2, 161)}) {
    const auto head = [&] { return p.given(float16, {2, tokens, 32}, 0.25); };
    const Value queries = head();
    const Value keys = head();
    const Value values = head();
    outputs.push_back(p.attention(queries, keys, values, p.given(float16, {tokens})));
  }
  check_each(outputs, 2e-3);
}

}  // namespace
}  // namespace reprise::testing
