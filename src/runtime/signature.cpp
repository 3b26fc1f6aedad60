#include "runtime/signature.hpp"

#include <algorithm>
#include <ranges>

#include "core/error.hpp"
#include "core/shape.hpp"

namespace reprise::runtime {
namespace {

bool is_open(std::int64_t extent) { return extent < 0; }

Shape shape_for(const TensorInfo& input, const Shapes& shapes, const std::optional<Tensor>& value) {
  const auto given = shapes.find(input.name);
  if (given == shapes.end()) {
    if (value) return value->shape();
    return fixed_shape(input);
  }
  if (value && value->shape() != given->second) {
    fail(ErrorCode::invalid_argument, "the input '{}' was given the shape {}, and a value of shape {}", input.name,
         to_string(given->second), to_string(value->shape()));
  }
  return given->second;
}

}  // namespace

void open_up(ops::InputSignature& input, const TensorInfo& declared) {
  input.is_value_open = true;
  for (const std::int64_t extent : input.shape) {
    const bool is_fixed = declared.has_rank && declared.shape.size() == input.shape.size() &&
                          declared.shape[input.ranges.size()] == extent;
    input.ranges.push_back(is_fixed ? ir::Range{extent, extent} : lowering::kOpenExtent);
  }
}

bool has_spare_room(const ops::InputSignature& input) {
  for (std::size_t axis = 0; axis < input.shape.size(); ++axis) {
    if (input.is_open(axis) && ir::bucket_of(input.shape[axis]).most != input.shape[axis]) return true;
  }
  return false;
}

const Shape& fixed_shape(const TensorInfo& input) {
  if (!input.has_rank || std::ranges::any_of(input.shape, is_open))
    fail(ErrorCode::invalid_argument, "the model leaves the shape of the input '{}' open, and none was given",
         input.name);
  return input.shape;
}

void require_as_declared(const TensorInfo& input, ElementType type, const Shape& shape) {
  if (type != input.type)
    fail(ErrorCode::invalid_argument, "the input '{}' must be {}, not {}", input.name, name_of(input.type),
         name_of(type));
  const auto fits = [](std::int64_t declared, std::int64_t extent) { return is_open(declared) || declared == extent; };
  if (input.has_rank && !std::ranges::equal(input.shape, shape, fits)) {
    fail(ErrorCode::invalid_argument, "the input '{}' must have the shape {}, not {}", input.name,
         to_string(input.shape), to_string(shape));
  }
  if (std::ranges::any_of(shape, is_open))
    fail(ErrorCode::invalid_argument, "the shape given for the input '{}' has a negative extent", input.name);
}

std::size_t place_of(const std::vector<TensorInfo>& tensors, std::string_view name, std::string_view role) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found != tensors.end()) return found - tensors.begin();
  std::string names;
  for (const TensorInfo& tensor : tensors) names += fmt::format("{}'{}'", names.empty() ? "" : ", ", tensor.name);
  fail(ErrorCode::invalid_argument, "the model has no {} '{}'; it has {}", role, name, names.empty() ? "none" : names);
}

std::vector<plan::Link> links_of(const std::vector<TensorInfo>& inputs, const std::vector<TensorInfo>& outputs,
                                 const std::vector<Feedback>& state) {
  std::vector<plan::Link> links;
  for (const auto& [output, input] : state) {
    const plan::Link link{place_of(inputs, input, "input"), place_of(outputs, output, "output")};
    for (const plan::Link& other : links) {
      if (other.input == link.input || other.output == link.output)
        fail(ErrorCode::invalid_argument, "'{}' is named twice as state", other.input == link.input ? input : output);
    }
    links.push_back(link);
  }
  return links;
}

std::vector<ops::InputSignature> signature_of(const std::vector<TensorInfo>& inputs, const Shapes& shapes,
                                              const Tensors& values) {
  for (const std::string& name : std::views::keys(shapes)) place_of(inputs, name, "input");
  for (const std::string& name : std::views::keys(values)) place_of(inputs, name, "input");
  std::vector<ops::InputSignature> signature;
  for (const TensorInfo& input : inputs) {
    const auto given = values.find(input.name);
    const auto value = given == values.end() ? std::nullopt : std::optional{given->second};
    const Shape shape = shape_for(input, shapes, value);
    require_as_declared(input, value ? value->type() : input.type, shape);
    signature.push_back({input.type, shape, value});
  }
  return signature;
}

}  // namespace reprise::runtime
