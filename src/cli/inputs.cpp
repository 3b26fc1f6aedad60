#include "cli/inputs.hpp"

#include <algorithm>
#include <charconv>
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

namespace reprise::cli {
namespace {

using Assignments = std::map<std::string, std::string>;
using Extents = std::map<std::string, std::int64_t>;

/// Splits each NAME=VALUE after the longest input name that fits, because both sides may hold a '='.
Assignments parse_assignments(const onnx::Graph& graph, const std::vector<std::string>& arguments,
                              std::string_view option, std::string_view form) {
  Assignments assignments;
  for (const std::string& argument : arguments) {
    std::string name;
    std::vector<std::string> all;
    for (const onnx::ValueInfo& input : graph.inputs) {
      if (argument.starts_with(input.name + "=") && input.name.size() > name.size()) name = input.name;
      all.push_back(fmt::format("'{}'", printable(input.name)));
    }
    if (name.empty()) {
      fail(ErrorCode::invalid_argument, "{} '{}' names no input of the model; write NAME={}. Its inputs: {}", option,
           argument, form, all.empty() ? "none" : join(all, ", "));
    }
    if (!assignments.emplace(name, argument.substr(name.size() + 1)).second) {
      fail(ErrorCode::invalid_argument, "{} is given twice for '{}'", option, name);
    }
  }
  return assignments;
}

std::string_view trim(std::string_view text, std::string_view marks) {
  text.remove_prefix(std::min(text.find_first_not_of(marks), text.size()));
  return text.substr(0, text.find_last_not_of(marks) + 1);
}

/// "1x128", or as programs print it: "[1, 128]", "(128,)". No extent is a scalar's shape.
Shape parse_shape(std::string_view name, std::string_view text) {
  std::string_view list = trim(text, " []()");
  if (list.ends_with(',')) list.remove_suffix(1);
  Shape shape;
  for (std::size_t begin = 0; !list.empty() && begin <= list.size();) {
    const std::size_t end = std::min(list.find_first_of("xX,", begin), list.size());
    const std::string_view digits = trim(list.substr(begin, end - begin), " ");
    const auto [stop, error] = std::from_chars(digits.data(), digits.data() + digits.size(), shape.emplace_back());
    if (error != std::errc{} || stop != digits.data() + digits.size() || shape.back() < 0) {
      fail(ErrorCode::invalid_argument, "--shape for '{}': '{}' is not a shape such as 1x128", name, text);
    }
    begin = end + 1;
  }
  return shape;
}

Tensor read_value(const onnx::ValueInfo& input, const std::filesystem::path& path, const Limits& limits) {
  const bool is_proto = path.extension() == ".pb" || path.extension() == ".PB";
  Tensor value = is_proto ? onnx::read_tensor(path, limits) : read_npy(path);
  // NumPy has no types of four bits.
  if (is_nibble(input.type) && value.type() == unpacked_type(input.type)) return packed(value, input.type);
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

std::vector<ops::InputSignature> resolve_inputs(const onnx::Graph& graph, const Options& options) {
  const Assignments files = parse_assignments(graph, options.inputs, "--input", "FILE");
  const Assignments shapes = parse_assignments(graph, options.shapes, "--shape", "1x128");
  const auto is_given = [&](const std::string& name) { return files.contains(name) || shapes.contains(name); };

  std::vector<ops::InputSignature> signatures;
  Extents extents;
  for (const onnx::ValueInfo& input : graph.inputs) {
    ops::InputSignature& signature = signatures.emplace_back(ops::InputSignature{.type = input.type});
    if (shapes.contains(input.name)) signature.shape = parse_shape(input.name, shapes.at(input.name));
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

}  // namespace reprise::cli
