// What both versions' readers share. Checksums find damage; these checks keep a wrong file from crashing the reader.
#include <algorithm>
#include <set>

#include "onnx/element_type.hpp"
#include "plan/stored/manifest.hpp"

namespace reprise::plan {
namespace {

using compiler::Buffer;
using lowering::SlotInfo;

bool all_below(const std::vector<std::size_t>& indices, std::size_t count) {
  return std::ranges::all_of(indices, [&](std::size_t index) { return index < count; });
}

bool lies_in(std::size_t offset, std::size_t bytes, std::size_t whole) {
  return offset <= whole && bytes <= whole - offset;
}

class PlanChecker {
 public:
  PlanChecker(const Plan& plan, const StoredModel& model) : plan_{plan}, graph_{model.ends.graph} {
    for (const StoredModel::Module& module : model.modules)
      functions_.insert(module.functions.begin(), module.functions.end());
  }

  void run() {
    require(!plan_.segments.empty() && plan_.signature.size() == graph_.inputs.size(), "a plan's list of inputs");
    const std::vector<SlotInfo>& slots = plan_.first().lowered.slots;
    std::size_t symbols = 0;
    for (std::size_t place = 0; place < graph_.inputs.size(); ++place) {
      const ops::InputSignature& input = plan_.signature[place];
      require(place < slots.size() && slots[place].role == SlotInfo::Role::input && slots[place].place == place &&
                  (input.ranges.empty() || input.ranges.size() == input.shape.size()),
              "an input's slot");
      for (std::size_t axis = 0; axis < input.shape.size(); ++axis) symbols += input.is_open(axis) ? 1 : 0;
    }
    require(symbols <= plan_.assumptions().example.size(), "the number of symbols");
    for (const Link& link : plan_.state) check(link);
    for (const auto& [id, segment] : plan_.segments) check(segment, plan_.path_to(id));
  }

 private:
  void check(const Link& link) const {
    require(link.input < graph_.inputs.size() && link.output < graph_.outputs.size(), "a link of the state");
  }
  bool is_node(int origin) const { return origin >= 0 && origin < std::ssize(plan_.node_names.all()); }

  void check(const Program& program) const {
    const compiler::Schedule& schedule = program.schedule;
    const std::size_t count = schedule.buffers.size();
    require(all_below(schedule.inputs, count) && all_below(schedule.outputs, count), "a program's list of buffers");
    for (const Buffer& buffer : schedule.buffers) {
      require(buffer.kind != Buffer::Kind::arena || lies_in(buffer.offset, buffer.bytes, schedule.arena_bytes),
              "a buffer's place in the arena");
    }
    require(program.calls.size() == schedule.launches.size(), "the list of launches");
    for (std::size_t i = 0; i < program.calls.size(); ++i) {
      const compiler::Launch& launch = schedule.launches[i];
      const auto is_known = [&](const compiler::IntegerArgument& each) {
        return !each.is_buffer || static_cast<std::size_t>(each.value) < count;
      };
      require(all_below(launch.buffers, count) && std::ranges::all_of(program.calls[i].integers, is_known),
              "a launch's buffer");
      require(functions_.contains(program.calls[i].function), "a kernel's name");
      require(std::ranges::all_of(launch.origins, [&](int each) { return is_node(each); }), "a launch's node");
    }
  }

  void check(const lowering::Assumptions& assumed, const Segment& segment) const {
    const std::size_t symbols = assumed.example.size();
    require(assumed.guards.ranges.size() == symbols && assumed.names.size() == symbols, "the list of symbols");
    if (segment.parent) {
      const lowering::Segment& parent = plan_.segments.at(*segment.parent).lowered;
      const std::size_t answered = parent.answer_defines_symbols ? segment.parent_answer.size() : 0;
      require(parent.assumptions.example.size() + answered <= symbols, "the number of symbols");
    }
    for (const lowering::Derivation& each : assumed.derivations) {
      require(lies_in(each.symbols_before, each.defines_symbols ? each.result.size() : 0, symbols) &&
                  each.program.outputs.size() == 1 && each.inputs.size() == each.program.inputs.size() &&
                  all_below(each.inputs, segment.parent ? 0 : graph_.inputs.size()),
              "a derivation");
    }
  }

  void check_steps(const Segment& segment, const std::vector<SlotInfo>& slots) const {
    const std::vector<lowering::Step>& steps = segment.lowered.steps;
    std::vector ends{steps.size()};  // Of the loops and conditionals round a step.
    for (std::size_t i = 0; i < steps.size(); ++i) {
      if (const auto* step = std::get_if<lowering::Compute>(&steps[i])) {
        require(step->program < segment.programs.size(), "a step's program");
        const compiler::Schedule& schedule = segment.programs[step->program].schedule;
        require(step->inputs.size() == schedule.inputs.size() && step->outputs.size() == schedule.outputs.size() &&
                    all_below(step->inputs, slots.size()) && all_below(step->outputs, slots.size()),
                "a step's slot");
        continue;
      }
      while (ends.back() <= i) ends.pop_back();
      const auto nests = [&](std::size_t length) {
        if (length >= ends.back() - i) return false;
        ends.push_back(i + 1 + length);
        return true;
      };
      if (const auto* conditional = std::get_if<lowering::Conditional>(&steps[i])) {
        require(nests(conditional->length) && conditional->condition < slots.size() &&
                    slots[conditional->condition].role == SlotInfo::Role::device &&
                    std::cmp_less(conditional->origin, plan_.node_names.all().size()) && conditional->origin >= 0,
                "a conditional");
        continue;
      }
      const auto& repeat = std::get<lowering::Repeat>(steps[i]);
      require(nests(repeat.length) && repeat.counter < segment.lowered.assumptions.example.size(), "a loop");
      for (const auto& [one, other] : repeat.swaps) require(all_below({one, other}, slots.size()), "a loop's slot");
      for (const auto& [row, all] : repeat.rows)
        require(all_below({row, all}, slots.size()) && slots[all].shape.size() == 2, "a loop's slot");
    }
  }

  void check(const Segment& segment, const std::vector<SegmentId>& path) const {
    const lowering::Segment& lowered = segment.lowered;
    std::vector<SlotInfo> slots;
    std::set<lowering::Accumulator> accumulators;
    for (const SegmentId id : path) {
      const lowering::Segment& each = plan_.segments.at(id).lowered;
      slots.insert(slots.end(), each.slots.begin(), each.slots.end());
      accumulators.insert(each.resets.begin(), each.resets.end());
    }
    std::set<std::size_t> outputs;
    for (const SlotInfo& slot : lowered.slots) {
      if (slot.role == SlotInfo::Role::input) require(slot.place < graph_.inputs.size(), "an input's place");
      if (slot.role == SlotInfo::Role::output) outputs.insert(slot.place);
    }
    for (const Update& update : segment.updates.all) {
      check(update.link);
      const auto rank = static_cast<std::size_t>(std::max(std::ssize(update.shape), std::ptrdiff_t{1}));
      require(all_below({update.rows, update.spans}, lowered.slots.size()) &&
                  all_below({static_cast<std::size_t>(update.axis), static_cast<std::size_t>(update.lead)}, rank),
              "an update");
      outputs.insert(update.link.output);
    }
    const std::size_t wanted = lowered.is_last() ? graph_.outputs.size() : 0;
    require(outputs.size() == wanted && (wanted == 0 || *outputs.rbegin() == wanted - 1) &&
                segment.updates.all.size() == (lowered.is_last() ? plan_.state.size() : 0),
            "the list of outputs");
    check(lowered.assumptions, segment);
    for (const Program& program : segment.programs) check(program);
    check_steps(segment, slots);
    for (const auto* transfers : {&lowered.collects, &lowered.appends}) {
      for (const auto& [accumulator, slot] : *transfers)
        require(accumulators.contains(accumulator) && slot < slots.size(), "a loop's rows");
    }
    require(lowered.is_last() || is_node(lowered.origin), "a cut's node");
    require(lowered.read_back().value_or(0) < std::max<std::size_t>(slots.size(), 1), "a cut's slot");
    if (const auto* measure = std::get_if<lowering::Measure>(&lowered.end))
      require(accumulators.contains(measure->accumulator), "a loop's rows");
    if (const auto* test = std::get_if<lowering::LoopTest>(&lowered.end)) {
      const auto is_symbol = [&](const auto& each) { return each.first < lowered.assumptions.example.size(); };
      require(accumulators.contains(test->accumulator) && std::ranges::all_of(test->assignments, is_symbol) &&
                  (!test->rejoins || *test->rejoins < path.size() - 1),
              "a loop's test");
    }
  }

  const Plan& plan_;
  const onnx::Graph& graph_;
  std::set<std::string_view> functions_;
};

}  // namespace

void read_plans(const Json& manifest, const SharedBytes& constants, StoredModel& model) {
  (manifest.at("version") == 1 ? read_flat : read_trees)(manifest, constants, model);
  require(!model.plans.empty(), "the list of plans");
  for (const Plan& plan : model.plans) PlanChecker{plan, model}.run();
}

void set_constant(compiler::Schedule& schedule, Buffer& buffer, const SharedBytes& constants) {
  require(lies_in(buffer.offset, buffer.bytes, constants.bytes.size()), "a constant's place");
  const auto size = static_cast<std::int64_t>(buffer.bytes);
  const Digest key{buffer.offset, buffer.bytes};
  buffer.value = {static_cast<std::int32_t>(schedule.program.nodes.size())};
  schedule.program.nodes.push_back(
      {.type = ElementType::uint8,
       .shape = {size},
       .data =
           Tensor{ElementType::uint8, {size}, constants.bytes.subspan(buffer.offset, buffer.bytes), constants.owner},
       .identity = key,
       .size = size,
       .is_constant = true,
       .key = key});
}

ElementType type_named(std::string_view name) {
  for (int number = 1; number <= static_cast<int>(ElementType::int4); ++number) {
    if (const auto type = static_cast<ElementType>(number); name_of(type) == name && !onnx::lacking_type(number))
      return type;
  }
  fail(ErrorCode::invalid_model, "there is no type '{}'", name);
}

}  // namespace reprise::plan
