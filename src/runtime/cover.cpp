#include "runtime/cover.hpp"

#include <algorithm>
#include <deque>
#include <mutex>
#include <random>

#include "core/error.hpp"
#include "core/log.hpp"
#include "core/stopwatch.hpp"
#include "core/thread_pool.hpp"
#include "lowering/refusal.hpp"
#include "plan/guard_summary.hpp"

namespace reprise::runtime {
namespace {

constexpr double kFewestSamples = 256;
constexpr std::size_t kMostRefusals = 16 * kMostPlansInRange;

double points_in(const Box& box) {
  double count = 1;
  for (const ir::Range range : box) count *= static_cast<double>(range.most - range.least + 1);
  return count;
}

bool overlap(ir::Range a, ir::Range b) { return a.least <= b.most && b.least <= a.most; }

/// Visits each point of the box, or `budget` of them. The largest goes first.
void for_each_point(const Box& box, double budget, const std::function<void(const ShapeSpace::Point&)>& visit) {
  ShapeSpace::Point point(box.size());
  std::ranges::transform(box, point.begin(), &ir::Range::most);
  visit(point);
  if (points_in(box) <= budget) {
    for (std::size_t i = box.size(); i-- > 0;) {
      if (point[i] == box[i].least) {
        point[i] = box[i].most;
        continue;
      }
      --point[i];
      visit(point);
      i = box.size();
    }
    return;
  }
  std::ranges::transform(box, point.begin(), &ir::Range::least);
  visit(point);
  std::mt19937_64 generator;  // Its seed is fixed, so that every warm-up makes the same plans.
  for (std::int64_t sample = 0; sample < static_cast<std::int64_t>(budget); ++sample) {
    // Guards are about the ends of a bucket, and about multiples of a stride.
    const std::int64_t stride = std::int64_t{1} << (sample % 8);
    for (std::size_t i = 0; i < box.size(); ++i) {
      const auto [least, most] = box[i];
      const auto random = static_cast<std::int64_t>(generator() >> 1U);
      const std::int64_t inner = least + random / 8 % (most - least + 1);
      point[i] = random % 8 == 0 ? least : random % 8 == 1 ? most : std::max(least, inner / stride * stride);
    }
    visit(point);
  }
}

std::size_t memory_of(const plan::Plan& plan) {
  std::size_t bytes = plan.arena_bytes();
  for (const lowering::SlotInfo& slot : plan.first().lowered.slots) bytes += slot.bytes();
  return bytes;
}

/// Splits the space into *cells*, one bucket of each variable, and gives each to a thread. A thread lowers the first
/// point of its cell that no known course holds for, and goes on until there is none.
class Cover {
 public:
  Cover(plan::Builder& builder, const Signatures& signatures, const ValidShape& valid, Steps& steps,
        const std::vector<plan::Link>& state, const plan::FindSharing& find_sharing)
      : builder_{builder},
        signatures_{signatures},
        space_{signatures.space()},
        valid_{valid},
        steps_{steps},
        state_{state},
        find_sharing_{find_sharing} {}

  std::vector<CoveredPlan> run() && {
    const std::vector<Box> cells = cells_of(true);
    if (cells.empty()) refuse_as_too_wide();
    // The one plan for a whole space is made before the cells are checked against it.
    if (signatures_.kind() == Signatures::Kind::whole) add_course(valid_.point);
    visit(cells, true);
    Box all;
    all.reserve(space_.variables.size());
    for (const ShapeSpace::Variable& variable : space_.variables) all.push_back(variable.range);
    // A tie may have exceptions, such as an extent of 1 that is broadcast.
    if (!space_.ties.empty() && points_in(all) <= valid_.most_points) visit(cells_of(false), false);
    // Sampling may have missed every valid point.
    if (plans_.empty()) add_course(valid_.point);

    std::vector<CoveredPlan> plans{std::make_move_iterator(plans_.begin()), std::make_move_iterator(plans_.end())};
    std::ranges::sort(plans, std::greater{}, [](const CoveredPlan& each) {
      return std::pair{memory_of(each.plan), each.most};
    });
    return plans;
  }

 private:
  struct Known {
    Course course;
    CoveredPlan* plan = nullptr;  ///< Null for a refusal.
  };

  [[noreturn]] void refuse_as_too_wide() const {
    const auto pinned = std::ranges::find_if(space_.variables, &ShapeSpace::Variable::is_pinned);
    fail(ErrorCode::invalid_argument, "the range needs more than {} plans{}; narrow it", kMostPlansInRange,
         pinned == space_.variables.end() ? "" : fmt::format(", since each value of '{}' needs its own", pinned->name));
  }

  /// The largest come first, since they take longest. None if there would be too many.
  std::vector<Box> cells_of(bool uses_ties) const {
    std::vector<Box> cells(1);
    for (const ShapeSpace::Variable& variable : space_.variables) {
      std::vector<ir::Range> parts;
      if (uses_ties && variable.is_tied) parts.push_back({0, 0});
      for (std::int64_t top = variable.range.most; top >= variable.range.least && !(uses_ties && variable.is_tied);) {
        parts.push_back({variable.is_pinned ? top : std::max(ir::bucket_of(top).least, variable.range.least), top});
        top = parts.back().least - 1;
        if (parts.size() * cells.size() > kMostPlansInRange) return {};
      }
      std::vector<Box> longer;
      for (const Box& cell : cells) {
        for (const ir::Range part : parts) longer.emplace_back(cell).push_back(part);
      }
      cells = std::move(longer);
    }
    return cells;
  }

  void visit(const std::vector<Box>& cells, bool uses_ties) {
    double points = 0;
    for (const Box& cell : cells) points += points_in(cell);
    const double share = points <= valid_.most_points
                             ? points
                             : std::max(valid_.most_points / static_cast<double>(cells.size()), kFewestSamples);
    steps_.expect(cells.size());
    for_each_index(cells.size(), core_count(), [&](std::size_t i, std::size_t /*worker*/) {
      visit_cell(cells[i], uses_ties, share);
      steps_.finish_one();
    });
  }

  void visit_cell(const Box& cell, bool uses_ties, double share) {
    // Copies, because checking a course changes it.
    std::vector<Known> near;
    std::size_t seen = 0;
    const auto catch_up = [&] {
      const std::scoped_lock lock{mutex_};
      for (; seen < known_.size(); ++seen) {
        bool is_near = true;
        for (std::size_t i = 0; i < cell.size() && is_near; ++i)
          is_near = (uses_ties && space_.variables[i].is_tied) || overlap(cell[i], known_[seen].course.box[i]);
        if (is_near) near.push_back(known_[seen]);
      }
    };
    std::map<CoveredPlan*, ShapeSpace::Point> least;  // Of the plans made here.
    ShapeSpace::Point point;
    const auto is_known = [&] {
      const auto found = std::ranges::find_if(near, [&](Known& each) { return each.course.holds(space_, point); });
      if (found == near.end()) return false;
      if (const auto own = least.find(found->plan); own != least.end() && point < own->second) own->second = point;
      return true;
    };
    for_each_point(cell, share, [&](const ShapeSpace::Point& untied) {
      point = untied;
      if ((uses_ties && !space_.apply_ties(point)) || is_known()) return;
      catch_up();
      if (is_known()) return;
      if (CoveredPlan* added = add_course(point)) least[added] = point;
      catch_up();
    });
    for (auto& [plan, lowest] : least) plan->least = std::move(lowest);
  }

  /// Returns the new plan, if the point gives one.
  CoveredPlan* add_course(const ShapeSpace::Point& point) {
    const std::vector<ops::InputSignature> signature = signatures_.at(point);
    plan::Plan plan;
    try {
      plan = builder_.build(signatures_.model(), signature, {}, state_, find_sharing_);
    } catch (const lowering::Refusal& refusal) {
      add_refusal(signatures_.course_of(signature, refusal.assumptions));
      return nullptr;
    } catch (const Error& error) {
      throw Error{error.code(), fmt::format("with {}: {}", space_.describe(point), error.what()), error.call(),
                  error.node()};
    }
    Course course = signatures_.course_of(signature, plan.assumptions());
    const std::scoped_lock lock{mutex_};
    // Another thread may have made this plan meanwhile, for another of its points.
    if (std::ranges::any_of(known_, [&](Known& each) { return each.plan && each.course.holds(space_, point); }))
      return nullptr;
    if (signatures_.kind() == Signatures::Kind::whole && !plans_.empty()) refuse_second_plan(point);
    if (plans_.size() == kMostPlansInRange) refuse_as_too_wide();
    if (log::enabled(log::Level::debug)) log::debug("new plan: {}", to_string(plan::GuardSummary{plan.assumptions()}));
    CoveredPlan& added = plans_.emplace_back(CoveredPlan{std::move(plan), point, point});
    known_.push_back({std::move(course), &added});
    return &added;
  }

  void add_refusal(Course course) {
    // A failure that records no guard, such as a constant's index out of range, says nothing of other points.
    if (course.holds(space_, valid_.point)) course.box.assign(course.box.size(), {1, 0});
    const std::scoped_lock lock{mutex_};
    if (known_.size() - plans_.size() == kMostRefusals) {
      fail(ErrorCode::invalid_argument, "the model refuses most shapes of the range, in over {} ways; narrow it",
           kMostRefusals);
    }
    known_.push_back({std::move(course)});
  }

  [[noreturn]] void refuse_second_plan(const ShapeSpace::Point& point) const {
    const Course& first = std::ranges::find_if(known_, [](const Known& each) { return each.plan; })->course;
    const lowering::Assumptions& assumed = first.assumed;
    std::vector<std::int64_t> values = assumed.example;
    std::ranges::transform(first.symbols, values.begin(), [&](std::size_t variable) { return point[variable]; });
    std::string guard = "that a value computed from the shapes stays the same";
    for (const ir::Guards::Condition& condition : assumed.guards.conditions) {
      if (!condition.holds(values)) guard = to_string(condition, assumed.names);
    }
    for (std::size_t i = 0; i < first.symbols.size(); ++i) {
      if (!assumed.guards.ranges[i].contains(values[i]))
        guard = to_string(ir::Guards{{assumed.guards.ranges[i]}}, {&assumed.names[i], 1});
    }
    fail(ErrorCode::unsupported,
         "one graph cannot serve the whole range: its guard {} does not hold for {}; prepare a narrower range", guard,
         space_.describe(point));
  }

  plan::Builder& builder_;
  const Signatures& signatures_;
  const ShapeSpace& space_;
  const ValidShape& valid_;
  Steps& steps_;
  const std::vector<plan::Link>& state_;
  const plan::FindSharing& find_sharing_;
  std::mutex mutex_;
  std::deque<CoveredPlan> plans_;
  std::vector<Known> known_;
};

}  // namespace

std::vector<CoveredPlan> cover(plan::Builder& builder, const Signatures& signatures, const ValidShape& valid,
                               Steps& steps, const std::vector<plan::Link>& state,
                               const plan::FindSharing& find_sharing) {
  const log::Stopwatch stopwatch{"making the plans of a range"};
  return Cover{builder, signatures, valid, steps, state, find_sharing}.run();
}

std::vector<plan::Plan> take_plans(std::vector<CoveredPlan>& covered) {
  std::vector<plan::Plan> plans;
  plans.reserve(covered.size());
  for (CoveredPlan& each : covered) plans.push_back(std::move(each.plan));
  return plans;
}

}  // namespace reprise::runtime
