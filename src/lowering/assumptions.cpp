#include "lowering/assumptions.hpp"

#include <algorithm>
#include <set>

#include "core/tensor.hpp"
#include "ir/evaluator.hpp"
#include "ir/extract.hpp"
#include "reprise/error.hpp"

namespace reprise::lowering {
namespace {

void for_each_argument(const Derivation& derivation, ir::SymbolValues values, const InputValues& value_of,
                       const auto& visit) {
  visit(std::as_bytes(values.first(derivation.symbols_before)));
  for (const std::size_t place : derivation.inputs) visit(value_of(place).bytes());
}

/// Whether the guards hold that involve only the first `count` symbols.
bool hold_for_first(const ir::Guards& guards, ir::SymbolValues values, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    if (!guards.ranges[i].contains(values[i])) return false;
  }
  return std::ranges::all_of(guards.conditions, [&](const ir::Guards::Condition& condition) {
    bool is_later = false;
    ir::for_each_symbol(condition.size, [&](std::size_t number) { is_later = is_later || number >= count; });
    return is_later || condition.holds(values);
  });
}

}  // namespace

Tensor Derivation::evaluate(ir::SymbolValues values, const InputValues& value_of) const {
  const ir::Program fixed = ir::specialize(program, values);
  const auto read = [&](std::int64_t index) {
    // The IR sees a 4-bit tensor as bytes.
    const ir::Node& node = fixed[fixed.inputs[index]];
    const std::span<const std::byte> bytes = value_of(inputs[index]).bytes();
    return Tensor{node.type, ir::fixed(node.shape), bytes};
  };
  return clone(ir::Evaluator{fixed, read}.evaluate(fixed.outputs[0]));
}

void Derivation::remember(ir::SymbolValues values, const InputValues& value_of) {
  arguments.clear();
  for_each_argument(*this, values, value_of, [&](std::span<const std::byte> bytes) {
    arguments.insert(arguments.end(), bytes.begin(), bytes.end());
  });
}

bool Derivation::update(const ir::Guards& guards, ir::SymbolValues values, const InputValues& value_of) {
  std::span<const std::byte> rest = arguments;
  bool is_unchanged = true;
  for_each_argument(*this, values, value_of, [&](std::span<const std::byte> bytes) {
    is_unchanged = is_unchanged && bytes.size() <= rest.size() && std::ranges::equal(bytes, rest.first(bytes.size()));
    if (is_unchanged) rest = rest.subspan(bytes.size());
  });
  if (is_unchanged) return true;
  // The program relies on the guards: without them its shapes may not fit each other, or may be huge.
  if (!hold_for_first(guards, values, symbols_before)) return false;
  try {
    Tensor next = evaluate(values, value_of);
    if (next.shape() != result.shape()) return false;
    if (!defines_symbols && !std::ranges::equal(next.bytes(), result.bytes())) return false;
    result = std::move(next);
  } catch (const Error&) {
    return false;  // Lowering again will report it with the node's name.
  }
  remember(values, value_of);
  return true;
}

bool Assumptions::hold(std::vector<std::int64_t>& values, std::size_t known, const InputValues& value_of) {
  // Most plans that are tried are for another bucket.
  for (std::size_t i = 0; i < known; ++i) {
    if (!guards.ranges[i].contains(values[i])) return false;
  }
  values.resize(known);
  values.insert(values.end(), example.begin() + static_cast<std::ptrdiff_t>(known), example.end());
  for (Derivation& derivation : derivations) {
    if (!derivation.update(guards, values, value_of)) return false;
    if (derivation.defines_symbols)
      std::ranges::copy(derivation.result.values<std::int64_t>(), &values[derivation.symbols_before]);
  }
  return guards.hold(values);
}

std::vector<std::size_t> Assumptions::inputs() const {
  std::set<std::size_t> places;
  for (const Derivation& derivation : derivations) places.insert(derivation.inputs.begin(), derivation.inputs.end());
  return {places.begin(), places.end()};
}

}  // namespace reprise::lowering
