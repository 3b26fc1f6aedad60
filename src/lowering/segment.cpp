#include "lowering/segment.hpp"

#include <span>

#include "core/shape.hpp"

namespace reprise::lowering {
namespace {

void walk(std::span<const Step> steps, const std::vector<SlotInfo>& slots, const Locate& locate,
          std::vector<Iteration>& iterations, const VisitRun& visit, const VisitConditional& visit_conditional) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (const auto* conditional = std::get_if<Conditional>(&steps[i])) {
      if (!visit_conditional) continue;
      visit_conditional(*conditional, locate, [&] {
        walk(steps.subspan(i + 1, conditional->length), slots, locate, iterations, visit, visit_conditional);
      });
      i += conditional->length;
      continue;
    }
    const auto* repeat = std::get_if<Repeat>(&steps[i]);
    if (repeat == nullptr) {
      visit(std::get<Compute>(steps[i]), locate, iterations);
      continue;
    }
    const std::int64_t most = repeat->iterations.most();
    for (std::int64_t iteration = 0; iteration < most; ++iteration) {
      const Locate in_iteration = [&](Slot slot) -> SlotAddress {
        for (const auto& [one, other] : repeat->swaps) {
          if (iteration % 2 == 1 && (slot == one || slot == other)) return {slot == one ? other : one};
        }
        for (const auto& [row, all] : repeat->rows) {
          if (slot == row) return {all, bytes_of(slots[all].type, slots[all].shape[1].fixed()) * iteration};
        }
        return locate(slot);
      };
      iterations.push_back({repeat, iteration});
      walk(steps.subspan(i + 1, repeat->length), slots, in_iteration, iterations, visit, visit_conditional);
      iterations.pop_back();
    }
    i += repeat->length;
  }
}

}  // namespace

const Conditional* find_conditional(std::span<const Step> steps, bool only_loops) {
  for (const Step& step : steps) {
    const auto* found = std::get_if<Conditional>(&step);
    if (found != nullptr && (!only_loops || found->kind == Conditional::Kind::run_while)) return found;
  }
  return nullptr;
}

ir::Size SlotInfo::live_bytes() const { return ceil_div(ir::product(shape) * bytes_of(type, 2), 2); }

std::optional<Slot> Segment::read_back() const {
  if (const auto* read = std::get_if<ReadBack>(&end)) return read->slot;
  const auto* test = std::get_if<LoopTest>(&end);
  return test != nullptr ? test->condition : std::nullopt;
}

std::optional<std::size_t> Segment::rejoins() const {
  const auto* test = std::get_if<LoopTest>(&end);
  return test != nullptr ? test->rejoins : std::nullopt;
}

void Segment::assign_symbols(std::span<std::int64_t> values) const {
  const auto* test = std::get_if<LoopTest>(&end);
  if (test == nullptr || test->assignments.empty()) return;
  const std::vector<std::int64_t> old{values.begin(), values.end()};
  for (const auto& [symbol, size] : test->assignments) values[symbol] = size.at(old);
}

void for_each_run(const std::vector<Step>& steps, const std::vector<SlotInfo>& slots, const VisitRun& visit,
                  const VisitConditional& visit_conditional) {
  const Locate in_place = [](Slot slot) { return SlotAddress{slot}; };
  std::vector<Iteration> iterations;
  walk(steps, slots, in_place, iterations, visit, visit_conditional);
}

bool enter(std::span<const Iteration> iterations, std::span<std::int64_t> values) {
  bool is_live = true;
  for (const auto& [repeat, number] : iterations) {
    is_live = is_live && number < repeat->iterations.at(values);
    values[repeat->counter] = number;
  }
  return is_live;
}

}  // namespace reprise::lowering
