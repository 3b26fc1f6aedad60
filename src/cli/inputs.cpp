#include "cli/inputs.hpp"

#include <algorithm>
#include <map>

#include "cli/npy.hpp"
#include "cli/text.hpp"
#include "core/element_type.hpp"
#include "core/error.hpp"
#include "core/limits.hpp"
#include "core/log.hpp"
#include "core/nibbles.hpp"
#include "core/shape.hpp"
#include "onnx/reader.hpp"
#include "plan/stored/files.hpp"
#include "runtime/shape_space.hpp"

namespace reprise::cli {
namespace {

using Assignments = std::map<std::string, std::string>;
using Extents = std::map<std::string, std::int64_t>;

/// The inputs' names, and then those of the open extents.
std::vector<std::string> names_in(const onnx::Graph& graph, bool with_extents) {
  std::vector<std::string> names;
  names.reserve(graph.inputs.size());
  for (const onnx::ValueInfo& input : graph.inputs) names.push_back(input.name);
  for (const onnx::ValueInfo& input : graph.inputs) {
    for (const std::string& extent : input.symbols) {
      if (with_extents && !extent.empty() && std::ranges::count(names, extent) == 0) names.push_back(extent);
    }
  }
  return names;
}

std::string quoted(std::span<const std::string> names) {
  std::vector<std::string> all;
  all.reserve(names.size());
  for (const std::string& name : names) all.push_back(fmt::format("'{}'", printable(name)));
  return all.empty() ? "none" : join(all, ", ");
}

/// Splits each NAME=VALUE after the longest name that fits, because both sides may hold a '='.
Assignments parse_assignments(const onnx::Graph& graph, const std::vector<std::string>& arguments,
                              std::string_view option, std::string_view form) {
  const std::vector<std::string> names = names_in(graph, option == "--shape");
  Assignments assignments;
  for (const std::string& argument : arguments) {
    std::string name;
    for (const std::string& each : names) {
      if (argument.starts_with(each + "=") && each.size() > name.size()) name = each;
    }
    if (name.empty()) {
      const auto extents = std::span{names}.subspan(graph.inputs.size());
      fail(ErrorCode::invalid_argument, "{} '{}' names no input of the model; write NAME={}. Its inputs: {}{}", option,
           argument, form, quoted(std::span{names}.first(graph.inputs.size())),
           extents.empty() ? "" : ". Its open extents: " + quoted(extents));
    }
    if (!assignments.emplace(name, argument.substr(name.size() + 1)).second) {
      fail(ErrorCode::invalid_argument, "{} is given twice for '{}'", option, name);
    }
  }
  return assignments;
}

ShapeRanges parse_shapes(const onnx::Graph& graph, const Options& options) {
  ShapeRanges ranges;
  for (const auto& [name, text] : parse_assignments(graph, options.shapes, "--shape", "1x128")) {
    const std::optional<ShapeRange> range = runtime::parse_shape_range(text);
    if (!range) {
      fail(ErrorCode::invalid_argument, "--shape for '{}': '{}' is not a shape such as 1x128{}", name, text,
           text.find("..") == std::string::npos ? "" : ", or a range such as 1..8x4..512");
    }
    if (std::ranges::count(graph.inputs, name, &onnx::ValueInfo::name) == 0 && range->least.size() != 1)
      fail(ErrorCode::invalid_argument, "--shape for '{}': that is one extent, but was given '{}'", name, text);
    ranges[name] = *range;
  }
  return ranges;
}

Tensor read_value(const onnx::ValueInfo& input, const std::filesystem::path& path, const Limits& limits) {
  const bool is_proto = path.extension() == ".pb" || path.extension() == ".PB";
  Tensor value = is_proto ? onnx::read_tensor(path, limits) : read_npy(path);
  // NumPy has no types of four bits, and no float8.
  if (is_packed_type(input.type) && value.type() == unpacked_type(input.type)) return packed(value, input.type);
  if (value.type() != input.type) {
    fail(ErrorCode::invalid_argument, "'{}' holds {}, but the input '{}' takes {}; save it with that type",
         path.string(), name_of(value.type()), input.name, name_of(unpacked_type(input.type)));
  }
  return value;
}

/// Checks a given shape against the declared one, and notes what it says of named extents.
void bind_extents(const onnx::ValueInfo& input, const Shape& shape, Extents& extents) {
  if (!input.has_rank) return;
  const auto fits = [](std::int64_t declared, std::int64_t given) { return declared < 0 || declared == given; };
  if (!std::ranges::equal(input.shape, shape, fits)) {
    fail(ErrorCode::invalid_argument, "the input '{}' has shape {}, but {} was given", input.name,
         to_string(input.shape), to_string(shape));
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (!input.symbols[axis].empty()) extents.emplace(input.symbols[axis], shape[axis]);
  }
}

Shape default_shape(const onnx::ValueInfo& input, const Extents& extents) {
  if (!input.has_rank) {
    fail(ErrorCode::invalid_argument, "the model declares no shape for the input '{}'; give --shape or --input",
         input.name);
  }
  Shape shape = input.shape;
  bool guessed = false;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= 0) continue;
    const auto known = extents.find(input.symbols[axis]);
    guessed = guessed || known == extents.end();
    shape[axis] = known == extents.end() ? 1 : known->second;
  }
  if (guessed) {
    log::info("the input '{}' has the open shape {}; using {} (--shape sets it)", printable(input.name),
              to_string(input.shape), to_string(shape));
  }
  return shape;
}

}  // namespace

onnx::Model read_description(const Options& options) {
  return is_compiled(options) ? plan::read_folder(options.model).ends : read_source(options, {});
}

bool is_compiled(const Options& options) {
  std::error_code error;
  return std::filesystem::is_directory(options.model, error);
}

onnx::Model read_source(const Options& options, std::string_view purpose) {
  if (is_compiled(options)) plan::read_folder(options.model).refuse(purpose);
  onnx::Model model = onnx::read_model(options.model, options.limits);
  ops::require_supported(model);
  std::vector<std::string> named;
  for (const onnx::ValueInfo& input : model.graph.optional_inputs) {
    const auto names_it = [&](const std::string& argument) { return argument.starts_with(input.name + "="); };
    if (std::ranges::any_of(options.inputs, names_it) || std::ranges::any_of(options.shapes, names_it))
      named.push_back(input.name);
  }
  return onnx::with_inputs(std::move(model), named);
}

std::vector<ops::InputSignature> resolve_inputs(const onnx::Graph& graph, const Options& options) {
  const Assignments files = parse_assignments(graph, options.inputs, "--input", "FILE");
  const ShapeRanges shapes = parse_shapes(graph, options);
  const auto is_given = [&](const std::string& name) { return files.contains(name) || shapes.contains(name); };

  std::vector<ops::InputSignature> signatures;
  Extents extents;
  for (const auto& [name, shape] : shapes) {
    if (std::ranges::count(graph.inputs, name, &onnx::ValueInfo::name) == 0) extents[name] = shape.most[0];
  }
  for (const onnx::ValueInfo& input : graph.inputs) {
    ops::InputSignature& signature = signatures.emplace_back(ops::InputSignature{.type = input.type});
    if (shapes.contains(input.name)) signature.shape = shapes.at(input.name).most;
    if (files.contains(input.name)) {
      signature.value = read_value(input, files.at(input.name), options.limits);
      if (shapes.contains(input.name) && signature.shape != signature.value->shape()) {
        fail(ErrorCode::invalid_argument, "--shape gives {} for '{}', but '{}' has shape {}",
             to_string(signature.shape), input.name, files.at(input.name), to_string(signature.value->shape()));
      }
      signature.shape = signature.value->shape();
    }
    if (is_given(input.name)) bind_extents(input, signature.shape, extents);
  }
  for (std::size_t i = 0; i < signatures.size(); ++i) {
    if (!is_given(graph.inputs[i].name)) signatures[i].shape = default_shape(graph.inputs[i], extents);
    check_size(options.limits, "the input", graph.inputs[i].name, signatures[i].type, signatures[i].shape);
  }
  return signatures;
}

bool has_ranges(const Options& options) {
  return std::ranges::any_of(options.shapes, [](const std::string& argument) {
    return argument.find("..", argument.rfind('=')) != std::string::npos;
  });
}

RangeInputs resolve_ranges(const onnx::Graph& graph, const Options& options) {
  const Assignments files = parse_assignments(graph, options.inputs, "--input", "FILE");
  RangeInputs given{parse_shapes(graph, options)};
  for (const onnx::ValueInfo& input : graph.inputs) {
    if (!files.contains(input.name)) continue;
    const Tensor& value = given.samples[input.name] = read_value(input, files.at(input.name), options.limits);
    Extents ignored;
    bind_extents(input, value.shape(), ignored);
  }
  return given;
}

}  // namespace reprise::cli
