#include "lowering/control/segmenter.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "core/element_type.hpp"
#include "ir/extract.hpp"

namespace reprise::lowering {
namespace {

using ir::Function;
using ir::Op;
using ir::Value;

/// Each step that draws random numbers advances the counter by this. Each draw in the step adds its own smaller offset.
constexpr std::uint64_t kDrawsInStep = std::uint64_t{1} << 20;

bool has_kernel(const ir::Node& node) {
  return !node.is_constant && (node.op == Op::reduce || node.op == Op::contract || node.op == Op::library_op);
}

/// Whether two separately compiled programs are sure to get the same bits from the node. Each program decides for
/// itself where to round 16-bit floats and where to use fast approximations.
bool is_reproducible(const ir::Node& node) {
  if (node.op != Op::map || !is_float(node.type) || ir::only_selects(node) || node.function == Function::cast)
    return true;
  return !is_half(node.type) && node.function >= Function::add && node.function <= Function::mul;
}

Value advanced(ir::Builder& builder, Value random, std::uint64_t count) {
  Tensor step{ElementType::uint64, {2}};
  step.mutable_values<std::uint64_t>()[0] = count;
  return builder.map(Function::add, {random, builder.constant(step)});
}

std::vector<Value> values_of(const std::vector<Segmenter::Write>& writes) {
  std::vector<Value> values(writes.size());
  std::ranges::transform(writes, values.begin(), &Segmenter::Write::value);
  return values;
}

/// Memory and grids are sized for the extents' bounds. A narrow plan is better than a small tensor with a huge room.
void pin_loose_extents(const ir::Program& program, ir::Symbols& symbols) {
  constexpr std::int64_t kLargeRoom = 1 << 22;
  for (const ir::Node& node : program.nodes) {
    if (symbols.resolve(node.size).most() <= kLargeRoom) continue;
    for (const ir::Size& extent : node.shape) symbols.pin_if_loose(extent);
  }
}

}  // namespace

Slot Segmenter::add_slot(SlotInfo info) {
  open_.slots.push_back(std::move(info));
  return first_slot_ + open_.slots.size() - 1;
}

Slot Segmenter::slot_like(Value value, SlotInfo::Role role) {
  return add_slot({role, builder_.type(value), builder_.shape(value)});
}

Accumulator Segmenter::add_accumulator() { return open_.resets.emplace_back(accumulators_++); }

Value Segmenter::read(Slot slot, ElementType type, ir::Sizes shape) {
  const Value value = builder_.input(type, std::move(shape));
  note_stored(value, slot);
  return value;
}

Value Segmenter::draw() {
  if (!random_) random_ = read(add_slot({SlotInfo::Role::random, ElementType::uint64, {2}}), ElementType::uint64, {2});
  return *draws_.insert(advanced(builder_, *random_, draws_.size())).first;
}

Slot Segmenter::note_stored(Value value, Slot slot) {
  stored_in_order_.push_back(value);
  return stored_[value] = slot;
}

bool Segmenter::is_at_hand(Value value) const {
  return stored_.contains(value) || host_.substitutions().replaces(value);
}

bool Segmenter::needs_run(Value value) {
  while (std::ssize(needs_run_) <= value.id) {
    const ir::Node& node = builder_.program().nodes[needs_run_.size()];
    needs_run_.push_back(node.op == Op::input || (node.op != Op::constant && !ir::has_fixed_sizes(node)) ||
                         std::ranges::any_of(node.operands, [&](Value operand) { return needs_run_[operand.id]; }));
  }
  return needs_run_[value.id];
}

/// Whether the value can be recomputed instead of stored: that must give the same bits, and cost less than a kernel.
bool Segmenter::is_cheap(Value value) {
  constexpr int kFewSteps = 8;
  int steps = 0;
  ir::cone_of(builder_.program(), {value}, [&](Value each) {
    if (is_at_hand(each) || !needs_run(each)) return true;
    const ir::Node& node = builder_[each];
    steps += has_kernel(node) || !is_reproducible(node) ? kFewSteps + 1 : node.op == Op::view ? 0 : 1;
    return steps > kFewSteps;
  });
  return steps <= kFewSteps;
}

/// The values in `cone` that `live` need: those reached first when walking from `live` towards the inputs. The result
/// is in topological order.
std::vector<Value> Segmenter::shared_with(const std::vector<Value>& cone, const std::vector<Value>& live) {
  const auto is_met = [&](Value value) {
    return builder_[value].op != Op::view && std::ranges::binary_search(cone, value);
  };
  const auto is_free = [&](Value value) { return is_at_hand(value) || !needs_run(value); };
  std::vector<Value> met =
      ir::cone_of(builder_.program(), live, [&](Value value) { return is_free(value) || is_met(value); });
  std::erase_if(met, [&](Value value) { return is_free(value) || !is_met(value); });
  return met;
}

void Segmenter::compute(std::vector<Write> writes, const std::vector<Value>& live, const std::vector<Value>& wanted) {
  const ir::Program& program = builder_.program();
  std::vector<Value> roots = values_of(writes);
  const std::size_t asked = roots.size();
  for (Value value : wanted) {
    while (program[value].op == Op::view && !is_at_hand(value)) value = program[value].operands[0];
    if (!is_at_hand(value) && needs_run(value)) roots.push_back(value);
  }
  const std::vector<Value> cone = ir::cone_of(program, roots, [&](Value value) { return is_at_hand(value); });

  const std::size_t first_new = first_slot_ + open_.slots.size();
  const auto store = [&](Value value) {
    if (!stored_.contains(value)) writes.push_back({value, note_stored(value, slot_like(value))});
  };
  for (std::size_t i = asked; i < roots.size(); ++i) store(roots[i]);
  // A random draw must be stored, because computing it again would give different numbers.
  for (const Value value : cone) {
    if (draws_.contains(value)) store(value);
  }
  for (const Value value : shared_with(cone, live)) {
    if (!is_cheap(value)) store(value);
  }

  std::erase_if(writes, [&](const Write& write) { return program[write.value].size == 0; });
  if (writes.empty()) return;
  const auto is_input = [&](Value value) { return stored_.contains(value) && stored_.at(value) < first_new; };
  ir::Extract part = ir::extract(program, values_of(writes), is_input, host_.substitutions());
  add_step(std::move(part.program), part.inputs, writes);
}

void Segmenter::add_step(ir::Program program, const std::vector<Value>& inputs, const std::vector<Write>& writes) {
  // In this program the values that the host knows have become constants, so more of it will be folded.
  if (!host_.knows_only_constants()) FoldBudget{program, model_}.count_folded();
  if (random_ && std::ranges::count(inputs, *random_) != 0) {
    ir::Builder counter;
    const Value next = advanced(counter, counter.input(ElementType::uint64, {2}), kDrawsInStep);
    open_.steps.emplace_back(Compute{open_.programs.size(), {stored_.at(*random_)}, {stored_.at(*random_)}});
    open_.programs.push_back(std::move(counter).finish({next}));
  }
  Compute step{open_.programs.size()};
  for (const Value input : inputs) step.inputs.push_back(stored_.at(input));
  for (const Write& write : writes) step.outputs.push_back(write.slot);
  launches_ += std::ssize(writes) + std::ranges::count_if(program.nodes, has_kernel);
  open_.programs.push_back(std::move(program));
  open_.steps.emplace_back(std::move(step));
}

void Segmenter::repeat_since(const Mark& start, Repeat repeat) {
  // Count at least one launch per iteration: recording an empty iteration takes time too.
  launches_ = start.launches + std::max<std::int64_t>(launches_ - start.launches, 1) * repeat.iterations.most();
  repeat.length = open_.steps.size() - start.steps;
  open_.steps.emplace(open_.steps.begin() + static_cast<std::ptrdiff_t>(start.steps), std::move(repeat));
}

void Segmenter::condition_since(const Mark& start, Conditional conditional) {
  forget_stored(start);
  launches_ += 2;
  conditional.length = open_.steps.size() - start.steps;
  open_.steps.emplace(open_.steps.begin() + static_cast<std::ptrdiff_t>(start.steps), conditional);
}

void Segmenter::forget_stored(const Mark& since) {
  for (; stored_in_order_.size() > since.stored; stored_in_order_.pop_back()) stored_.erase(stored_in_order_.back());
  random_ = since.random;
}

/// Gives the open segment its bucket, and its sizes their final form.
Segment Segmenter::close() {
  Segment segment = std::exchange(open_, {});
  ir::Symbols& symbols = *builder_.symbols();
  if (symbols.count() > 0) {
    // What decides a capacity needs a bucket. A symbol that is only an offset keeps its whole range.
    const auto bucket = [&](const ir::Size& size) { symbols.bucket(size); };
    for (const SlotInfo& slot : segment.slots) std::ranges::for_each(slot.shape, bucket);
    for (const ir::Program& program : segment.programs) {
      for (const ir::Node& node : program.nodes) {
        std::ranges::for_each(node.shape, bucket);
        std::ranges::for_each(node.parameters, bucket);
      }
    }
    for (const ir::Program& program : segment.programs) pin_loose_extents(program, symbols);
    const auto resolve = [&](const ir::Size& size) { return symbols.resolve(size); };
    for (SlotInfo& slot : segment.slots) std::ranges::transform(slot.shape, slot.shape.begin(), resolve);
    for (Step& step : segment.steps) {
      if (auto* repeat = std::get_if<Repeat>(&step)) repeat->iterations = resolve(repeat->iterations);
    }
    for (ir::Program& program : segment.programs) {
      program = ir::with_sizes(program, resolve);
      // A guard may have fixed a symbol, so that more is folded.
      FoldBudget{program, model_}.count_folded();
    }
  }
  segment.assumptions = host_.take_assumptions();
  return segment;
}

Tensor Segmenter::cut(int origin) {
  open_.origin = origin;
  const bool goes_on = !open_.rejoins();
  first_slot_ += open_.slots.size();
  ++index_;
  launches_ = 0;
  std::optional<Tensor> answer = follow_(close());
  if (!answer || !goes_on) throw Stop{};
  return *answer;
}

void Segmenter::finish(const std::vector<Write>& outputs) {
  const std::vector<Value> inputs = builder_.program().inputs;
  const bool is_whole = index_ == 0 && open_.steps.empty() && host_.knows_only_constants() &&
                        std::ranges::all_of(inputs, [&](Value input) { return stored_.contains(input); });
  if (is_whole) {
    add_step(std::move(builder_).finish(values_of(outputs)), inputs, outputs);
  } else {
    ir::Extract part = ir::extract(
        builder_.program(), values_of(outputs), [&](Value value) { return stored_.contains(value); },
        host_.substitutions());
    add_step(std::move(part.program), part.inputs, outputs);
  }
  follow_(close());
}

Segmenter::Mark Segmenter::mark() const {
  return {open_.slots.size(), open_.programs.size(), open_.steps.size(), stored_in_order_.size(), random_, launches_};
}

void Segmenter::roll_back(const Mark& mark) {
  open_.slots.resize(mark.slots);
  open_.programs.resize(mark.programs);
  open_.steps.resize(mark.steps);
  forget_stored(mark);
  launches_ = mark.launches;
}

}  // namespace reprise::lowering
