#include "cli/flat_plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "cli/text.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/shape.hpp"
#include "ir/host_weights.hpp"

namespace reprise::cli {
namespace {

using compiler::Buffer;
using Role = ops::SlotInfo::Role;

std::size_t padded(std::size_t bytes) { return round_up(static_cast<std::int64_t>(bytes), compiler::kBufferAlignment); }

class Flattener {
 public:
  explicit Flattener(const Compilation& compilation) : compilation_{compilation}, segment_{compilation.segments[0]} {}

  FlatPlan run() && {
    for (const ops::SlotInfo& slot : segment_.slots) slot_buffers_.push_back(add_slot(slot));
    const std::size_t scratch = plan_.arena_bytes;
    plan_.arena_bytes += compilation_.arena_bytes();
    std::map<std::size_t, std::pair<const Part*, std::vector<std::size_t>>> parts;
    for (const Part& part : compilation_.parts) parts[part.step.program] = {&part, add_own_buffers(part, scratch)};
    ops::for_each_run(segment_.steps, segment_.slots, [&](const ops::Compute& step, const ops::Locate& locate) {
      auto& [part, buffers] = parts.at(step.program);
      const auto bind = [&, &to = buffers](const std::vector<std::size_t>& ends, const std::vector<ops::Slot>& slots) {
        for (std::size_t i = 0; i < ends.size(); ++i) to[ends[i]] = buffer_at(locate(slots[i]), slots[i]);
      };
      bind(part->schedule.inputs, step.inputs);
      bind(part->schedule.outputs, step.outputs);
      for (std::size_t i = 0; i < part->schedule.launches.size(); ++i) {
        FlatPlan::Launch& launch = plan_.launches.emplace_back(FlatPlan::Launch{part, i});
        for (const std::size_t buffer : part->schedule.launches[i].buffers) launch.buffers.push_back(buffers[buffer]);
      }
    });
    return std::move(plan_);
  }

 private:
  std::size_t add(Buffer::Kind kind, std::size_t bytes, std::size_t offset = 0) {
    plan_.buffers.push_back({.kind = kind, .bytes = bytes, .offset = offset});
    plan_.alignment = std::gcd(plan_.alignment, offset);
    return plan_.buffers.size() - 1;
  }

  std::size_t add_constant(const Tensor& value) {
    const std::size_t offset = plan_.constants.size();
    plan_.constants.insert(plan_.constants.end(), value.bytes().begin(), value.bytes().end());
    plan_.constants.resize(padded(plan_.constants.size()));
    return add(Buffer::Kind::constant, value.bytes().size(), offset);
  }

  std::size_t add_slot(const ops::SlotInfo& slot) {
    if (slot.role == Role::random)
      fail(ErrorCode::unsupported, "the model draws random numbers, and a stored plan keeps nothing between runs");
    if (slot.role == Role::input && std::ranges::count(compilation_.fixed_inputs, slot.place) != 0) {
      log::info("the input '{}' decides a shape, so its value is now part of the plan",
                printable(compilation_.model.graph.inputs[slot.place].name));
      return add_constant(*compilation_.inputs[slot.place].value);
    }
    if (slot.role == Role::input)
      return plan_.inputs.emplace_back(FlatPlan::End{slot, add(Buffer::Kind::input, slot.bytes())}).buffer;
    if (slot.role == Role::output)
      return plan_.outputs.emplace_back(FlatPlan::End{slot, add(Buffer::Kind::output, slot.bytes())}).buffer;
    const std::size_t offset = plan_.arena_bytes;
    plan_.arena_bytes += padded(slot.bytes());
    return add(Buffer::Kind::arena, slot.bytes(), offset);
  }

  /// By the schedule's buffers. Its inputs and outputs are left open.
  std::vector<std::size_t> add_own_buffers(const Part& part, std::size_t scratch) {
    ir::WeightEvaluator evaluator{part.schedule.program};
    std::vector<std::size_t> buffers;
    for (const Buffer& buffer : part.schedule.buffers) {
      std::size_t& id = buffers.emplace_back();
      if (buffer.kind == Buffer::Kind::arena) id = add(buffer.kind, buffer.bytes, scratch + buffer.offset);
      if (buffer.kind == Buffer::Kind::constant) id = add_constant(evaluator.evaluate(buffer.value));
      if (buffer.kind == Buffer::Kind::status) id = *(status_ = status_ ? *status_ : add(buffer.kind, buffer.bytes));
    }
    return buffers;
  }

  std::size_t buffer_at(const ops::SlotAddress& address, ops::Slot wanted) {
    const std::size_t whole = slot_buffers_[address.slot];
    if (segment_.slots[wanted].role != Role::row) return whole;
    return add(Buffer::Kind::arena, segment_.slots[wanted].bytes(), plan_.buffers[whole].offset + address.offset);
  }

  const Compilation& compilation_;
  const ops::Segment& segment_;
  FlatPlan plan_;
  std::vector<std::size_t> slot_buffers_;
  std::optional<std::size_t> status_;
};

}  // namespace

FlatPlan flatten(const Compilation& compilation) {
  const ops::Segment& first = compilation.segments[0];
  if (!first.is_last()) {
    fail(ErrorCode::unsupported, "a stored plan has no cuts, but node {}", compilation.reason_for(first));
  }
  return Flattener{compilation}.run();
}

}  // namespace reprise::cli
