#include "runtime/shape_search.hpp"

#include <algorithm>
#include <ranges>

#include "core/error.hpp"
#include "lowering/refusal.hpp"
#include "runtime/signature.hpp"

namespace reprise::runtime {
namespace {

using Point = ShapeSpace::Point;
using Variable = ShapeSpace::Variable;

/// Lowers points until one is valid. A refusal's guards say which extents the model found unequal, so the next point
/// makes those equal. The first has all extents different, so whatever is equal in the end had to be.
class ShapeSearch {
 public:
  struct Found {
    Point point;
    Course course;
    std::vector<lowering::SlotInfo> slots;
    bool has_cuts;
  };

  explicit ShapeSearch(const Signatures& signatures) : signatures_{signatures}, space_{signatures.space()} {}

  Found run() {
    constexpr std::size_t kMostTried = 1 << 14;
    // A decoder may need a step for each of its inputs.
    const std::size_t most_refusals = 128 + 4 * space_.variables.size();
    for (const Start start : {Start::distinct, Start::samples, Start::most, Start::least}) {
      const std::size_t enough = refusals_.size() + most_refusals;
      std::vector<Point> pending{first_point(start)};
      for (std::set<Point> seen; !pending.empty() && seen.size() < kMostTried && refusals_.size() < enough;) {
        const Point point = std::move(pending.back());
        pending.pop_back();
        if (!seen.insert(point).second) continue;
        auto refusal = std::ranges::find_if(refusals_, [&](Course& each) { return each.holds(space_, point); });
        if (refusal == refusals_.end()) {
          if (std::optional<Found> found = lower(point)) return std::move(*found);
          refusal = refusals_.end() - 1;
        }
        add_repairs(*refusal, point, pending);
      }
    }
    fail(ErrorCode::invalid_argument, "no shape was found in the range that the model takes. {}", first_refusal_);
  }

  std::optional<Found> lower(const Point& point) {
    const std::vector<ops::InputSignature> signature = signatures_.at(point);
    lowering::Segment first;
    try {
      ops::NodeNames names;
      ops::lower(signatures_.model(), signature, names, [&](lowering::Segment segment) {
        first = std::move(segment);
        return std::nullopt;
      });
    } catch (const lowering::Refusal& refusal) {
      if (first_refusal_.empty()) first_refusal_ = fmt::format("With {}: {}", space_.describe(point), refusal.what());
      refusals_.push_back(signatures_.course_of(signature, refusal.assumptions));
      return std::nullopt;
    }
    return Found{point, signatures_.course_of(signature, std::move(first.assumptions)), std::move(first.slots),
                 !first.is_last()};
  }

 private:
  enum class Start { distinct, samples, most, least };

  Point first_point(Start start) const {
    Point point;
    for (const Variable& variable : space_.variables) {
      const auto number = std::ssize(point);
      const auto [least, most] = variable.range;
      // Lowering pins 0 and 1, and a pinned extent shows no tie.
      const std::int64_t low = std::clamp<std::int64_t>(2, least, most);
      std::int64_t value = low + ((most - low) / 3 + number) % (most - low + 1);
      if (start == Start::samples) value = std::clamp(variable.in_sample.value_or(value), least, most);
      if (start == Start::most || start == Start::least) value = start == Start::most ? most : least;
      point.push_back(variable.source == Variable::Source::range ? value : variable.in_sample.value_or(low + number));
    }
    return point;
  }

  /// A value of `variable` at which the condition fails, and so lowering takes another course.
  std::optional<std::int64_t> escape(const Course& refusal, const ir::Guards::Condition& condition, const Point& point,
                                     std::size_t variable) const {
    constexpr std::int64_t kFarthest = 256;
    std::vector<std::int64_t> values = refusal.assumed.example;
    const auto with = [&](std::int64_t value) -> ir::SymbolValues {
      for (std::size_t i = 0; i < refusal.symbols.size(); ++i)
        values[i] = refusal.symbols[i] == variable ? value : point[refusal.symbols[i]];
      return values;
    };
    const auto escapes = [&](std::int64_t value) {
      return space_.variables[variable].range.contains(value) && !condition.holds(with(value));
    };
    const std::int64_t now = point[variable];
    // The formula is about linear, though it may rise in steps, as a strided convolution's output does.
    const std::int64_t here = condition.size.at(with(now));
    const std::int64_t rise = condition.size.at(with(now + kFarthest)) - here;
    const std::int64_t root = rise == 0 ? now : now - here * kFarthest / rise;
    for (std::int64_t distance = 0; distance <= kFarthest; ++distance) {
      for (const std::int64_t value : {root + distance, root - distance}) {
        if (escapes(value)) return value;
      }
    }
    return std::nullopt;
  }

  /// The most promising go last: those for the latest guard, that move a variable without a range, or a late one.
  void add_repairs(const Course& refusal, const Point& point, std::vector<Point>& pending) const {
    constexpr std::size_t kLatest = 3;
    const std::vector<ir::Guards::Condition>& conditions = refusal.assumed.guards.conditions;
    const auto add = [&](std::size_t variable, std::int64_t value) { pending.emplace_back(point)[variable] = value; };
    for (std::size_t variable = 0; variable < point.size(); ++variable) {
      // The model may want one number there.
      const ir::Range refused = refusal.box[variable];
      const ir::Range allowed = space_.variables[variable].range;
      if (refused.least > std::max<std::int64_t>(allowed.least, 2)) add(variable, refused.least - 1);
      if (refused.most < allowed.most && space_.variables[variable].source == Variable::Source::range)
        add(variable, refused.most + 1);
    }
    for (const auto& condition : std::span{conditions}.last(std::min(conditions.size(), kLatest))) {
      if (condition.relation == ir::Guards::Relation::zero) continue;
      std::set<std::pair<Variable::Source, std::size_t>> movable;
      ir::for_each_symbol(condition.size, [&](std::size_t symbol) {
        if (symbol < refusal.symbols.size())
          movable.emplace(space_.variables[refusal.symbols[symbol]].source, refusal.symbols[symbol]);
      });
      for (const std::size_t variable : std::views::values(movable)) {
        if (const auto value = escape(refusal, condition, point, variable)) add(variable, *value);
      }
    }
  }

  const Signatures& signatures_;
  const ShapeSpace& space_;
  std::vector<Course> refusals_;
  std::string first_refusal_;
};

ir::Size symbol_of_variable(std::size_t variable) { return ir::Size::symbol(variable, {0, kMaxElements}); }

/// The formula with variables in place of the plan's symbols.
ir::Size in_variables(const ir::Size& size, const Course& course) {
  return size.substitute([&](const ir::Size::FactorRef& factor) -> ir::Size {
    if (factor->kind != ir::Size::Factor::Kind::symbol)
      return factor->with(in_variables(factor->a, course), in_variables(factor->b, course));
    if (factor->number < course.symbols.size()) return symbol_of_variable(course.symbols[factor->number]);
    return course.assumed.example[factor->number];
  });
}

std::set<std::size_t> variables_in(const ir::Size& formula) {
  std::set<std::size_t> found;
  ir::for_each_symbol(formula, [&](std::size_t variable) { found.insert(variable); });
  return found;
}

/// Lowering writes one side of each equality in terms of the other, so an input's shape is a formula in the symbols
/// that are left. If one of those has no range, the equality is solved for that one.
void add_ties(ShapeSpace& space, const ShapeSearch::Found& found) {
  std::map<std::size_t, ir::Size> formulas;
  for (std::size_t place = 0; place < space.input_count(); ++place) {
    for (std::size_t axis = 0; axis < space.axes(place).size(); ++axis) {
      const std::size_t variable = space.axes(place)[axis];
      const ir::Size formula = in_variables(found.slots[place].shape[axis], found.course);
      if (!formula.is_fixed() && !variables_in(formula).contains(variable)) formulas.emplace(variable, formula);
    }
  }
  const auto has_range = [&](std::size_t i) { return space.variables[i].source == Variable::Source::range; };
  const auto tie = [&](std::size_t variable, const ir::Size& formula) {
    space.ties.push_back({variable, formula});
    space.variables[variable].is_tied = true;
  };
  std::erase_if(formulas, [&](const auto& entry) {
    const auto& [variable, formula] = entry;
    std::set<std::size_t> unknown = variables_in(formula);
    std::erase_if(unknown, [&](std::size_t i) { return has_range(i) || space.variables[i].is_tied; });
    if (!has_range(variable) || unknown.size() != 1) return false;
    const auto [slope, rest] = formula.divide_terms(symbol_of_variable(*unknown.begin()));
    if ((slope != 1 && slope != -1) || variables_in(rest).contains(*unknown.begin())) return false;
    tie(*unknown.begin(), (symbol_of_variable(variable) - rest) * slope);
    return true;
  });
  for (const auto& [variable, formula] : formulas) tie(variable, formula);
}

double most_points_for(const lowering::Assumptions& assumed) {
  constexpr double kMostPoints = 1 << 22;
  constexpr double kMostFactors = 1 << 26;
  constexpr std::size_t kFactorsPerDerivation = 2048;
  std::size_t factors = 1 + assumed.names.size() + kFactorsPerDerivation * assumed.derivations.size();
  for (const ir::Guards::Condition& condition : assumed.guards.conditions) factors += ir::weight_of(condition.size);
  return std::min(kMostPoints, kMostFactors / static_cast<double>(factors));
}

}  // namespace

bool Course::holds(const ShapeSpace& space, const Point& point) {
  for (std::size_t i = 0; i < box.size(); ++i) {
    if (!box[i].contains(point[i])) return false;
  }
  values.clear();
  for (const std::size_t variable : symbols) values.push_back(point[variable]);
  std::map<std::size_t, Tensor> inputs;
  const auto value_of = [&](std::size_t place) -> const Tensor& {
    if (!inputs.contains(place)) inputs[place] = space.value_at(place, point);
    return inputs[place];
  };
  return assumed.hold(values, values.size(), std::cref(value_of));
}

ir::Range Signatures::range_at(const Point& point, std::size_t variable) const {
  const Variable& wanted = space_.variables[variable];
  if (kind_ == Kind::whole || wanted.is_tied) return wanted.range;
  const ir::Range bucket = ir::bucket_of(point[variable]);
  return {std::max(bucket.least, wanted.range.least), std::min(bucket.most, wanted.range.most)};
}

std::vector<ops::InputSignature> Signatures::at(const Point& point) const {
  std::vector<ops::InputSignature> signature;
  for (std::size_t place = 0; place < space_.input_count(); ++place) {
    const onnx::ValueInfo& declared = space_.input(place);
    ops::InputSignature& input =
        signature.emplace_back(ops::InputSignature{declared.type, space_.shape_at(place, point)});
    const bool may_decide = !state_.contains(place) && element_count(input.shape) <= ops::kMaxShapeInput;
    if (kind_ == Kind::open) {
      open_up(input, {declared.name, declared.type, declared.shape, declared.has_rank});
      if (may_decide) input.value = space_.value_at(place, point);
    } else {
      for (const std::size_t variable : space_.axes(place)) input.ranges.push_back(range_at(point, variable));
      if (may_decide && !space_.varies(place)) input.value = space_.sample(place);
    }
  }
  return signature;
}

Course Signatures::course_of(const std::vector<ops::InputSignature>& signature, lowering::Assumptions assumed) const {
  for (const std::size_t place : assumed.inputs()) {
    if (space_.sample(place)) continue;
    fail(ErrorCode::invalid_argument, "the input '{}' decides a shape or a branch, so it needs a sample value",
         space_.input(place).name);
  }
  Course course{.box = Box(space_.variables.size()), .assumed = std::move(assumed)};
  for (std::size_t place = 0; place < signature.size(); ++place) {
    for (std::size_t axis = 0; axis < signature[place].shape.size(); ++axis) {
      const std::size_t variable = space_.axes(place)[axis];
      ir::Range served = signature[place].ranges[axis];
      if (signature[place].is_open(axis)) {
        served = course.assumed.guards.ranges[course.symbols.size()];
        course.symbols.push_back(variable);
      }
      ir::Range& all = course.box[variable];
      all = {std::max(all.least, served.least), std::min(all.most, served.most)};
    }
  }
  return course;
}

ValidShape learn_ties(const onnx::Model& model, ShapeSpace& space, const std::set<std::size_t>& state) {
  const Signatures signatures{model, space, Signatures::Kind::open, state};
  ShapeSearch search{signatures};
  const ShapeSearch::Found found = search.run();
  add_ties(space, found);
  for (std::size_t i = 0; i < space.variables.size(); ++i) {
    Variable& variable = space.variables[i];
    const std::int64_t value = found.point[i];
    const auto is_pinned_at = [&](const Course& course) { return course.box[i].least == course.box[i].most; };
    if (variable.is_tied) continue;
    if (variable.source == Variable::Source::none) {
      fail(ErrorCode::invalid_argument, "the model leaves the extent '{}' open, and it has no range and no sample",
           variable.name);
    }
    if (variable.source == Variable::Source::sample) variable.range = {value, value};
    if (!variable.varies() || value < 2 || !is_pinned_at(found.course)) continue;
    Point next = found.point;
    next[i] += value < variable.range.most ? 1 : -1;
    const std::optional<ShapeSearch::Found> neighbour = space.apply_ties(next) ? search.lower(next) : std::nullopt;
    variable.is_pinned = neighbour && is_pinned_at(neighbour->course);
  }
  return {found.point, most_points_for(found.course.assumed), found.has_cuts};
}

}  // namespace reprise::runtime
