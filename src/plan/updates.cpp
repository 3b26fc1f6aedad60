#include "plan/updates.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/element_type.hpp"
#include "ir/builder.hpp"
#include "ir/extract.hpp"
#include "ir/strides.hpp"

namespace reprise::plan {
namespace {

using ir::Op;
using ir::Value;
using lowering::SlotInfo;

/// The transposition that makes `axis` the outermost, or that undoes this.
ir::Axes leading(std::int64_t rank, std::int64_t axis, bool undoes = false) {
  ir::Axes order(rank);
  std::iota(order.begin(), order.end(), 0);
  if (axis > 0) std::rotate(order.begin(), order.begin() + (undoes ? 1 : axis), order.begin() + axis + 1);
  return order;
}

/// The axis in which two shapes differ, if there is exactly one.
std::optional<std::int64_t> only_difference(const ir::Sizes& a, const ir::Sizes& b) {
  if (a.size() != b.size()) return std::nullopt;
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  if (in_a == a.end() || !std::equal(in_a + 1, a.end(), in_b + 1)) return std::nullopt;
  return in_a - a.begin();
}

/// The value that an update writes into. Padding that it leaves unused is the room for a cache's new rows.
Value base_of(const ir::Program& program, const ir::Node& update) {
  const ir::Node& base = program[update.operands[0]];
  const bool is_room = base.op == Op::pad && ir::Tail(update.index) == ir::Tail::unused &&
                       only_difference(base.shape, program[base.operands[0]].shape) == update.axis &&
                       base.before[update.axis] == 0;
  return is_room ? base.operands[0] : update.operands[0];
}

/// How one of the model's inputs lies in its slot, if that is not as the model sees it.
struct InputForm {
  std::int64_t axis = 0;
  std::optional<ir::Size> crop;  ///< Only so many rows along `axis` are there. Without this, `axis` is outermost.
};

/// Copies what `roots` need of a program into a builder, with some inputs in another form.
class Relaid {
 public:
  Relaid(const ir::Program& program, std::vector<Value> roots, const std::map<Value, InputForm>& forms) {
    roots.insert(roots.end(), program.inputs.begin(), program.inputs.end());
    for (const Value value : ir::cone_of(program, roots, [](Value) { return false; })) {
      const ir::Node& node = program[value];
      builder.set_origins(node.origins);
      std::vector<Value> operands = node.operands;
      for (Value& operand : operands) operand = (*this)(operand);
      const auto source = node.op == Op::view ? forms.find(node.operands[0]) : forms.end();
      if (const auto form = forms.find(value); form != forms.end()) {
        renamed_[value] = input_in(node, form->second);
      } else {
        const bool is_crop = source != forms.end() && source->second.crop;
        renamed_[value] = is_crop ? builder.reshape(operands[0], node.shape) : builder.rebuild(node, operands);
      }
    }
  }

  Value operator()(Value old) const { return renamed_.at(old); }

  ir::Builder builder;

 private:
  Value input_in(const ir::Node& input, const InputForm& form) {
    ir::Sizes shape = input.shape;
    if (form.crop) {
      shape[form.axis] = *form.crop;
      return builder.input(input.type, shape);
    }
    std::rotate(shape.begin(), shape.begin() + form.axis, shape.begin() + form.axis + 1);
    return builder.transpose(builder.input(input.type, shape), leading(std::ssize(shape), form.axis, true));
  }

  std::map<Value, Value> renamed_;
};

class Planner {
 public:
  explicit Planner(lowering::Segment& segment) : segment_{segment}, program_{segment.programs.at(last().program)} {
    for (std::size_t i = 0; i < last().inputs.size(); ++i) slot_of_[program_.inputs[i]] = last().inputs[i];
  }

  /// Makes an update of a state's tensor as small as the program allows.
  void refine(Update& update) {
    const SlotInfo& input = segment_.slots[update.link.input];
    if (input.type != update.type || is_nibble(update.type)) return;
    const ir::Node& node = program_[output_at(update.rows)];
    const auto is_input = [&](Value value) { return input_at(value) == update.link.input; };
    if (is_input(output_at(update.rows))) {
      update.kind = Update::Kind::keeps;
    } else if (node.op == Op::concat && is_input(node.operands[0])) {
      update.kind = Update::Kind::appends;
    } else if (node.op == Op::update && is_input(base_of(program_, node))) {
      update.kind = Update::Kind::overwrites;
    } else if (input.live_bytes() != 0) {
      return;
    }
    update.lead = only_difference(input.shape, update.shape).value_or(0);
    update.axis = update.kind == Update::Kind::overwrites ? node.axis : update.lead;
    if (update.lead != 0 && input.live_bytes() != 0) forms_[update.link.input] = {update.lead};
  }

  /// The input, if the output in this slot is one with some rows replaced.
  std::optional<std::size_t> overwritten_by(std::size_t slot) const {
    const ir::Node& node = program_[output_at(slot)];
    if (node.op != Op::update || is_nibble(segment_.slots[slot].type)) return std::nullopt;
    return input_at(node.operands[0]);
  }

  void rewrite(std::vector<Update>& updates) {
    std::map<std::size_t, Update*> by_slot;
    for (Update& update : updates) by_slot[update.rows] = &update;
    const std::vector<Value> roots = roots_for(by_slot);
    for (Update& update : updates) {
      if (update.sharing == Sharing::host) crop(update, roots);
    }
    const auto is_whole = [](const Update& each) { return each.kind == Update::Kind::replaces && each.lead == 0; };
    if (std::ranges::all_of(updates, is_whole)) return;
    for (const lowering::Step& step : segment_.steps) {
      const auto* compute = std::get_if<lowering::Compute>(&step);
      if (compute != nullptr && compute != &last()) relay(*compute);
    }
    rewrite_last(by_slot, roots);
  }

 private:
  lowering::Compute& last() const { return std::get<lowering::Compute>(segment_.steps.back()); }

  Value output_at(std::size_t slot) const {
    return program_.outputs.at(std::ranges::find(last().outputs, slot) - last().outputs.begin());
  }

  /// The model's inputs are the first slots, so their places are their slots.
  std::optional<std::size_t> input_at(Value value) const {
    const auto found = slot_of_.find(value);
    if (found == slot_of_.end() || segment_.slots[found->second].role != SlotInfo::Role::input) return std::nullopt;
    return found->second;
  }

  /// What the last program must still compute.
  std::vector<Value> roots_for(const std::map<std::size_t, Update*>& by_slot) const {
    std::vector<Value> roots;
    for (const lowering::Slot slot : last().outputs) {
      const std::vector<Value>& operands = program_[output_at(slot)].operands;
      if (!by_slot.contains(slot) || by_slot.at(slot)->kind == Update::Kind::replaces) {
        roots.push_back(output_at(slot));
      } else if (by_slot.at(slot)->kind != Update::Kind::keeps) {
        roots.insert(roots.end(), operands.begin() + 1, operands.end());
      }
    }
    return roots;
  }

  /// Shortens the input's slot, if all its readers take the same first rows.
  void crop(Update& update, const std::vector<Value>& roots) {
    const Value input = program_[output_at(update.rows)].operands[0];
    const auto reads_it = [&](const lowering::Step& step) {
      const auto* compute = std::get_if<lowering::Compute>(&step);
      return compute != nullptr && std::ranges::count(compute->inputs, update.link.input) != 0;
    };
    if (std::ranges::count_if(segment_.steps, reads_it) != 1 || std::ranges::count(roots, input) != 0) return;
    if (cone_.empty()) cone_ = ir::cone_of(program_, roots, [](Value) { return false; });
    const ir::Sizes strides = dense_strides(update.shape);
    std::optional<ir::Size> rows;
    for (const Value value : cone_) {
      const ir::Node& node = program_[value];
      if (std::ranges::count(node.operands, input) == 0) continue;
      if (node.op != Op::view || node.offset != 0 || only_difference(node.shape, update.shape) != update.axis) return;
      for (std::size_t axis = 0; axis < strides.size(); ++axis) {
        if (node.shape[axis] != 1 && node.strides[axis] != strides[axis]) return;
      }
      if (rows && *rows != node.shape[update.axis]) return;
      rows = node.shape[update.axis];
    }
    forms_[update.link.input] = {update.axis, rows.value_or(0)};
    segment_.slots[update.link.input].shape[update.axis] = rows.value_or(0);
    update.is_cropped = true;
  }

  std::map<Value, InputForm> forms_in(const lowering::Compute& step) const {
    std::map<Value, InputForm> forms;
    for (std::size_t i = 0; i < step.inputs.size(); ++i) {
      if (const auto form = forms_.find(step.inputs[i]); form != forms_.end())
        forms[segment_.programs[step.program].inputs[i]] = form->second;
    }
    return forms;
  }

  void relay(const lowering::Compute& step) {
    const std::map<Value, InputForm> forms = forms_in(step);
    if (forms.empty()) return;
    ir::Program& program = segment_.programs[step.program];
    Relaid copy{program, program.outputs, forms};
    std::vector<Value> outputs = program.outputs;
    for (Value& output : outputs) output = copy(output);
    program = std::move(copy.builder).finish(outputs);
  }

  /// For Update::spans. The ends are bounded here, so that a commit needs no check.
  static Value spans_of(Relaid& copy, const ir::Program& program, const ir::Node& update) {
    ir::Builder& builder = copy.builder;
    const Value starts = copy(update.operands[2]);
    const Value after =
        builder.map(ir::Function::add, {starts, builder.size(program[update.operands[1]].shape[update.axis])});
    const Value room = builder.map(ir::Function::min, {after, builder.size(update.shape[update.axis])});
    const Value ends = builder.map(ir::Function::min, {copy(update.operands[3]), room});
    const ir::Sizes column{builder[starts].size, 1};
    return builder.concat({builder.reshape(starts, column), builder.reshape(ends, column)}, 1);
  }

  void rewrite_last(const std::map<std::size_t, Update*>& by_slot, const std::vector<Value>& roots) {
    Relaid copy{program_, roots, forms_in(last())};
    ir::Builder& builder = copy.builder;
    std::vector<Value> outputs;
    std::vector<lowering::Slot> slots;
    std::map<std::pair<Value, SlotInfo::Role>, std::size_t> known_spans;  // A decoder's layers all have the same.
    for (const lowering::Slot slot : last().outputs) {
      const Value output = output_at(slot);
      const ir::Node& node = program_[output];
      builder.set_origins(node.origins);
      if (!by_slot.contains(slot)) {
        outputs.push_back(copy(output));
        slots.push_back(slot);
        continue;
      }
      Update& update = *by_slot.at(slot);
      if (update.kind == Update::Kind::keeps) {
        segment_.slots[slot].shape = {0};
        continue;
      }
      std::vector<Value> parts{output};
      if (update.kind == Update::Kind::appends) parts.assign(node.operands.begin() + 1, node.operands.end());
      if (update.kind == Update::Kind::overwrites) parts = {node.operands[1]};
      for (Value& part : parts) part = builder.transpose(copy(part), leading(std::ssize(node.shape), update.axis));
      outputs.push_back(parts.size() == 1 ? parts[0] : builder.concat(parts, 0));
      slots.push_back(slot);
      if (!is_nibble(update.type)) segment_.slots[slot].shape = builder.shape(outputs.back());
      if (update.kind != Update::Kind::overwrites) continue;
      const Value spans = spans_of(copy, program_, node);
      const SlotInfo::Role role = segment_.slots[slot].role;
      const auto [entry, is_new] = known_spans.try_emplace({spans, role}, segment_.slots.size());
      update.spans = entry->second;
      if (!is_new) continue;
      segment_.slots.push_back({role, ElementType::int64, builder.shape(spans)});
      outputs.push_back(spans);
      slots.push_back(update.spans);
    }
    program_ = std::move(builder).finish(outputs);
    last().outputs = slots;
  }

  lowering::Segment& segment_;
  ir::Program& program_;  ///< The last, which writes all the model's outputs.
  std::map<Value, lowering::Slot> slot_of_;
  std::map<lowering::Slot, InputForm> forms_;
  std::vector<Value> cone_;
};

/// Takes the slot from the model's output.
Update update_in(lowering::Segment& segment, std::size_t slot, Link link, Sharing sharing) {
  SlotInfo& info = segment.slots[slot];
  info.role = sharing == Sharing::host ? SlotInfo::Role::read_back : SlotInfo::Role::device;
  return {.link = link, .sharing = sharing, .type = info.type, .shape = info.shape, .rows = slot};
}

}  // namespace

Updates plan_updates(lowering::Segment& segment, bool follows_cut, const std::vector<Link>& state,
                     const FindSharing& find_sharing) {
  std::map<std::size_t, std::size_t> outputs;  // Their slots, by place.
  for (std::size_t slot = 0; slot < segment.slots.size(); ++slot) {
    if (segment.slots[slot].role == SlotInfo::Role::output) outputs[segment.slots[slot].place] = slot;
  }
  Updates updates;
  for (const Link& link : state)
    updates.all.push_back(update_in(segment, outputs.extract(link.output).mapped(), link, Sharing::state));
  if (follows_cut) return updates;

  Planner planner{segment};
  const std::vector<std::size_t> guarded = segment.assumptions.inputs();
  for (const auto& [place, slot] : outputs) {
    const std::optional<std::size_t> input = planner.overwritten_by(slot);
    if (!input || std::ranges::count(state, *input, &Link::input) != 0 || std::ranges::count(guarded, *input) != 0)
      continue;
    const Link link{*input, place};
    if (const Sharing sharing = find_sharing ? find_sharing(link) : Sharing::none; sharing != Sharing::none) {
      updates.all.push_back(update_in(segment, slot, link, sharing));
    } else {
      updates.unshared.push_back(link);
    }
  }
  for (Update& update : updates.all) planner.refine(update);
  planner.rewrite(updates.all);
  return updates;
}

}  // namespace reprise::plan
