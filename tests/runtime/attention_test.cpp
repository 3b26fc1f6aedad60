// Attention in every tiling that the tuner may choose, against the host's evaluator.
#include <array>
#include <limits>

#include "compiler/attention_band.hpp"
#include "compiler/target/mma.hpp"
#include "runtime/every_option.hpp"

namespace reprise::testing {
namespace {

using enum ElementType;
using ir::Function;
using ir::Value;

constexpr float kInfinity = std::numeric_limits<float>::infinity();

constexpr double kLowestHalf = -65504;

/// As exporters write it: the softmax is in float32.
Value weigh(Programs& p, Value logits, Value values, bool zero_empty_rows = false) {
  Value weights = p.cast(p.softmax(logits, 2), p.type(values));
  if (zero_empty_rows)
    weights = p.map(Function::select, {p.map(Function::is_nan, {weights}), p.scalar(p.type(values), 0), weights});
  return p.contract(weights, p.transpose(values, {0, 2, 1}));
}

Value scores(Programs& p, ElementType type, std::int64_t heads, const Size& queries, const Size& keys,
             std::int64_t width) {
  const Value left = p.given(type, {heads, queries, width}, 0.25);
  return p.cast(p.contract(left, p.given(type, {heads, keys, width}, 0.125)), float32);
}

/// Whether a key is at most `ahead` after its query, from positions.
Value sees_up_to(Programs& p, const Size& queries, const Size& keys, const Size& ahead) {
  const Value last = p.map(Function::add, {p.reshape(p.iota(queries), {queries, 1}), p.size(ahead)});
  return p.map(Function::less_equal, {p.iota(keys), last});
}

Value sees_between(Programs& p, const Size& queries, const Size& keys, const Size& low, const Size& high) {
  const Value is_after = p.map(Function::bit_not, {sees_up_to(p, queries, keys, low - 1)});
  return p.map(Function::bit_and, {is_after, sees_up_to(p, queries, keys, high)});
}

Value added_mask(Programs& p, Value visible, double fill) {
  return p.map(Function::select, {visible, p.scalar(float32, 0), p.scalar(float32, fill)});
}

/// A stored mask, as a function of the key's distance from its query.
Value stored_mask(Programs& p, std::int64_t length, const std::function<float(std::int64_t)>& at_distance) {
  Tensor mask{float32, {length, length}};
  for (std::int64_t i = 0; i < length * length; ++i)
    mask.mutable_values<float>()[i] = at_distance(i % length - i / length);
  return p.constant(mask);
}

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

  Programs p;
};

TEST_F(AttentionOptions, OddLengthsAndWidths) {
  std::vector<Value> outputs;
  for (const auto [m, n, d, e] : {std::array{37, 77, 32, 64}, {3, 201, 20, 12}}) {
    const Value logits = p.map(Function::add, {scores(p, float16, 2, m, n, d), p.given(float32, {m, n})});
    outputs.push_back(weigh(p, logits, p.given(float16, {2, n, e}, 0.25)));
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
  const auto logits = [&] { return p.map(Function::add, {scores(p, float16, 1, 6, kKeys, 16), p.given(mask)}); };
  const Value values = p.given(float16, {1, kKeys, 16}, 0.25);
  check_each({weigh(p, logits(), values), weigh(p, logits(), values, true)}, 2e-3);
}

// So many blocks that waves share their keys, and pass over those that are hidden.
TEST_F(AttentionOptions, AMaskThatIsAnInput) {
  constexpr std::int64_t kTokens = 200;
  const Value visible = p.given(evaluated(p.with_outputs({sees_up_to(p, kTokens, kTokens, 0)}), {})[0]);
  const Value logits =
      p.map(Function::select, {visible, scores(p, bfloat16, 24, kTokens, kTokens, 16), p.scalar(float32, -kInfinity)});
  Tensor values = p.random(bfloat16, {24, kTokens, 16}, -4, 4, 0.25);
  // Hidden or not, it makes NaN of a weight of zero.
  values.mutable_values<BFloat16>()[(kTokens - 1) * 16] = BFloat16{std::numeric_limits<float>::quiet_NaN()};
  check_each({weigh(p, logits, p.given(values))}, 1e-2);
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

/// With tilings for many blocks, whose waves share their keys.
class AttentionBands : public EveryOption {
 protected:
  AttentionBands() { shrink_device(); }

  std::string check_masked(ElementType type, std::int64_t width, const std::vector<std::int64_t>& lengths,
                           const std::function<Value(Programs&, Value scores)>& mask, const Size& past = 0) {
    const auto build = [&](Programs& p, const Size& length) {
      const Value logits = mask(p, scores(p, type, 2, length, length + past, width));
      return std::vector{weigh(p, logits, p.given(type, {2, length + past, width}, 0.25))};
    };
    return check(build, lengths, type == bfloat16 ? 1e-2 : type == float16 || target_.allows_tf32 ? 2e-3 : 2e-6);
  }

  static Value causal(Programs& p, Value scores) {
    const Sizes shape = p.shape(scores);
    return p.map(Function::add,
                 {scores, added_mask(p, sees_up_to(p, shape[1], shape[2], shape[2] - shape[1]), kLowestHalf)});
  }
};

TEST_F(AttentionBands, CausalAfterAPast) {
  const std::string names = check_masked(float16, 64, {203}, causal, 70);
  EXPECT_EQ(has(names, "wgmma"), target_.has_wgmma);
}

TEST_F(AttentionBands, CausalWithASymbolicLengthAndAWideHead) { check_masked(bfloat16, 80, {20, 160}, causal); }

TEST_F(AttentionBands, AWindowThatLeavesTheLastRowsEmpty) {
  check_masked(float16, 16, {290}, [](Programs& p, Value scores) {
    return p.map(Function::select, {sees_between(p, 290, 290, 30, 170), scores, p.scalar(float32, -kInfinity)});
  });
}

// Each of the first rows gives all keys the same logit, so it averages all values, also those outside the band.
TEST_F(AttentionBands, PaddingLeavesRowsWithOnlyAFiniteMask) {
  check_masked(float16, 16, {260}, [](Programs& p, Value scores) {
    Tensor is_token{boolean, {2, 1, 260}};
    std::ranges::fill(is_token.mutable_values<bool>(), true);
    std::ranges::fill(is_token.mutable_values<bool>().first(70), false);
    const Value visible = p.map(Function::bit_and, {sees_up_to(p, 260, 260, 0), p.given(is_token)});
    return p.map(Function::add, {scores, added_mask(p, visible, std::numeric_limits<float>::lowest())});
  });
}

TEST_F(AttentionBands, AStoredBiasThatIsAlsoAMask) {
  check_masked(float16, 32, {200}, [](Programs& p, Value scores) {
    const auto slope = [](std::int64_t distance) {
      return distance > 0 ? -kInfinity : static_cast<float>(distance) / 64;
    };
    return p.map(Function::add, {scores, stored_mask(p, 200, slope)});
  });
}

TEST_F(AttentionBands, Float32) {
  const std::string names = check_masked(float32, 24, {20, 150}, causal);
  EXPECT_EQ(has(names, "waves"), compiler::mma_for(target_, float32).uses_matrix_cores());
}

TEST_F(AttentionBands, Tf32) {
  target_.allows_tf32 = true;
  const std::string names = check_masked(float32, 64, {100}, causal, 9);
  EXPECT_EQ(has(names, "tf32"), compiler::mma_for(target_, float32).is_tf32);
}

/// What the compiler makes of a mask: the band's ends, and how many tensors the kernel reads beside its operands.
std::string band_of(Programs& p, const Size& length, const std::function<Value(Value scores)>& mask) {
  const Value logits = mask(scores(p, float16, 2, length, length, 16));
  const Value result = weigh(p, logits, p.given(float16, {2, length, 16}));
  const compiler::Schedule schedule = compiler::compile(p.with_outputs({result}), compiler::target_for("sm_90"));
  const auto band =
      compiler::AttentionBand::of(*std::ranges::find(schedule.program.nodes, ir::Op::attention, &ir::Node::op));
  return fmt::format("{}..{}{} reads {}", band.has_low ? to_string(band.low) : "",
                     band.has_high ? to_string(band.high) : "", band.is_soft ? " soft" : "",
                     schedule.launches.back().buffers.size() - 4);
}

TEST(AttentionMasks, BandsAreFoundHoweverTheyAreWritten) {
  for (const std::int64_t least : {100, 65}) {
    Programs p;
    const Size length = p.symbol(least, 100);
    const auto adding = [&](Value mask) {
      return band_of(p, length, [&](Value scores) { return p.map(Function::add, {scores, mask}); });
    };
    const auto selecting = [&](Value visible, double fill) {
      return band_of(p, length, [&](Value scores) {
        return p.map(Function::select, {visible, scores, p.scalar(float32, fill)});
      });
    };
    const auto corner = [&](const std::function<float(std::int64_t)>& at_distance) {
      return p.slice(p.slice(stored_mask(p, 128, at_distance), 0, 0, length), 1, 0, length);
    };
    const Value causal = sees_up_to(p, length, length, 0);
    EXPECT_EQ(selecting(causal, -kInfinity), "..0 reads 0");
    EXPECT_EQ(selecting(causal, -10000), "..0 soft reads 0");
    EXPECT_EQ(adding(added_mask(p, causal, kLowestHalf)), "..0 soft reads 0");
    EXPECT_EQ(adding(added_mask(p, sees_between(p, length, length, -20, 3), -kInfinity)), "-20..3 reads 0");
    EXPECT_EQ(selecting(p.map(Function::bit_and, {causal, p.given(boolean, {length})}), -kInfinity), "..0 reads 1");

    const Value ones = corner([](std::int64_t distance) { return distance <= 0 ? 1.0F : 0.0F; });
    EXPECT_EQ(selecting(p.cast(ones, boolean), -kInfinity), "..0 reads 0");
    EXPECT_EQ(selecting(p.transpose(p.cast(ones, boolean), {1, 0}), -kInfinity), "0.. reads 0");
    const Value inverted = p.map(Function::sub, {p.scalar(float32, 1), ones});
    EXPECT_EQ(adding(p.map(Function::mul, {inverted, p.scalar(float32, -1e9)})), "..0 soft reads 0");
    const auto slope = [](std::int64_t distance) { return distance > 2 ? -kInfinity : static_cast<float>(distance); };
    EXPECT_EQ(adding(corner(slope)), "..2 reads 1");
    EXPECT_EQ(adding(corner([](std::int64_t) { return 0.0F; })), ".. reads 0");

    // A score may outweigh the first mask, and the second shows one key far ahead.
    EXPECT_TRUE(adding(added_mask(p, causal, -100)).starts_with(".. "));
    const auto with_a_hole = [](std::int64_t distance) { return distance <= 0 || distance == 50 ? 0 : -kInfinity; };
    EXPECT_EQ(adding(corner(with_a_hole)), "..50 reads 1");
    EXPECT_EQ(selecting(p.map(Function::bit_or, {causal, p.given(boolean, {length})}), -kInfinity).substr(0, 3), ".. ");
  }
}

}  // namespace
}  // namespace reprise::testing
