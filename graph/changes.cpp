// Changes to an executable's nodes. They are recorded at once, and reach the driver at the next run as one update for
// each changed node.

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "graph/argument_check.hpp"
#include "graph/executable_state.hpp"
#include "graph/hidden_pointers.hpp"
#include "graph/transfers.hpp"
#include "module/type_check.hpp"

namespace reprise {
namespace detail {
namespace {

using Kind = Arguments::Kind;

/// The index in state.nodes of the user's kernel `node`. Throws if it is not a kernel.
std::size_t find_kernel(const ExecutableState& state, Node node) {
  const std::size_t size = state.nodes.size() - state.head;
  if (node.index >= size) fail(ErrorCode::invalid_argument, "there is no node {} in a graph of {}", node.index, size);
  if (node.count != 1) {
    fail(ErrorCode::invalid_argument, "node {} is an embedded graph; name one of its nodes with []", node.index);
  }
  const RecordedNode& found = state.nodes[node.index + state.head];
  if (!std::holds_alternative<KernelNode>(found.work) || found.service != RecordedNode::Service::none) {
    fail(ErrorCode::invalid_argument, "node {} ({}) is not a kernel; rebind changes the memory of copies and fills",
         node.index, name_of(found));
  }
  return node.index + state.head;
}

KernelNode& kernel_at(ExecutableState& state, std::size_t place) {
  return std::get<KernelNode>(state.nodes[place].work);
}

const Arguments::Slot& find_slot(const KernelNode& kernel, std::size_t index, Kind given) {
  const std::vector<Arguments::Slot>& slots = kernel.arguments.slots();
  if (index >= slots.size()) {
    fail(ErrorCode::invalid_argument, "kernel '{}' takes {} arguments, so there is none at index {}",
         kernel.function.name(), slots.size(), index);
  }
  if (slots[index].kind != given) {
    static constexpr std::array kNames{"a value", "memory", "a Param"};
    fail(ErrorCode::invalid_argument, "argument {} of '{}' is {}, and cannot be changed to {}", index,
         kernel.function.name(), kNames[static_cast<int>(slots[index].kind)], kNames[static_cast<int>(given)]);
  }
  return slots[index];
}

void note_change(ExecutableState& state, std::size_t place) {
  if (state.is_changed[place]) return;
  state.changed.push_back(place);
  state.is_changed[place] = true;
}

void set_binding(ExecutableState& state, std::size_t place, Binding& binding, const Memory& memory) {
  note_change(state, place);
  if (Internal::state(binding.use.memory) != Internal::state(memory)) {
    if (!binding.is_fresh) state.retirement.keep(binding.use.memory);
    binding.is_fresh = true;
  }
  binding.use.memory = memory;
  // The node's `other_uses` described the old memory's pointers, and says nothing about the new memory's.
  if (may_hold_pointer(binding.use.element)) state.nodes[place].is_barrier = true;
  if (auto* kernel = std::get_if<KernelNode>(&state.nodes[place].work))
    kernel->arguments.set_pointer(*binding.argument, memory.device_address());
  state.memory_has_changed = true;
}

/// If `memory` lies within `from`, the range at the same offset in `to`.
std::optional<Memory> moved(const Memory& memory, const Memory& from, const Memory& to) {
  const auto begin = reinterpret_cast<std::uintptr_t>(memory.device_address());
  const auto base = reinterpret_cast<std::uintptr_t>(from.device_address());
  const std::size_t bytes = memory.size_bytes();
  if (std::max(begin, base) >= std::min(begin + bytes, base + from.size_bytes())) return std::nullopt;
  if (begin < base || begin + bytes > base + from.size_bytes()) {
    fail(ErrorCode::invalid_argument, "a node uses {} bytes that lie only partly in the memory to rebind", bytes);
  }
  return to.slice(begin - base, bytes);
}

struct Move {
  std::size_t place;
  Binding* binding;
  Memory to;
};

/// Rejects an attempt to swap two buffers with rebind(a, b) and rebind(b, a). After the first call the users of both
/// are at b, so the second would move them all. Sharing b counts as intended once a run has used it, unless the next
/// call goes back to a.
void refuse_half_a_swap(std::span<const Move> moves) {
  const auto rebind_of = [](const Move& move) { return move.binding->last_move.rebind; };
  if (std::ranges::count(moves, rebind_of(moves.front()), rebind_of) == std::ssize(moves)) return;
  for (const Move& guest : moves) {
    const Binding::Move& last = guest.binding->last_move;
    if (!last.is_pending && last.from != guest.to.device_address()) continue;
    for (const Move& host : moves) {
      if (rebind_of(host) == last.rebind || !overlap(host.binding->use.memory, guest.binding->use.memory)) continue;
      fail(ErrorCode::invalid_argument,
           "an earlier rebind made two buffers share this memory, and this one would move both; to swap buffers, "
           "use Executable::swap");
    }
  }
}

/// Replaces the part's driver graph. Runs that are already queued keep the old one.
void renew(ExecutableState& state, Part& part) {
  if (part.rounds) part.rounds->write_out();
  if (part.graph) {
    std::unique_ptr<DriverGraph> fresh = state.graph_for(part);
    state.retirement.keep(std::move(part.graph));
    part.graph = std::move(fresh);
  }
  part.is_stale = false;
}

/// The innermost part that holds the node.
Part& part_of(std::vector<Part>& parts, std::size_t place) {
  Part& part = *std::prev(std::ranges::upper_bound(parts, place, {}, &Part::first));
  const bool is_in_body = !part.body.empty() && place > part.first && place + 1 < part.first + part.count;
  return is_in_body ? part_of(part.body, place) : part;
}

/// What `rebind` is asked for.
struct Rebinding {
  const Memory& from;
  const Memory& to;
};

/// Throws unless every user of the memory can move.
std::vector<Move> find_moves(ExecutableState& state, std::span<const Rebinding> wanted, ValueType new_element) {
  const auto target_of = [&](const Memory& memory) -> std::optional<Memory> {
    for (const auto& [from, to] : wanted) {
      if (std::optional<Memory> part = moved(memory, from, to)) return part;
    }
    return std::nullopt;
  };
  for (const auto& [from, to] : wanted) {
    expect_on(state.device, to);
    if (from.size_bytes() != to.size_bytes())
      fail(ErrorCode::invalid_argument, "cannot rebind {} bytes to {}", from.size_bytes(), to.size_bytes());
  }
  std::vector<Move> moves;
  for (std::size_t place = state.head; place < state.nodes.size(); ++place) {
    RecordedNode& node = state.nodes[place];
    if (std::ranges::any_of(
            wanted, [&](const Rebinding& each) { return has_hidden_pointer_to(node, state.params, each.from); })) {
      fail(ErrorCode::invalid_argument,
           "node {} ({}) may reach that memory by a pointer that cannot be changed; give it a new value, or state "
           "its other_uses",
           place - state.head, name_of(node));
    }
    const auto* kernel = std::get_if<KernelNode>(&node.work);
    for (Binding& binding : node.bindings) {
      std::optional<Memory> part = target_of(binding.use.memory);
      if (!part) continue;
      if (!binding.argument) {
        fail(ErrorCode::invalid_argument, "node {} ({}) reaches that memory by a pointer that cannot be changed",
             place - state.head, name_of(node));
      }
      if (kernel != nullptr && node.service == RecordedNode::Service::none)
        check_memory(kernel->function, *binding.argument, state_of(kernel->function).type_at(*binding.argument),
                     new_element);
      moves.push_back({place, &binding, std::move(*part)});
    }
    if (has_two_sides(node)) {
      const Memory& source = node.bindings[0].use.memory;
      const Memory& target = node.bindings[1].use.memory;
      check_sides(node, target_of(source).value_or(source), target_of(target).value_or(target));
    }
  }
  if (moves.empty()) fail(ErrorCode::invalid_argument, "no node of this graph uses that memory");
  return moves;
}

/// Edges are never removed, so alternating between buffers costs one new graph in all, not one for each change.
void add_missing_edges(ExecutableState& state) {
  Edges merged = state.find_edges();
  if (merged == state.edges) return;
  for (std::size_t place = 0; place < merged.size(); ++place) {
    for (const std::size_t before : state.edges[place]) add_edge(merged[place], before);
  }
  drop_implied_edges(merged);
  if (merged == state.edges) return;
  std::swap(state.edges, merged);
  try {
    for (Part& part : state.parts) {
      if (part.graph) renew(state, part);
    }
  } catch (...) {
    // Restore the old edges, so that the next run tries again.
    std::swap(state.edges, merged);
    throw;
  }
  state.edges_are_a_chain = is_chain(state.edges);
}

}  // namespace

void ExecutableState::apply_changes() {
  state_of(device).activate();
  if (memory_has_changed && !edges_are_a_chain) add_missing_edges(*this);
  const bool updates_leak = state_of(device).is_amd();
  for (const std::size_t place : changed) {
    Part& part = part_of(parts, place);
    const bool is_of_conditional = nodes[place].is_conditional || std::holds_alternative<TestNode>(nodes[place].work);
    if (part.rounds || (is_of_conditional && part.graph && part.graph->has_conditionals())) part.is_stale = true;
    if (!part.graph || part.is_stale) continue;
    const KernelNode& kernel = kernel_at(*this, place);
    if (part.graph->has(place - part.first, kernel)) continue;
    const bool may_update = trust.updates && !(updates_leak && part.graph->is_spent());
    if (!may_update || !part.graph->update(place - part.first, kernel)) renew(*this, part);
  }
  for_each_part(parts, [&](Part& part) {
    if (part.is_stale) renew(*this, part);
  });
  for (const std::size_t place : changed) {
    is_changed[place] = false;
    if (!memory_has_changed) continue;
    for (Binding& binding : nodes[place].bindings) binding.is_fresh = binding.last_move.is_pending = false;
  }
  memory_has_changed = false;
  changed.clear();
  retirement.collect(*last_stream);
}

}  // namespace detail

void Executable::set_value(Node node, std::size_t index, std::span<const std::byte> value, detail::ValueType type) {
  const std::size_t place = detail::find_kernel(*state_, node);
  detail::KernelNode& kernel = detail::kernel_at(*state_, place);
  const detail::Arguments::Slot& slot = detail::find_slot(kernel, index, detail::Kind::value);
  if (value.size() != slot.size) {
    fail(ErrorCode::invalid_argument, "argument {} of '{}' has {} bytes, not {}", index, kernel.function.name(),
         slot.size, value.size());
  }
  detail::check_value(kernel.function, index, slot.type, type, value);
  // The node's `other_uses` described the old value's pointers, and says nothing about the new value's.
  if (!state_->nodes[place].is_barrier && !std::ranges::equal(value, kernel.arguments.value_of(slot)) &&
      detail::may_hide_pointer(state_->device, type, value)) {
    state_->nodes[place].is_barrier = state_->memory_has_changed = true;
  }
  detail::note_change(*state_, place);
  kernel.arguments.set(index, value);
}

void Executable::set_memory(Node node, std::size_t index, const Memory& memory, detail::ValueType element) {
  const std::size_t place = detail::find_kernel(*state_, node);
  const detail::KernelNode& kernel = detail::kernel_at(*state_, place);
  detail::find_slot(kernel, index, detail::Kind::memory);
  detail::expect_on(state_->device, memory);
  detail::check_memory(kernel.function, index, detail::state_of(kernel.function).type_at(index), element);
  detail::Binding& binding =
      *std::ranges::find(state_->nodes[place].bindings, std::optional{index}, &detail::Binding::argument);
  if (element.size != 0) binding.use.element = element;
  detail::set_binding(*state_, place, binding, memory);
  binding.last_move = {};
}

void Executable::set_geometry(Node node, const Geometry& geometry) {
  const std::size_t place = detail::find_kernel(*state_, node);
  detail::KernelNode& kernel = detail::kernel_at(*state_, place);
  detail::check_geometry(kernel.function, geometry, kernel.is_cooperative);
  detail::note_change(*state_, place);
  kernel.geometry = geometry;
}

void Executable::rebind_as(const Memory& from, const Memory& to, detail::ValueType new_element) {
  const std::vector<detail::Move> moves =
      detail::find_moves(*state_, std::array{detail::Rebinding{from, to}}, new_element);
  if (from.device_address() == to.device_address()) return;
  detail::refuse_half_a_swap(moves);
  ++state_->rebinds;
  for (const detail::Move& move : moves) {
    const void* before = move.binding->use.memory.device_address();
    detail::set_binding(*state_, move.place, *move.binding, move.to);
    move.binding->last_move = {state_->rebinds, before, true};
  }
}

void Executable::swap(const Memory& one, const Memory& other) {  // NOLINT(bugprone-exception-escape)
  if (detail::overlap(one, other)) fail(ErrorCode::invalid_argument, "cannot swap ranges that overlap");
  const std::array both{detail::Rebinding{one, other}, detail::Rebinding{other, one}};
  for (const detail::Move& move : detail::find_moves(*state_, both, {})) {
    detail::set_binding(*state_, move.place, *move.binding, move.to);
    move.binding->last_move = {};
  }
}

}  // namespace reprise
