#include "lowering/control/loop.hpp"

#include <algorithm>
#include <map>

#include "core/limits.hpp"
#include "ir/extract.hpp"
#include "lowering/engine.hpp"

namespace reprise::lowering {
namespace {

using Role = SlotInfo::Role;
using Writes = std::vector<Segmenter::Write>;

/// A longer Repeat would make a graph that takes seconds to instantiate.
constexpr std::int64_t kMaxRepeatedLaunches = 1 << 16;
constexpr std::size_t kMaxUnrolledNodes = 100'000;

/// Encodes the types and shapes of `values`, for comparison.
Ints form_of(const Results& values) {
  Ints form;
  for (const Expr x : values)
    form = join(join(std::move(form), {static_cast<std::int64_t>(x.type()), x.rank()}), x.shape());
  return form;
}

/// The state of a loop between two iterations.
struct Progress {
  Expr condition;
  Results states;
  Results rows;  ///< The previous iteration's outputs.
};

class LoopLowering {
 public:
  LoopLowering(const Call& call, const Loop& loop)
      : call_{call}, loop_{loop}, engine_{call.engine()}, segmenter_{engine_.segmenter()} {}

  std::optional<Results> as_repeat() {
    if (loop_.steps < 2 || is_constant()) return std::nullopt;
    return tries(&LoopLowering::repeat) || (needs_count_ && count_and_repeat()) ? std::optional{results_}
                                                                                : std::nullopt;
  }

  Results run() {
    if (as_repeat()) return results_;
    if (!is_too_long_ && tries(&LoopLowering::unroll)) return results_;
    engine_.expect_cut();
    return drive();
  }

 private:
  bool tries(bool (LoopLowering::*method)()) {
    return engine_.without_cuts([&] { return (this->*method)(); });
  }

  /// Finds the trip count of a `while` loop whose condition the host can compute, by a trial unrolling. Then tries a
  /// Repeat of that length.
  bool count_and_repeat() {
    bool has_end = false;
    engine_.without_cuts([&] {
      has_end = unroll_up_to(kMaxRepeatedLaunches);
      return false;
    });
    is_too_long_ = !has_end;
    if (!has_end || steps_ < 2) return false;
    const Results unrolled = results_;
    is_counted_ = true;
    is_too_long_ = steps_ > kMaxSteps;
    if (!tries(&LoopLowering::repeat)) return false;
    for (std::size_t i = 0; i < unrolled.size(); ++i) {
      if (unrolled[i].is_constant()) results_[i] = unrolled[i];
    }
    return true;
  }

  /// Whether the loop works only on integer constants. Unrolled, it folds away, and its result can serve as a shape.
  bool is_constant() const {
    return loop_.steps <= kMaxSteps && std::ranges::all_of(loop_.states, &Expr::is_constant) &&
           std::ranges::all_of(loop_.reads, &Expr::is_constant) &&
           std::ranges::all_of(loop_.states, [](Expr x) { return !is_float(x.type()); }) && !loop_.states.empty();
  }

  /// Enforces Limits::loop_iterations, once the loop is known to take at least `steps` iterations.
  void check_length(std::int64_t steps) const {
    if (steps < 0 || static_cast<std::size_t>(steps) <= call_.limits().loop_iterations) return;
    fail_limit(call_.limits(), &Limits::loop_iterations,
               steps == kEndless ? "the loop never ends" : fmt::format("the loop takes {} steps or more", steps));
  }

  Progress begin() const { return {flag(loop_.condition.value_or(yes())), loop_.states}; }
  Expr yes() const { return call_.full(ElementType::boolean, {}, 1); }
  Expr zero() const { return call_.full(ElementType::int64, {}, 0); }
  static Expr flag(Expr condition) { return condition.reshape({}).cast(ElementType::boolean); }
  bool goes_on(const Progress& progress) const { return call_.known_integer(progress.condition) != 0; }

  Progress step(Expr number, const Results& states) const {
    const Results results = loop_.body(number, states);
    const auto first = results.begin() + (loop_.condition ? 1 : 0);
    const auto rows = first + std::ssize(states);
    return {loop_.condition ? flag(results[0]) : yes(), {first, rows}, {rows, results.end()}};
  }

  Expr read(Slot slot, Expr like, Shape shape) {
    return Expr{engine_.builder(), segmenter_.read(slot, like.type(), std::move(shape))}.as(like.onnx_type());
  }

  Results read(const std::vector<Slot>& slots, Results like) {
    for (std::size_t i = 0; i < like.size(); ++i) like[i] = read(slots[i], like[i], like[i].shape());
    return like;
  }

  /// Adds new slots for `values` to `writes`.
  std::vector<Slot> place(const Results& values, Writes& writes) {
    std::vector<Slot> slots;
    for (const Expr x : values) writes.push_back({x.value(), slots.emplace_back(segmenter_.slot_like(x.value()))});
    return slots;
  }

  /// Row output `i` of a loop with no iterations. If the body does not declare the row's shape, a trial iteration finds
  /// it.
  Expr empty_stack(std::size_t i) const {
    std::optional<Expr> stack = loop_.empty_stacks[i];
    if (stack && stack->rank() > 1) return *stack;
    engine_.without_cuts([&] {
      try {
        const Expr row = step(zero(), loop_.states).rows[i];
        stack = call_.constant(Tensor{row.onnx_type(), join({0}, row.shape())});
      } catch (const Error&) {
        engine_.expect_cut();  // An iteration that never runs may be invalid without harm.
      }
      return false;
    });
    if (!stack) unsupported("a loop of no steps whose body declares no output type");
    return *stack;
  }

  bool depends_on(const Progress& progress, Expr number) const {
    std::vector<ir::Value> roots;
    for (const Results* values : {&progress.states, &progress.rows}) {
      for (const Expr x : *values) roots.push_back(x.value());
    }
    const auto is_older = [&](ir::Value value) { return value <= number.value(); };
    return std::ranges::binary_search(ir::cone_of(engine_.builder().program(), roots, is_older), number.value());
  }

  bool repeat() {
    Progress progress = begin();
    if (!goes_on(progress)) return false;
    Writes writes;
    const std::vector<Slot> even = place(progress.states, writes);
    const Slot even_number = place({zero()}, writes)[0];
    engine_.compute(std::exchange(writes, {}), loop_.reads);

    const Segmenter::Mark start = segmenter_.mark();
    const Expr number = read(even_number, zero(), {});
    engine_.host().note_steps(number.value(), steps_);
    progress = step(number, read(even, progress.states));
    needs_count_ = form_of(progress.states) == form_of(loop_.states);
    if (!needs_count_ || (!is_counted_ && !goes_on(progress))) return false;
    needs_count_ = false;
    check_length(steps_);
    Repeat repeat{.iterations = steps_};
    const std::vector<Slot> odd = place(progress.states, writes);
    for (std::size_t i = 0; i < even.size(); ++i) repeat.swaps.emplace_back(even[i], odd[i]);
    // Keep an iteration counter only if the body reads it. An inner loop's steps may have read it already.
    if (depends_on(progress, number) || segmenter_.open().steps.size() > start.steps)
      repeat.swaps.emplace_back(even_number, place({number + 1}, writes)[0]);

    results_ = read(steps_ % 2 == 0 ? even : odd, progress.states);
    is_too_long_ = steps_ > kMaxRepeatedLaunches;
    if (is_too_long_) return false;
    for (const Expr row : progress.rows) results_.push_back(stack_rows(row, repeat, writes));
    engine_.compute(std::move(writes));
    is_too_long_ = (segmenter_.launches() - start.launches) * steps_ > kMaxRepeatedLaunches;
    segmenter_.repeat_since(start, std::move(repeat));
    return !is_too_long_;
  }

  /// Each iteration writes its row straight into the stacked output. Rows are padded so that each is aligned for vector
  /// stores.
  Expr stack_rows(Expr row, Repeat& repeat, Writes& writes) {
    constexpr std::int64_t kWidestAccess = 16;
    const Shape padded{steps_, round_up(row.size(), kWidestAccess / static_cast<std::int64_t>(bytes_of(row.type())))};
    const Slot all = segmenter_.add_slot({Role::device, row.type(), padded});
    writes.push_back({row.value(), segmenter_.slot_like(row.value(), Role::row)});
    repeat.rows.push_back({writes.back().slot, all});
    return read(all, row, padded).slice(1, 0, row.size()).reshape(join({steps_}, row.shape()));
  }

  bool unroll() { return unroll_up_to(kMaxSteps); }

  bool unroll_up_to(std::int64_t most) {
    Progress progress = begin();
    std::vector<Results> rows(loop_.empty_stacks.size());
    const std::int64_t first = engine_.nodes_lowered();
    // Unrolling must stay well within Limits::nodes. With a low limit, the host drives the loop instead.
    const auto most_nodes = static_cast<std::int64_t>(std::min(kMaxUnrolledNodes, call_.limits().nodes / 5));
    std::int64_t number = 0;
    for (; number < loop_.steps && goes_on(progress); ++number) {
      const std::int64_t nodes = engine_.nodes_lowered() - first;
      check_length(number == 0 || loop_.may_stop ? number + 1 : loop_.steps);
      if (number == most || nodes > most_nodes) return false;
      // Give up early if the whole loop cannot fit. This attempt is repeated for every new path of a host-driven loop.
      if (number == 2 && !loop_.may_stop && (loop_.steps > most || nodes / 2 * loop_.steps > most_nodes)) return false;
      progress = step(call_.full(ElementType::int64, {}, static_cast<double>(number)), progress.states);
      rows.resize(progress.rows.size());
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(progress.rows[i]);
    }
    steps_ = number;
    results_ = progress.states;
    for (std::size_t i = 0; i < rows.size(); ++i)
      results_.push_back(rows[i].empty() ? empty_stack(i) : stack(rows[i], 0));
    return true;
  }

  /// The loop header of a host-driven loop. Its last slot holds the iteration number. A later iteration whose states
  /// have the same shapes jumps back to it.
  struct Head {
    std::vector<Slot> slots;
    LoopTest test;
  };
  using Heads = std::multimap<Ints, Head>;  ///< By form_of the states.

  Results drive() {
    const Accumulator iterations = segmenter_.add_accumulator();
    std::vector<Accumulator> stacks(loop_.empty_stacks.size());
    for (Accumulator& accumulator : stacks) accumulator = segmenter_.add_accumulator();
    Heads heads;
    Progress progress = begin();
    progress.states.push_back(zero());
    while (enter(progress, iterations, stacks, heads)) {
      check_length(std::ssize(heads));
      const Expr number = progress.states.back();
      progress.states.pop_back();
      // Only for the first two headers. If the states' shapes kept changing, each new header would evaluate every
      // iteration again.
      if (heads.size() <= 2) engine_.host().note_steps(number.value(), loop_.steps);
      progress = step(number, progress.states);
      progress.states.push_back(number + 1);
    }
    progress.states.pop_back();
    for (std::size_t i = 0; i < stacks.size(); ++i) progress.states.push_back(collect(stacks[i], i));
    return progress.states;
  }

  /// Ends an iteration with a cut, and returns whether another follows. The states are left in slots.
  bool enter(Progress& progress, Accumulator iterations, const std::vector<Accumulator>& stacks, Heads& heads) {
    const std::optional<Tensor> known = engine_.host().find(progress.condition.value());
    const bool is_sure = known && known->values<bool>()[0];
    if (is_sure && !heads.empty() && !loop_.may_stop) check_length(loop_.steps);
    const Ints form = form_of(progress.states);
    const auto [first, last] = heads.equal_range(form);
    const auto found =
        std::find_if(first, last, [&](const auto& head) { return is_sure || head.second.test.condition; });
    const Head* const earlier = found != last ? &found->second : nullptr;
    Writes writes;
    const std::vector<Slot> rows = place(progress.rows, writes);
    const std::vector<Slot> slots = place(progress.states, writes);
    LoopTest test = earlier != nullptr ? earlier->test : LoopTest{iterations, loop_.steps};
    if (!is_sure && !test.condition) test.condition = segmenter_.slot_like(progress.condition.value(), Role::read_back);
    if (test.condition) writes.push_back({progress.condition.value(), *test.condition});
    engine_.compute(std::exchange(writes, {}), loop_.reads);
    for (std::size_t i = 0; i < rows.size(); ++i) segmenter_.open().appends.push_back({stacks[i], rows[i]});
    progress.states = read(slots, progress.states);

    segmenter_.open().end = test;
    if (earlier != nullptr) {
      // Copy the states into the header's slots in a separate step, since the iteration reads those slots until it
      // ends.
      for (std::size_t i = 0; i < slots.size(); ++i) writes.push_back({progress.states[i].value(), earlier->slots[i]});
      engine_.compute(std::move(writes));
    } else {
      test.rejoins = segmenter_.index();
      heads.emplace(form, Head{slots, test});
    }
    return engine_.cut().values<bool>()[0];
  }

  Expr collect(Accumulator accumulator, std::size_t i) {
    segmenter_.open().end = Measure{accumulator};
    const Tensor answer = engine_.cut();
    const std::span<const std::int64_t> numbers = answer.values<std::int64_t>();
    if (numbers.empty()) return empty_stack(i);
    const SlotInfo info{Role::device, static_cast<ElementType>(numbers[0]), {numbers.begin() + 1, numbers.end()}};
    const Slot slot = segmenter_.add_slot(info);
    segmenter_.open().collects.push_back({accumulator, slot});
    return {engine_.builder(), segmenter_.read(slot, info.type, info.shape)};
  }

  const Call& call_;
  const Loop& loop_;
  Engine& engine_;
  Segmenter& segmenter_;
  Results results_;
  std::int64_t steps_ = loop_.steps;
  bool needs_count_ = loop_.may_stop;  ///< It might be a Repeat if its trip count were known.
  bool is_counted_ = false;            ///< Trial unrolling found that the loop takes `steps_` steps.
  bool is_too_long_ = false;           ///< The loop is too long to unroll.
};

}  // namespace

Results lower_loop(const Call& call, const Loop& loop) { return LoopLowering{call, loop}.run(); }

std::optional<Results> lower_repeat(const Call& call, const Loop& loop) { return LoopLowering{call, loop}.as_repeat(); }

Results Call::repeat(std::int64_t steps, const Results& states, const Results& reads, const Body& body) const {
  // Lower one trial iteration, to count the body's row outputs.
  std::size_t rows = 0;
  engine_.without_cuts([&] {
    rows = body(full(ElementType::int64, {}, 0), states).size() - states.size();
    return false;
  });
  return lower_loop(*this, {steps, std::nullopt, states, reads, body, std::vector<std::optional<Expr>>(rows)});
}

}  // namespace reprise::lowering
