#include "lowering/control/loop_steps.hpp"

#include <algorithm>

#include "core/limits.hpp"

namespace reprise::lowering {

Expr as_flag(Expr condition) { return condition.reshape({}).cast(ElementType::boolean); }

Expr read_slot(Engine& engine, Slot slot, Expr like, const Dims& shape) {
  return Expr{engine.builder(), engine.segmenter().read(slot, like.type(), sizes_of(shape))}.as(like.onnx_type());
}

std::vector<Dims> shapes_of(const Results& values) {
  std::vector<Dims> shapes(values.size());
  std::ranges::transform(values, shapes.begin(), &Expr::shape);
  return shapes;
}

bool are_alike(const Results& a, const Results& b) {
  return std::ranges::equal(a, b, [](Expr x, Expr y) { return x.type() == y.type() && x.rank() == y.rank(); });
}

Progress LoopSteps::begin() const {
  return {as_flag(loop_.condition.value_or(call_.full(ElementType::boolean, {}, 1))), loop_.states};
}

Progress LoopSteps::step_at(Expr number, const Results& states) const {
  const Results results = loop_.body(number, states);
  const auto first = results.begin() + (loop_.condition ? 1 : 0);
  const auto rows = first + std::ssize(states);
  return {loop_.condition ? as_flag(results[0]) : begin().condition, {first, rows}, {rows, results.end()}};
}

void LoopSteps::check_length(const Dim& steps) const {
  if (steps <= std::min<std::size_t>(call_.limits().loop_iterations, kEndless)) return;
  fail_limit(call_.limits(), &Limits::loop_iterations,
             steps == kEndless ? "the loop never ends" : fmt::format("the loop takes {} steps or more", steps));
}

Results LoopSteps::read(const std::vector<Slot>& slots, Results like, const std::vector<Dims>& shapes) {
  for (std::size_t i = 0; i < like.size(); ++i) like[i] = read(slots[i], like[i], shapes[i]);
  return like;
}

std::vector<Slot> LoopSteps::place(const Results& values, const std::vector<Dims>& shapes, Writes& writes) {
  std::vector<Slot> slots;
  for (const Expr x : values) {
    slots.push_back(segmenter_.add_slot({Role::device, x.type(), sizes_of(shapes[slots.size()])}));
    writes.push_back({x.value(), slots.back()});
  }
  return slots;
}

std::optional<Expr> LoopSteps::trial_row(std::size_t i) const {
  std::optional<Expr> row;
  engine_.without_cuts([&] {
    try {
      row = step(0, loop_.states).rows[i];
    } catch (const Error&) {
      engine_.expect_cut();  // An iteration that never runs may be invalid without harm.
    }
    return false;
  });
  return row;
}

/// If the body does not declare the row's shape, a trial iteration finds it.
Expr LoopSteps::empty_stack(std::size_t i) const {
  const std::optional<Expr> declared = loop_.empty_stacks[i];
  if (declared && declared->rank() > 1) return *declared;
  if (const std::optional<Expr> row = trial_row(i))
    return call_.full(row->type(), join({0}, row->shape()), 0).as(row->onnx_type());
  if (!declared) unsupported("a loop of no steps whose body declares no output type");
  return *declared;
}

}  // namespace reprise::lowering
