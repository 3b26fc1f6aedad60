#include "lowering/control/conditional.hpp"

#include <algorithm>

#include "lowering/control/loop_steps.hpp"

namespace reprise::lowering {
namespace {

bool fit_same_slots(const Results& a, const Results& b) {
  return std::ranges::equal(a, b,
                            [](Expr x, Expr y) { return x.onnx_type() == y.onnx_type() && x.shape() == y.shape(); });
}

/// Code that never runs may be invalid without harm, so an error only means that the host must see the condition.
bool tries_on_device(Engine& engine, const std::function<bool()>& work) {
  return engine.without_cuts([&] {
    try {
      return work();
    } catch (const Error&) {
      return false;
    }
  });
}

class WhileLoop : LoopSteps {
 public:
  WhileLoop(const Call& call, const Loop& loop, std::optional<Expr> steps) : LoopSteps{call, loop}, steps_{steps} {}

  std::optional<Results> run() {
    // The iteration number is one more state.
    const Results first = join(loop_.states, Results{numbered(0)});
    const std::vector<Dims> shapes = shapes_of(first);
    const Expr enters = goes_on(begin().condition, first.back());
    const Slot condition = segmenter_.slot_like(enters.value());
    Writes writes{{enters.value(), condition}};
    const std::vector<Slot> slots = place(first, shapes, writes);
    engine_.compute(std::exchange(writes, {}), steps_ ? join(loop_.reads, Results{*steps_}) : loop_.reads);

    const Segmenter::Mark start = segmenter_.mark();
    const Results states = read(slots, first, shapes);
    const Progress progress = step_at(states.back(), {states.begin(), states.end() - 1});
    const Results next = join(progress.states, Results{states.back() + 1});
    if (!progress.rows.empty() || !fit_same_slots(next, first)) return std::nullopt;
    writes.push_back({goes_on(progress.condition, next.back()).value(), condition});
    const Results staged = read(place(next, shapes, writes), first, shapes);
    segmenter_.compute(std::exchange(writes, {}), {});
    // The iteration reads the states' slots until it ends, so a second step writes them.
    for (std::size_t i = 0; i < slots.size(); ++i) writes.push_back({staged[i].value(), slots[i]});
    segmenter_.compute(std::move(writes), {});
    segmenter_.condition_since(start, {Conditional::Kind::run_while, condition, engine_.origin()});
    return read(slots, loop_.states, shapes);
  }

 private:
  Expr goes_on(Expr condition, Expr number) const {
    const Expr never = call_.full(ElementType::boolean, {}, 0);
    if (steps_) return select(number < steps_->reshape({}).cast(ElementType::int64), condition, never);
    return is_same(loop_.steps, kEndless) ? condition : select(number < numbered(loop_.steps), condition, never);
  }

  std::optional<Expr> steps_;
};

}  // namespace

std::optional<Results> lower_branches(const Call& call) {
  Engine& engine = call.engine();
  Segmenter& segmenter = engine.segmenter();
  Results results;
  std::vector<Slot> slots;
  const auto add_branch = [&](std::string_view name, Conditional conditional) {
    const Segmenter::Mark start = segmenter.mark();
    const AnyValues values = call.run(name, {});
    if (!std::ranges::all_of(values, [](const AnyValue& value) { return std::holds_alternative<Expr>(value); }))
      return false;
    const Results own = as_tensors(values);
    if (conditional.kind == Conditional::Kind::run_if) {
      results = own;
      for (const Expr x : own) slots.push_back(segmenter.slot_like(x.value()));
    }
    if (!fit_same_slots(own, results)) return false;
    std::vector<Segmenter::Write> writes;
    for (const Expr x : own) writes.push_back({x.value(), slots[writes.size()]});
    segmenter.compute(std::move(writes), {});
    segmenter.condition_since(start, conditional);
    return true;
  };
  const bool fits = tries_on_device(engine, [&] {
    const Expr flag = as_flag(call[0]);
    const Slot condition = segmenter.slot_like(flag.value());
    engine.compute({{flag.value(), condition}}, join(call.captures("then_branch"), call.captures("else_branch")));
    return add_branch("then_branch", {Conditional::Kind::run_if, condition, engine.origin()}) &&
           add_branch("else_branch", {Conditional::Kind::run_unless, condition, engine.origin()});
  });
  if (!fits) return std::nullopt;
  for (std::size_t i = 0; i < slots.size(); ++i)
    results[i] = read_slot(engine, slots[i], results[i], results[i].shape());
  return results;
}

std::optional<Results> lower_while(const Call& call, const Loop& loop, std::optional<Expr> steps) {
  std::optional<Results> results;
  if (!loop.empty_stacks.empty()) return results;
  tries_on_device(call.engine(), [&] { return (results = WhileLoop{call, loop, steps}.run()).has_value(); });
  return results;
}

}  // namespace reprise::lowering
