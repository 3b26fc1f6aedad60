// Sequences and optionals. Nothing is computed for them: the engine only keeps track of the tensors in them.
#include <algorithm>

#include "lowering/control/loop.hpp"
#include "ops/common/sequence.hpp"
#include "ops/families.hpp"

namespace reprise::ops {
namespace {

/// The most tensors of a sequence that are listed one by one.
constexpr std::int64_t kMaxListed = 1 << 14;

/// The position in `input`, counted from the front. It may be `most` at the most, and is by default.
Dim position_in(const Call& call, std::size_t input, const Dim& length, const Dim& most) {
  const Dim given = call.has(input) ? call.known_dim(call[input]) : most;
  const Dim position = call.has(input) && given < 0 ? given + length : given;
  if (position < 0 || position > most)
    fail(ErrorCode::invalid_argument, "position {} is out of range for a sequence of {} tensors", given, length);
  return position;
}

AnyValues construct_sequence(const Call& call) {
  Sequence sequence;
  for (const Expr x : call.inputs()) append_all(sequence, x.unsqueeze(0));
  return {sequence};
}

Expr sequence_at(const Call& call) {
  const Sequence& sequence = as_sequence(call.any(0));
  // A gather needs no plan for each position, so a loop over the sequence is compiled once.
  if (!call[1].is_constant() && (sequence.size() == 1 || is_uniform(sequence)))
    return item_at(call, as_one_stack(call, sequence), call[1].reshape({}));
  const Dim length = length_of(sequence);
  return item_at(call, sequence, position_in(call, 1, length, length - 1));
}

AnyValues sequence_insert(const Call& call) {
  const Sequence& sequence = as_sequence(call.any(0));
  Sequence result = sequence;
  append_all(result, call[1].unsqueeze(0));
  if (!call.has(2)) return {result};
  const Stack added = result.back();
  const Dim length = length_of(sequence);
  const Dim position = position_in(call, 2, length, length);
  result.clear();
  append_range(result, sequence, 0, position);
  result.push_back(added);
  append_range(result, sequence, position, length);
  return {result};
}

AnyValues sequence_erase(const Call& call) {
  const Sequence& sequence = as_sequence(call.any(0));
  const Dim length = length_of(sequence);
  const Dim position = position_in(call, 1, length, length - 1);
  Sequence result;
  append_range(result, sequence, 0, position);
  append_range(result, sequence, position + 1, length);
  return {result};
}

Expr sequence_length(const Call& call) { return call.dim_table({length_of(as_sequence(call.any(0)))}).reshape({}); }

AnyValues split_to_sequence(const Call& call) {
  const Expr x = call[0];
  const std::int64_t axis = x.axis(call.integer("axis", 0));
  const Dim extent = x.extent(axis);
  Sequence sequence;
  if (!call.has(1)) {
    append_all(sequence, (call.flag("keepdims", true) ? x.unsqueeze(axis + 1) : x).move_axis(axis, 0));
  } else if (call[1].rank() == 0) {
    const Dim size = call.known_dim(call[1]);
    if (size < 1) invalid("the parts would have {} elements", size);
    const Dim whole = floor_div(extent, size);
    const Dim covered = whole * size;
    append_all(sequence, x.slice(axis, 0, covered).split(axis, {whole, size}).move_axis(axis, 0));
    if (covered < extent) append_all(sequence, x.slice(axis, covered, extent - covered).unsqueeze(0));
  } else {
    require_within(call.ranked(1, 1).size(), kMaxListed, "parts");
    const Dims sizes = call.known_dims(call[1]);
    Dim start = 0;
    for (const Dim& size : sizes) {
      append_all(sequence, x.slice(axis, start, size).unsqueeze(0));
      start += size;
    }
    if (start != extent) invalid("the parts {} do not add up to {}", to_string(sizes), extent);
  }
  return {sequence};
}

Expr concat_from_sequence(const Call& call) {
  return join_items(call, as_sequence(call.any(0)), call.integer("axis"), call.flag("new_axis"));
}

/// Lowers the body for one position. `item_of` takes the tensor there from a sequence.
template <class ItemOf>
Results map_once(const Call& call, const ItemOf& item_of) {
  AnyValues arguments;
  for (std::size_t i = 0; i < call.input_count(); ++i) {
    const auto* sequence = std::get_if<Sequence>(&call.any(i));
    arguments.emplace_back(sequence != nullptr ? item_of(*sequence) : call[i]);
  }
  return as_tensors(call.run("body", arguments));
}

AnyValues sequence_map(const Call& call) {
  const Dim length = length_of(as_sequence(call.any(0)));
  std::vector<Sequence> results(call.graph("body").outputs.size());
  Loop loop{.steps = length,
            .reads = call.captures("body"),
            .empty_stacks = std::vector<std::optional<Expr>>(results.size())};
  bool can_repeat = true;
  for (std::size_t i = 0; i < call.input_count(); ++i) {
    add_parts(call.any(i), loop.reads);
    const auto* sequence = std::get_if<Sequence>(&call.any(i));
    if (sequence == nullptr) continue;
    if (length_of(*sequence) != length) invalid("the sequences have {} and {} tensors", length, length_of(*sequence));
    can_repeat = can_repeat && is_uniform(*sequence);
  }
  loop.body = [&](Expr step, const Results&) {
    return map_once(call, [&](const Sequence& each) { return item_at(call, as_one_stack(call, each), step); });
  };
  // A few tensors are unrolled, since their kernels then share launches.
  const bool is_few = length.is_fixed() && length <= kFewIterations;
  if (const std::optional<Results> rows = can_repeat && !is_few ? lower_repeat(call, loop) : std::nullopt) {
    for (std::size_t i = 0; i < results.size(); ++i) append_all(results[i], (*rows)[i]);
  } else {
    require_within(length, kMaxListed, "tensors to map");
    for (std::int64_t position = 0; position < length; ++position) {
      const Results mapped = map_once(call, [&](const Sequence& each) { return item_at(call, each, position); });
      for (std::size_t i = 0; i < results.size(); ++i) append_all(results[i], mapped[i].unsqueeze(0));
    }
  }
  return {results.begin(), results.end()};
}

bool has_element(const Call& call) { return call.has(0) && !std::holds_alternative<NoValue>(call.any(0)); }

AnyValues make_optional(const Call& call) { return {call.has(0) ? call.any(0) : NoValue{}}; }

AnyValues get_element(const Call& call) {
  if (!has_element(call)) fail(ErrorCode::invalid_argument, "the optional is empty");
  return {call.any(0)};
}

}  // namespace

Family sequence_operators() {
  static constexpr Operator kOperators[] = {
      {"ConcatFromSequence", 11, kAll, 1, concat_from_sequence},
      {"Optional", 15, kAll, 1, make_optional},
      {"OptionalGetElement", 15, kAll, 1, get_element},
      {"OptionalHasElement", 15, kAll, 1,
       [](const Call& call) { return call.full(ElementType::boolean, {}, has_element(call) ? 1 : 0); }},
      {"SequenceAt", 11, kAll, 2, sequence_at},
      {"SequenceConstruct", 11, kAll, kVariadic, construct_sequence},
      {"SequenceEmpty", 11, kAll, 0, [](const Call&) { return AnyValues{Sequence{}}; }},
      {"SequenceErase", 11, kAll, 2, sequence_erase},
      {"SequenceInsert", 11, kAll, 3, sequence_insert},
      {"SequenceLength", 11, kAll, 1, sequence_length},
      {"SequenceMap", 17, kAll, kVariadic, sequence_map},
      {"SplitToSequence", 11, kAll, 2, split_to_sequence},
  };
  return kOperators;
}

}  // namespace reprise::ops
