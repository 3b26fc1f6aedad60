#include "plan/stored/flatten.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/log.hpp"
#include "core/printable.hpp"
#include "core/shape.hpp"
#include "ir/host_weights.hpp"
#include "plan/size_words.hpp"

namespace reprise::plan {
namespace {

using compiler::Buffer;
using Role = lowering::SlotInfo::Role;

std::size_t padded(std::size_t bytes) { return round_up(static_cast<std::int64_t>(bytes), compiler::kBufferAlignment); }

class Flattener {
 public:
  Flattener(const Plan& plan, const onnx::Graph& graph) : plan_{plan}, graph_{graph}, segment_{plan.first().lowered} {}

  FlatPlan run() && {
    for (const lowering::SlotInfo& slot : segment_.slots) slot_buffers_.push_back(add_slot(slot));
    const std::size_t scratch = flat_.arena_bytes;
    flat_.arena_bytes += plan_.arena_bytes();
    std::map<std::size_t, std::vector<std::size_t>> buffers_of;
    for (const ProgramStep& each : program_steps(plan_))
      buffers_of[each.step.program] = add_own_buffers(each.program, scratch);
    const SizeWords layout{plan_.first()};
    std::vector<std::int32_t> words(layout.count());
    layout.fill(plan_.assumptions().example, words);
    const std::size_t word_buffer = words.empty() ? 0 : add_constant(view(words, {std::ssize(words)}));
    std::size_t run = 0;
    lowering::for_each_run(segment_.steps, segment_.slots,
                           [&](const lowering::Compute& step, const lowering::Locate& locate, auto /*iterations*/) {
                             const Program& program = plan_.first().programs[step.program];
                             std::vector<std::size_t>& buffers = buffers_of.at(step.program);
                             const auto bind = [&](const std::vector<std::size_t>& ends,
                                                   const std::vector<lowering::Slot>& slots) {
                               for (std::size_t i = 0; i < ends.size(); ++i) {
                                 buffers[ends[i]] = buffer_at(locate(slots[i]), slots[i]);
                                 flat_.buffers[buffers[ends[i]]].streamed =
                                     segment_.steps.size() == 1 && program.schedule.buffers[ends[i]].streamed;
                               }
                             };
                             bind(program.schedule.inputs, step.inputs);
                             bind(program.schedule.outputs, step.outputs);
                             for (std::size_t i = 0; i < program.schedule.launches.size(); ++i) {
                               FlatPlan::Launch& launch = flat_.launches.emplace_back(FlatPlan::Launch{&program, i});
                               for (const std::size_t buffer : program.schedule.launches[i].buffers)
                                 launch.buffers.push_back(buffers[buffer]);
                               if (!program.calls[i].words.empty())
                                 launch.words = {word_buffer, layout.of_launch(run, i)};
                             }
                             ++run;
                           });
    return std::move(flat_);
  }

 private:
  std::size_t add(Buffer::Kind kind, std::size_t bytes, std::size_t offset = 0) {
    flat_.buffers.push_back({.kind = kind, .bytes = bytes, .offset = offset});
    flat_.alignment = std::gcd(flat_.alignment, offset);
    return flat_.buffers.size() - 1;
  }

  std::size_t add_constant(const Tensor& value) {
    const std::size_t offset = flat_.constants.size();
    flat_.constants.insert(flat_.constants.end(), value.bytes().begin(), value.bytes().end());
    flat_.constants.resize(padded(flat_.constants.size()));
    return add(Buffer::Kind::constant, value.bytes().size(), offset);
  }

  std::size_t add_slot(const lowering::SlotInfo& slot) {
    if (slot.role == Role::input && plan_.guards_input(slot.place)) {
      log::info("the input '{}' decides a shape, so its value is now part of the plan",
                printable(graph_.inputs[slot.place].name));
      return add_constant(*plan_.signature[slot.place].value);
    }
    if (slot.role == Role::input)
      return flat_.inputs.emplace_back(FlatPlan::Port{slot, add(Buffer::Kind::input, slot.bytes())}).buffer;
    if (slot.role == Role::output)
      return flat_.outputs.emplace_back(FlatPlan::Port{slot, add(Buffer::Kind::output, slot.bytes())}).buffer;
    const std::size_t offset = flat_.arena_bytes;
    flat_.arena_bytes += padded(slot.bytes());
    return add(Buffer::Kind::arena, slot.bytes(), offset);
  }

  /// Maps each of the program's buffers to one of the flat plan. Each step binds the inputs and outputs later.
  std::vector<std::size_t> add_own_buffers(const Program& program, std::size_t scratch) {
    ir::WeightEvaluator evaluator{program.schedule.program};
    std::vector<std::size_t> buffers;
    for (const Buffer& buffer : program.schedule.buffers) {
      std::size_t& id = buffers.emplace_back();
      if (buffer.kind == Buffer::Kind::arena) id = add(buffer.kind, buffer.bytes, scratch + buffer.offset);
      if (buffer.kind == Buffer::Kind::constant) id = add_constant(evaluator.evaluate(buffer.value));
      if (buffer.kind == Buffer::Kind::status) id = *(status_ = status_ ? *status_ : add(buffer.kind, buffer.bytes));
    }
    return buffers;
  }

  std::size_t buffer_at(const lowering::SlotAddress& address, lowering::Slot wanted) {
    const std::size_t whole = slot_buffers_[address.slot];
    if (segment_.slots[wanted].role != Role::row) return whole;
    return add(Buffer::Kind::arena, segment_.slots[wanted].bytes(), flat_.buffers[whole].offset + address.offset);
  }

  const Plan& plan_;
  const onnx::Graph& graph_;
  const lowering::Segment& segment_;
  FlatPlan flat_;
  std::vector<std::size_t> slot_buffers_;
  std::optional<std::size_t> status_;
};

}  // namespace

FlatPlan flatten(const Plan& plan, const onnx::Graph& graph) { return Flattener{plan, graph}.run(); }

}  // namespace reprise::plan
