// A loop that the host drives. Each iteration ends with a cut, and jumps back to a header whose slots fit its states.
#include <algorithm>
#include <map>
#include <utility>

#include "lowering/control/loop_steps.hpp"

namespace reprise::lowering {
namespace {

class DrivenLoop : LoopSteps {
 public:
  DrivenLoop(const Call& call, const Loop& loop) : LoopSteps{call, loop} {
    for (accumulator_ = segmenter_.add_accumulator(); stacks_.size() < loop.empty_stacks.size();)
      stacks_.push_back(segmenter_.add_accumulator());
  }

  Results run() {
    Progress progress = begin();
    for (Dim number = 0; enter(progress, number); number += 1) {
      check_length(heads_.size());
      progress = step(number, progress.states);
    }
    for (std::size_t i = 0; i < stacks_.size(); ++i) progress.states.push_back(collect(i));
    return progress.states;
  }

 private:
  /// An extent of a header that changes from one iteration to the next. It is a symbol, which back edges assign.
  struct Varying {
    std::size_t symbol;
    ir::Range bucket;
  };

  /// A loop header.
  struct Head {
    std::size_t counter = 0;  ///< The symbol that holds the iteration number.
    std::vector<Slot> slots;
    Results states;
    std::map<std::pair<std::size_t, std::size_t>, Varying> varying;  ///< By state and axis.
    LoopTest test;
  };

  /// The test for a back edge to `head`, if its slots can take these states.
  static std::optional<LoopTest> back_edge(const Head& head, const Results& states, const Dim& number) {
    if (!are_alike(head.states, states)) return std::nullopt;
    std::map<std::size_t, ir::Size> assigned{{head.counter, number.size()}};
    for (std::size_t i = 0; i < states.size(); ++i) {
      for (std::int64_t axis = 0; axis < states[i].rank(); ++axis) {
        const Dim extent = states[i].extent(axis);
        const auto found = head.varying.find({i, axis});
        if (found == head.varying.end()) {
          if (!is_same(extent, head.states[i].extent(axis))) return std::nullopt;
          continue;
        }
        const auto& [symbol, bucket] = found->second;
        if (assigned.try_emplace(symbol, extent.size()).first->second != extent.size() || extent > bucket.most ||
            extent < bucket.least) {
          return std::nullopt;
        }
      }
    }
    LoopTest test = head.test;
    test.assignments.assign(assigned.begin(), assigned.end());
    return test;
  }

  /// The shapes for a new header. An extent that differs from the last header's gets a symbol, so that a state that
  /// grows needs one header for each bucket, and not one for each length.
  std::vector<Dims> generalize(const Results& states, Head& head) {
    std::vector<Dims> shapes = shapes_of(states);
    if (heads_.empty() || !are_alike(heads_.back().states, states)) return shapes;
    std::map<ir::Size, std::pair<Dim, Varying>, ir::SizeOrder> made;
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      for (std::size_t axis = 0; axis < shapes[i].size(); ++axis) {
        Dim& extent = shapes[i][axis];
        const Head& last = heads_.back();
        if (!last.varying.contains({i, axis}) && is_same(extent, last.states[i].shape()[axis])) continue;
        const auto [entry, is_new] = made.try_emplace(extent.size());
        if (is_new) {
          const Varying varying{engine_.symbols().count(), ir::bucket_of(extent.example())};
          entry->second = {engine_.host().copy_of(extent, engine_.symbol_name(), varying.bucket, true), varying};
        }
        std::tie(extent, head.varying[{i, axis}]) = entry->second;
      }
    }
    return shapes;
  }

  /// Ends an iteration with a cut, and returns whether another follows. The states are left in slots, and
  /// the iteration number in a symbol.
  bool enter(Progress& progress, Dim& number) {
    const std::optional<Tensor> known = engine_.host().find(progress.condition.value());
    const bool is_sure = known && known->values<bool>()[0];
    if (is_sure && !heads_.empty() && !loop_.may_stop) check_length(loop_.steps);
    LoopTest test{accumulator_, loop_.steps.size()};
    const auto earlier = std::ranges::find_if(heads_, [&](const Head& head) {
      const auto edge = is_sure || head.test.condition ? back_edge(head, progress.states, number) : std::nullopt;
      if (edge) test = *edge;
      return edge.has_value();
    });

    Head head;
    const std::vector<Dims> shapes =
        earlier == heads_.end() ? generalize(progress.states, head) : shapes_of(progress.states);
    Writes writes;
    const std::vector<Slot> rows = place(progress.rows, shapes_of(progress.rows), writes);
    head.slots = place(progress.states, shapes, writes);
    if (!is_sure && !test.condition) test.condition = segmenter_.slot_like(progress.condition.value(), Role::read_back);
    if (test.condition) writes.push_back({progress.condition.value(), *test.condition});
    engine_.compute(std::exchange(writes, {}), loop_.reads);
    for (std::size_t i = 0; i < rows.size(); ++i) segmenter_.open().appends.push_back({stacks_[i], rows[i]});
    progress.states = head.states = read(head.slots, progress.states, shapes);

    segmenter_.open().end = test;
    if (earlier != heads_.end()) {
      // Copy the states into the header's slots in a separate step, since the iteration reads those slots until it
      // ends.
      for (std::size_t i = 0; i < shapes.size(); ++i) writes.push_back({head.states[i].value(), earlier->slots[i]});
      engine_.compute(std::move(writes));
    } else {
      head.counter = engine_.symbols().count();
      number = engine_.host().copy_of(number, engine_.symbol_name() + ".iteration", {0, kMaxElements}, false);
      head.test = test;
      head.test.rejoins = segmenter_.index();
      heads_.push_back(std::move(head));
    }
    return engine_.cut().values<bool>()[0];
  }

  Expr collect(std::size_t i) {
    segmenter_.open().end = Measure{stacks_[i]};
    const Dims numbers = engine_.cut_for_dims();
    if (numbers.empty()) return empty_stack(i);
    const auto type = static_cast<ElementType>(numbers[0].pin());
    const Dims row{numbers.begin() + 2, numbers.end()};
    // Only the number of rows is news. Guards give the rows' extents the formulas that they had.
    const std::optional<Expr> trial = trial_row(i);
    if (trial) std::ignore = row == trial->shape();
    const ir::Sizes shape = sizes_of(join({numbers[1]}, row));
    const Slot slot = segmenter_.add_slot({Role::device, type, shape});
    segmenter_.open().collects.push_back({stacks_[i], slot});
    const std::optional<Expr> like = trial ? trial : loop_.empty_stacks[i];
    const bool is_marked = like && like->type() == type;
    return Expr{engine_.builder(), segmenter_.read(slot, type, shape)}.as(is_marked ? like->onnx_type() : type);
  }

  Accumulator accumulator_ = 0;  ///< Counts the iterations.
  std::vector<Accumulator> stacks_;
  std::vector<Head> heads_;
};

}  // namespace

Results drive_loop(const Call& call, const Loop& loop) { return DrivenLoop{call, loop}.run(); }

}  // namespace reprise::lowering
