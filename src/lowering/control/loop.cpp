// Chooses how to lower a loop, and lowers those that stay inside one graph.
#include "lowering/control/loop.hpp"

#include <algorithm>
#include <utility>

#include "lowering/control/conditional.hpp"
#include "lowering/control/loop_steps.hpp"

namespace reprise::lowering {
namespace {

/// A longer Repeat would make a graph that takes seconds to instantiate.
constexpr std::int64_t kMaxRepeatedLaunches = 1 << 16;
constexpr std::size_t kMaxUnrolledNodes = 100'000;

/// `shapes`, plus `growth` so many times.
std::vector<Dims> grown(std::vector<Dims> shapes, const std::vector<Dims>& growth, const Dim& times) {
  for (std::size_t i = 0; i < growth.size(); ++i) {
    for (std::size_t axis = 0; axis < growth[i].size(); ++axis) shapes[i][axis] += growth[i][axis] * times;
  }
  return shapes;
}

class LoopLowering : LoopSteps {
 public:
  LoopLowering(const Call& call, const Loop& loop) : LoopSteps{call, loop} {}

  std::optional<Results> as_repeat() {
    if (loop_.steps < 2 || folds_away()) return std::nullopt;
    return try_repeats() || (needs_count_ && count_and_repeat()) ? std::optional{results_} : std::nullopt;
  }

  std::optional<Results> as_unrolled() {
    // Unrolled, a loop over an open length would need a plan for each length.
    const bool is_open = engine_.may_cut() && !loop_.may_stop && !loop_.steps.is_fixed() &&
                         loop_.steps > kFewIterations && !folds_away();
    return !is_too_long_ && !is_open && tries(&LoopLowering::unroll) ? std::optional{results_} : std::nullopt;
  }

  Results run() {
    if (as_repeat() || as_unrolled()) return results_;
    if (loop_.may_stop || !engine_.host().find(begin().condition.value())) {
      if (std::optional<Results> results = lower_while(call_, loop_)) return *results;
    }
    engine_.expect_cut();
    return drive_loop(call_, loop_);
  }

  /// Tries an iteration whose number and states the host does not know.
  bool has_steady_rows() {
    bool is_steady = false;
    engine_.without_cuts([&] {
      const std::size_t symbol = engine_.symbols().count();
      const Dim counter =
          engine_.symbols().add_counter(engine_.symbol_name() + ".iteration", min(loop_.steps, kMaxElements));
      const std::vector<Dims> shapes = shapes_of(loop_.states);
      Writes unused;
      const Progress progress = step(counter, read(place(loop_.states, shapes, unused), loop_.states, shapes));
      for (const Dims& shape : shapes_of(progress.rows)) {
        for (const Dim& extent : shape) engine_.symbols().require_steady(extent.size(), symbol);
      }
      is_steady = are_alike(progress.states, loop_.states) && shapes_of(progress.states) == shapes;
      return false;
    });
    return is_steady;
  }

 private:
  bool tries(bool (LoopLowering::*method)()) {
    return engine_.without_cuts([&] { return (this->*method)(); });
  }

  bool try_repeats() {
    if (tries(&LoopLowering::repeat)) return true;
    const bool has_count = is_counted_ || !loop_.may_stop;
    return changes_shapes_ && has_count && steps_ > kFewIterations && tries(&LoopLowering::repeat_growing);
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
    if (!try_repeats()) return false;
    for (std::size_t i = 0; i < unrolled.size(); ++i) {
      if (is_from_sizes(unrolled[i])) results_[i] = unrolled[i];
    }
    return true;
  }

  /// Whether `x` is a constant, or a few integers that are computed from constants and sizes.
  bool is_from_sizes(Expr x) const {
    return x.is_constant() || (is_small_integer(engine_.builder()[x.value()]) && !engine_.host().reads_data(x.value()));
  }

  /// Whether the loop works only on integer constants and sizes. Unrolled, it folds away, and its result can serve as a
  /// shape.
  bool folds_away() const {
    return std::ranges::all_of(loop_.states, [&](Expr x) { return !is_float(x.type()) && is_from_sizes(x); }) &&
           std::ranges::all_of(loop_.reads, [&](Expr x) { return is_from_sizes(x); }) && !loop_.states.empty() &&
           loop_.steps <= kMaxSteps;
  }

  bool goes_on(const Progress& progress) const { return call_.known_integer(progress.condition) != 0; }

  bool repeat() {
    const Progress progress = begin();
    return goes_on(progress) && repeat_from(progress.states, 0, {});
  }

  /// For states that grow by the same amount in each iteration. Two iterations are unrolled first. They show the
  /// amount, and take the states past the empty shape that they often start with.
  bool repeat_growing() {
    const Progress first = step(0, loop_.states);
    const Progress second = step(1, first.states);
    if (!are_alike(first.states, second.states) || (!is_counted_ && !(goes_on(first) && goes_on(second)))) return false;
    if (!repeat_from(second.states, 2, grown(shapes_of(second.states), shapes_of(first.states), -1))) return false;
    for (std::size_t i = 0; i < first.rows.size(); ++i) {
      Expr& rows = results_[first.states.size() + i];
      rows = concat({stack({first.rows[i], second.rows[i]}, 0), rows}, 0);
    }
    return true;
  }

  /// Makes a Repeat of the iterations from number `first` on.
  bool repeat_from(const Results& states, std::int64_t first, const std::vector<Dims>& growth) {
    const Dim count = steps_ - first;
    Repeat repeat{.counter = engine_.symbols().count()};
    const Dim counter = engine_.symbols().add_counter(engine_.symbol_name() + ".iteration", count);
    const std::vector<Dims> last = grown(shapes_of(states), growth, count);
    std::vector<Dims> room = shapes_of(states);
    for (std::size_t i = 0; i < room.size(); ++i)
      std::ranges::transform(room[i], last[i], room[i].begin(), [](const Dim& a, const Dim& b) { return max(a, b); });

    Writes writes;
    const std::vector<Slot> even = place(states, room, writes);
    engine_.compute(std::exchange(writes, {}), loop_.reads);

    const Segmenter::Mark start = segmenter_.mark();
    const Progress progress = step(counter + first, read(even, states, grown(shapes_of(states), growth, counter)));
    changes_shapes_ = !are_alike(progress.states, states) ||
                      shapes_of(progress.states) != grown(shapes_of(states), growth, counter + 1);
    needs_count_ = loop_.may_stop || !changes_shapes_;
    if (changes_shapes_ || (!is_counted_ && !goes_on(progress))) return false;
    needs_count_ = false;
    check_length(steps_);
    // In an iteration that a run skips, no kernel would clear an inner loop's condition.
    if (!count.is_fixed() && find_conditional(std::span{segmenter_.open().steps}.subspan(start.steps), true) != nullptr)
      return false;

    const std::vector<Slot> odd = place(progress.states, room, writes);
    for (std::size_t i = 0; i < even.size(); ++i) repeat.swaps.emplace_back(even[i], odd[i]);
    is_too_long_ = count.most() > kMaxRepeatedLaunches;
    if (is_too_long_) return false;
    results_ = last_states(even, odd, progress.states, last, count);
    for (std::size_t i = 0; i < states.size(); ++i)
      results_[i] = last_formulas(progress.states[i], repeat.counter).value_or(results_[i]);
    for (const Expr row : progress.rows) results_.push_back(stack_rows(row, count, repeat, writes));
    engine_.compute(std::move(writes));
    is_too_long_ = (segmenter_.launches() - start.launches) * count.most() > kMaxRepeatedLaunches;
    repeat.iterations = count.size();
    segmenter_.repeat_since(start, std::move(repeat));
    return !is_too_long_;
  }

  /// The iterations write the two sets of slots in turn.
  Results last_states(const std::vector<Slot>& even, const std::vector<Slot>& odd, const Results& like,
                      const std::vector<Dims>& shapes, const Dim& count) {
    const Dim parity = count % 2;
    if (parity.is_fixed()) return read(parity == 0 ? even : odd, like, shapes);
    const Expr is_even = equal(numbered(0), parity);
    const Results from_odd = read(odd, like, shapes);
    Results states = read(even, like, shapes);
    for (std::size_t i = 0; i < states.size(); ++i)
      states[i] = select(is_even, states[i], from_odd[i]).as(like[i].onnx_type());
    return states;
  }

  /// The last value of a state that only counts, as formulas, so that it can serve as a shape without a cut.
  std::optional<Expr> last_formulas(Expr state, std::size_t counter) {
    if (!is_small_integer(engine_.builder()[state.value()]) || !is_from_sizes(state)) return std::nullopt;
    std::optional<Dims> dims;
    engine_.without_cuts([&] { return (dims = engine_.host().formulas(state.value())).has_value(); });
    if (!dims) return std::nullopt;
    for (Dim& dim : *dims) dim = engine_.builder().dim(engine_.symbols().in_last_iteration(dim.size(), counter));
    return call_.dim_table(*dims).cast(state.type()).reshape(state.shape()).as(state.onnx_type());
  }

  /// Each iteration writes its row straight into the stacked output. Rows are padded so that each is aligned for vector
  /// stores, and is in the same place in every run.
  Expr stack_rows(Expr row, const Dim& count, Repeat& repeat, Writes& writes) {
    constexpr std::int64_t kWidestAccess = 16;
    for (const Dim& extent : row.shape()) engine_.symbols().require_steady(extent.size(), repeat.counter);
    const Dims padded{count,
                      round_up(row.size().most(), kWidestAccess / static_cast<std::int64_t>(bytes_of(row.type())))};
    const Slot all = segmenter_.add_slot({Role::device, row.type(), sizes_of(padded)});
    writes.push_back({row.value(), segmenter_.slot_like(row.value(), Role::row)});
    repeat.rows.push_back({writes.back().slot, all});
    return read(all, row, padded).slice(1, 0, row.size()).reshape(join({count}, row.shape()));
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
      check_length(number == 0 || loop_.may_stop ? Dim{number + 1} : loop_.steps);
      if (number == most || nodes > most_nodes) return false;
      // Give up early if the whole loop cannot fit. This attempt is repeated for every new path of a host-driven loop.
      if (number == 2 && !loop_.may_stop && (loop_.steps > most || nodes / 2 * loop_.steps > most_nodes)) return false;
      progress = step(number, progress.states);
      rows.resize(progress.rows.size());
      for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(progress.rows[i]);
    }
    steps_ = number;
    results_ = progress.states;
    for (std::size_t i = 0; i < rows.size(); ++i)
      results_.push_back(rows[i].empty() ? empty_stack(i) : stack(rows[i], 0));
    return true;
  }

  Results results_;
  Dim steps_ = loop_.steps;
  bool needs_count_ = loop_.may_stop;  ///< It might be a Repeat if its trip count were known.
  bool is_counted_ = false;            ///< Trial unrolling found that the loop takes `steps_` steps.
  bool changes_shapes_ = false;        ///< An iteration changes its states' shapes.
  bool is_too_long_ = false;           ///< The loop is too long to unroll.
};

}  // namespace

Results lower_loop(const Call& call, const Loop& loop) { return LoopLowering{call, loop}.run(); }

std::optional<Results> lower_repeat(const Call& call, const Loop& loop) { return LoopLowering{call, loop}.as_repeat(); }

std::optional<Results> lower_unrolled(const Call& call, const Loop& loop) {
  return LoopLowering{call, loop}.as_unrolled();
}

bool has_steady_rows(const Call& call, const Loop& loop) { return LoopLowering{call, loop}.has_steady_rows(); }

Results Call::repeat(const Dim& steps, const Results& states, const Results& reads, const Body& body) const {
  // Lower one trial iteration, to count the body's row outputs.
  std::size_t rows = 0;
  engine_.without_cuts([&] {
    rows = body(full(ElementType::int64, {}, 0), states).size() - states.size();
    return false;
  });
  return lower_loop(*this, {steps, std::nullopt, states, reads, body, std::vector<std::optional<Expr>>(rows)});
}

}  // namespace reprise::lowering
