#include "benchmarks/growth/bench.hpp"

#include <algorithm>
#include <cstdio>
#include <iostream>
#include <random>

#include "core/element_type.hpp"
#include "onnx/reader.hpp"
#include "runtime/profile.hpp"
#include "runtime/signature.hpp"

namespace reprise::growth {
namespace {

constexpr unsigned kTokenIds = 32;
constexpr std::string_view kPast = "past_key_values";
constexpr std::string_view kPresent = "present";

void fill(Tensor& tensor, bool is_first) {
  std::minstd_rand random{static_cast<std::minstd_rand::result_type>(tensor.size())};
  std::uniform_real_distribution<float> uniform{-1, 1};
  visit_type(tensor.type(), [&]<class T>(std::type_identity<T>) {
    for (T& element : tensor.mutable_values<T>()) {
      if constexpr (std::is_integral_v<T>) {
        element = static_cast<T>(is_first ? random() % kTokenIds : 1);
      } else {
        element = static_cast<T>(uniform(random));
      }
    }
  });
}

}  // namespace

std::shared_ptr<runtime::LoadedModel> load(const Device& device, const std::string& path) {
  const ModelOptions options;
  return std::make_shared<runtime::LoadedModel>(device, onnx::read_model(path, options.limits), options);
}

std::vector<Tensor> inputs_for(const runtime::LoadedModel& model, const Extents& extents) {
  std::vector<Tensor> inputs;
  Extents unused = extents;
  for (const onnx::ValueInfo& input : model.model.graph.inputs) {
    Shape shape = input.shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] >= 0) continue;
      const auto given = extents.find(input.symbols[axis]);
      shape[axis] = given == extents.end() ? 1 : given->second;
      unused.erase(input.symbols[axis]);
    }
    const bool is_first = inputs.empty();
    fill(inputs.emplace_back(input.type, shape), is_first);
  }
  if (!unused.empty()) fail(ErrorCode::invalid_argument, "no input has an open extent '{}'", unused.begin()->first);
  return inputs;
}

std::vector<ops::InputSignature> signature_for(const runtime::LoadedModel& model, const std::vector<Tensor>& inputs,
                                               bool is_open) {
  std::vector<ops::InputSignature> signature;
  for (std::size_t place = 0; place < inputs.size(); ++place) {
    signature.push_back({inputs[place].type(), inputs[place].shape(), inputs[place]});
    if (is_open) runtime::open_up(signature.back(), model.inputs[place]);
  }
  return signature;
}

std::vector<Feedback> cache_of(const runtime::LoadedModel& model) {
  std::vector<Feedback> cache;
  for (const TensorInfo& input : model.inputs) {
    if (input.name.starts_with(kPast))
      cache.push_back({std::string{kPresent} + input.name.substr(kPast.size()), input.name});
  }
  return cache;
}

std::vector<Tensors> requests_for(const runtime::LoadedModel& model, const Extents& first, std::int64_t tokens) {
  std::vector<Tensors> requests;
  for (std::int64_t token = 0; token <= tokens; ++token) {
    const std::vector<Tensor> inputs =
        inputs_for(model, token == 0 ? first : Extents{{"past", 0}, {"total", first.at("total") + token}});
    Tensors& request = requests.emplace_back();
    for (std::size_t place = 0; place < inputs.size(); ++place) {
      const std::string& name = model.inputs[place].name;
      if (token == 0 || !name.starts_with(kPast)) request.emplace(name, inputs[place]);
    }
  }
  return requests;
}

void wait_for_turn(const Options& options) {
  if (!options.waits) return;
  std::cout << "ready\n" << std::flush;
  if (std::string line; !std::getline(std::cin, line)) fail(ErrorCode::io, "the input ended before its first line");
}

double microseconds(Clock::duration duration) { return std::chrono::duration<double, std::micro>{duration}.count(); }

double replay_time(runtime::Executor& executor, const Stream& stream) {
  const Clock::time_point start = Clock::now();
  executor.start(stream, true);
  executor.wait();
  return microseconds(Clock::now() - start);
}

double percentile(std::vector<double> values, std::size_t percent) {
  std::ranges::sort(values);
  return values.at((values.size() - 1) * percent / 100);
}

void print_profile(runtime::Executor& executor, std::string_view title) {
  struct Row {
    std::string kernel;
    std::string node;
    int count = 0;
    double microseconds = 0;
  };
  std::vector<Row> rows;
  for (const runtime::ProfileStep& step : runtime::profile(executor, std::chrono::milliseconds{300})) {
    std::string kernel = fmt::format("{:<14} {:>6}x{:<4} {:>9} bytes", step.launch ? step.launch->kernel.kind : "copy",
                                     step.geometry.grid.x, step.geometry.block.x, step.bytes);
    std::string node;
    if (step.launch) {
      for (const auto& [subject, option] : step.launch->work.choices) kernel += fmt::format(" {}={}", subject, option);
      if (!step.launch->origins.empty()) node = executor.plan().node_name(step.launch->origins.front());
    }
    auto row = std::ranges::find(rows, kernel, &Row::kernel);
    if (row == rows.end()) row = rows.insert(row, {kernel, node});
    ++row->count;
    row->microseconds += step.microseconds;
  }
  fmt::print("\n{}\n{:>8} {:>5} {:>8}  kernel; the first node\n", title, "us", "count", "us each");
  for (const auto& [kernel, node, count, total] : rows)
    fmt::print("{:>8.1f} {:>5} {:>8.2f}  {}; {}\n", total, count, total / count, kernel, node);
}

}  // namespace reprise::growth
