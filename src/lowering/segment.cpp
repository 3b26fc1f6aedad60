#include "lowering/segment.hpp"

#include <span>

#include "core/shape.hpp"

namespace reprise::lowering {
namespace {

using Visit = std::function<void(const Compute&, const Locate&)>;

void walk(std::span<const Step> steps, const std::vector<SlotInfo>& slots, const Locate& locate, const Visit& visit) {
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const auto* repeat = std::get_if<Repeat>(&steps[i]);
    if (repeat == nullptr) {
      visit(std::get<Compute>(steps[i]), locate);
      continue;
    }
    for (std::int64_t iteration = 0; iteration < repeat->iterations; ++iteration) {
      const Locate in_iteration = [&](Slot slot) -> SlotAddress {
        for (const auto& [one, other] : repeat->swaps) {
          if (iteration % 2 == 1 && (slot == one || slot == other)) return {slot == one ? other : one};
        }
        for (const auto& [row, all] : repeat->rows) {
          if (slot == row) return {all, slots[all].bytes() / repeat->iterations * iteration};
        }
        return locate(slot);
      };
      walk(steps.subspan(i + 1, repeat->length), slots, in_iteration, visit);
    }
    i += repeat->length;
  }
}

}  // namespace

std::size_t SlotInfo::bytes() const { return bytes_of(type, element_count(shape)); }

std::optional<Slot> Segment::read_back() const {
  if (const auto* read = std::get_if<ReadBack>(&end)) return read->slot;
  const auto* test = std::get_if<LoopTest>(&end);
  return test != nullptr ? test->condition : std::nullopt;
}

std::optional<std::size_t> Segment::rejoins() const {
  const auto* test = std::get_if<LoopTest>(&end);
  return test != nullptr ? test->rejoins : std::nullopt;
}

void for_each_run(const std::vector<Step>& steps, const std::vector<SlotInfo>& slots, const Visit& visit) {
  walk(
      steps, slots, [](Slot slot) { return SlotAddress{slot}; }, visit);
}

}  // namespace reprise::lowering
