#include "runtime/shape_space.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ranges>

#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/nibbles.hpp"
#include "core/printable.hpp"
#include "core/tensor.hpp"
#include "lowering/lower.hpp"

namespace reprise::runtime {
namespace {

using Source = ShapeSpace::Variable::Source;

std::string_view without(std::string_view text, std::string_view marks) {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

bool parse_extent(std::string_view text, Shape& shape) {
  const std::string_view digits = without(text, " ");
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), shape.emplace_back());
  return error == std::errc{} && stop == digits.end() && shape.back() >= 0;
}

std::string_view name_of_axis(const onnx::ValueInfo& input, std::size_t axis) {
  return axis < input.symbols.size() ? std::string_view{input.symbols[axis]} : std::string_view{};
}

std::string label_of_axis(const onnx::ValueInfo& input, std::size_t axis) {
  const std::string_view name = name_of_axis(input, axis);
  return name.empty() ? fmt::format("{}[{}]", input.name, axis) : std::string{name};
}

void require_well_formed(const onnx::Graph& graph, const std::string& name, const ShapeRange& range) {
  const auto is_in_order = [](std::int64_t least, std::int64_t most) {
    return least >= 0 && least <= most && most <= kMaxElements;
  };
  if (!std::ranges::equal(range.least, range.most, is_in_order)) {
    fail(ErrorCode::invalid_argument,
         "the range for '{}' goes from {} to {}; it needs one rank, and 0 <= least <= most", name,
         to_string(range.least), to_string(range.most));
  }
  std::vector<std::string> known;
  known.reserve(graph.inputs.size());
  for (const onnx::ValueInfo& input : graph.inputs) known.push_back(input.name);
  if (const auto input = std::ranges::find(graph.inputs, name, &onnx::ValueInfo::name); input != graph.inputs.end()) {
    const auto fits = [](std::int64_t extent, std::int64_t end) { return extent < 0 || extent == end; };
    if (input->has_rank &&
        !(std::ranges::equal(input->shape, range.least, fits) && std::ranges::equal(input->shape, range.most, fits))) {
      fail(ErrorCode::invalid_argument, "the input '{}' must have the shape {}, not {}", name, to_string(input->shape),
           to_string(range));
    }
    return;
  }
  for (const onnx::ValueInfo& input : graph.inputs) {
    std::ranges::copy_if(input.symbols, std::back_inserter(known), [&](const std::string& each) {
      return !each.empty() && std::ranges::count(known, each) == 0;
    });
  }
  if (std::ranges::count(known, name) == 0)
    fail(ErrorCode::invalid_argument, "the model has no input or open extent '{}'; it has '{}'", name,
         fmt::join(known, "', '"));
  if (range.least.size() != 1)
    fail(ErrorCode::invalid_argument, "'{}' is one extent, but was given {}", name, to_string(range));
}

/// `from` has elements, and the rank of `shape`.
Tensor repeated(const Tensor& from, const Shape& shape) {
  if (is_nibble(from.type())) return packed(repeated(unpacked(from), shape), from.type());
  Tensor to{from.type(), shape};
  const std::size_t width = bytes_of(from.type(), 1);
  const Shape strides = dense_strides(from.shape());
  for (std::int64_t i = 0; i < static_cast<std::int64_t>(to.size()); ++i) {
    std::int64_t source = 0;
    std::int64_t rest = i;
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis])
      source += rest % shape[axis] % from.shape()[axis] * strides[axis];
    std::ranges::copy(from.bytes().subspan(source * width, width), &to.mutable_bytes()[i * width]);
  }
  return to;
}

}  // namespace

std::optional<ShapeRange> parse_shape_range(std::string_view text) {
  std::string_view list = without(text, " []()");
  if (list.ends_with(',')) list.remove_suffix(1);
  ShapeRange range;
  for (std::size_t begin = 0; !list.empty() && begin <= list.size();) {
    const std::size_t end = std::min(list.find_first_of("xX,", begin), list.size());
    const std::string_view part = list.substr(begin, end - begin);
    const std::size_t dots = part.find("..");
    if (!parse_extent(part.substr(0, dots), range.least) ||
        !parse_extent(dots == std::string_view::npos ? part : part.substr(dots + 2), range.most) ||
        range.least.back() > range.most.back()) {
      return std::nullopt;
    }
    begin = end + 1;
  }
  return range;
}

std::string to_string(const ShapeRange& range) {
  std::vector<std::string> parts;
  for (std::size_t axis = 0; axis < range.least.size(); ++axis) {
    parts.push_back(std::to_string(range.least[axis]));
    if (range.most[axis] != range.least[axis]) parts.back() += fmt::format("..{}", range.most[axis]);
  }
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

void require_declared(const onnx::Graph& graph, const ShapeRanges& ranges) {
  for (const auto& [name, range] : ranges) require_well_formed(graph, name, range);
}

ShapeSpace::ShapeSpace(const onnx::Graph& graph, const ShapeRanges& ranges, const Tensors& samples)
    : graph_{&graph}, samples_(graph.inputs.size()), axes_(graph.inputs.size()) {
  ShapeRanges of_extents = ranges;
  require_declared(graph, ranges);
  for (std::size_t place = 0; place < input_count(); ++place) {
    if (const auto sample = samples.find(input(place).name); sample != samples.end()) samples_[place] = sample->second;
    if (const auto own = of_extents.extract(input(place).name)) add_ranged(place, own.mapped());
  }
  for (std::size_t place = 0; place < input_count(); ++place) {
    if (!ranges.contains(input(place).name)) add_other(place, of_extents);
  }
}

std::size_t ShapeSpace::variable_for(Variable wanted, bool is_named) {
  const auto is_same = [&](const Variable& each) {
    // Files misuse the names, which samples may show.
    const bool samples_differ = each.in_sample && wanted.in_sample && each.in_sample != wanted.in_sample;
    const bool has_its_range = wanted.source != Source::range || each.range == wanted.range;
    return is_named && each.name == wanted.name && has_its_range && !samples_differ;
  };
  const auto found = std::ranges::find_if(variables, is_same);
  if (found == variables.end()) {
    variables.push_back(std::move(wanted));
    return variables.size() - 1;
  }
  if (wanted.in_sample) found->in_sample = wanted.in_sample;
  if (found->source == Source::none) found->source = wanted.source;
  return found - variables.begin();
}

void ShapeSpace::add_ranged(std::size_t place, const ShapeRange& range) {
  const onnx::ValueInfo& declared = input(place);
  const std::optional<Tensor>& given = samples_[place];
  if (given && given->shape().size() != range.least.size()) {
    fail(ErrorCode::invalid_argument, "the input '{}' was given the range {}, and a value of shape {}", declared.name,
         to_string(range), to_string(given->shape()));
  }
  for (std::size_t axis = 0; axis < range.least.size(); ++axis) {
    Variable variable{label_of_axis(declared, axis), {range.least[axis], range.most[axis]}};
    if (given) variable.in_sample = given->shape()[axis];
    axes_[place].push_back(variable_for(std::move(variable), !name_of_axis(declared, axis).empty()));
  }
}

void ShapeSpace::add_other(std::size_t place, const ShapeRanges& ranges) {
  const onnx::ValueInfo& declared = input(place);
  const std::optional<Tensor>& given = samples_[place];
  if (!given && !declared.has_rank)
    fail(ErrorCode::invalid_argument, "the model declares no shape for the input '{}'; give it a range", declared.name);
  const Shape& shape = given ? given->shape() : declared.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Variable variable{label_of_axis(declared, axis), lowering::kOpenExtent, given ? Source::sample : Source::none};
    const std::string_view name = name_of_axis(declared, axis);
    if (declared.has_rank && declared.shape.size() == shape.size() && declared.shape[axis] >= 0) {
      variable = {variable.name, {shape[axis], shape[axis]}};
    } else if (const auto named = ranges.find(name); named != ranges.end()) {
      variable = {variable.name, {named->second.least[0], named->second.most[0]}};
    }
    if (given) variable.in_sample = shape[axis];
    axes_[place].push_back(variable_for(std::move(variable), !name.empty()));
  }
}

bool ShapeSpace::varies(std::size_t place) const {
  return std::ranges::any_of(axes_[place], [&](std::size_t each) { return variables[each].varies(); });
}

Shape ShapeSpace::shape_at(std::size_t place, const Point& point) const {
  Shape shape(axes_[place].size());
  std::ranges::transform(axes_[place], shape.begin(), [&](std::size_t variable) { return point[variable]; });
  return shape;
}

Tensor ShapeSpace::value_at(std::size_t place, const Point& point) const {
  const std::optional<Tensor>& given = samples_[place];
  if (!given || given->size() == 0) return {input(place).type, shape_at(place, point)};
  const Shape shape = shape_at(place, point);
  Tensor value = shape == given->shape() ? clone(*given) : repeated(*given, shape);
  if (given->shape().size() <= 1 && given->size() <= lowering::kMaxShapeInput) follow_lengths(place, point, value);
  return value;
}

void ShapeSpace::follow_lengths(std::size_t place, const Point& point, Tensor& value) const {
  const auto follow = [&]<class T>(std::span<T> numbers) {
    for (T& number : numbers) {
      // Later axes go first, since lengths come after the batch. Too many things are 0 or 1 to take those for lengths.
      for (std::size_t i = variables.size(); number >= 2 && i-- > 0;) {
        if (!variables[i].varies() || variables[i].in_sample != number || std::ranges::count(axes_[place], i) != 0)
          continue;
        number = static_cast<T>(point[i]);
        break;
      }
    }
  };
  if (value.type() == ElementType::int64) follow(value.mutable_values<std::int64_t>());
  if (value.type() == ElementType::int32) follow(value.mutable_values<std::int32_t>());
}

bool ShapeSpace::apply_ties(Point& point) const {
  return std::ranges::all_of(ties, [&](const Tie& tie) {
    point[tie.variable] = tie.formula.at(point);
    return variables[tie.variable].range.contains(point[tie.variable]);
  });
}

std::string ShapeSpace::describe(const Point& point) const {
  constexpr std::size_t kMostShown = 8;
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].varies()) parts.push_back(fmt::format("{} = {}", printable(variables[i].name), point[i]));
  }
  if (parts.empty()) return "these shapes";
  if (parts.size() > kMostShown) parts.insert(parts.erase(parts.begin() + kMostShown, parts.end()), "...");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace reprise::runtime
