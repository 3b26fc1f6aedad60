#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cli/commands.hpp"
#include "cli/compare.hpp"
#include "cli/elements.hpp"
#include "cli/inputs.hpp"
#include "cli/npy.hpp"
#include "cli/output_folder.hpp"
#include "cli/prepare.hpp"
#include "cli/text.hpp"
#include "cli/timing.hpp"
#include "core/error.hpp"

namespace reprise::cli {
namespace {

constexpr std::size_t kShownElements = 10;
constexpr int kShownDigits = 5;
constexpr std::chrono::milliseconds kTimingBudget{50};

void print_statistics(const Tensor& tensor) {
  std::vector<double> values = as_doubles(tensor);
  std::vector<std::string> parts;
  const std::size_t nans = std::erase_if(values, [](double value) { return std::isnan(value); });
  if (!values.empty()) {
    const auto [min, max] = std::ranges::minmax(values);
    const double mean = std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
    parts.push_back(fmt::format("min {0:.{3}g}, max {1:.{3}g}, mean {2:.{3}g}", min, max, mean, kShownDigits));
  }
  if (nans != 0) parts.push_back(fmt::format("{} NaN", nans));
  fmt::print("  {}\n", join(parts, ", "));
}

void print_summary(std::string_view name, const Tensor& tensor) {
  fmt::print("{}: {}\n", printable(name), type_and_shape(tensor.type(), tensor.shape()));
  std::vector<std::string> shown(std::min(tensor.size(), kShownElements));
  for (std::size_t i = 0; i < shown.size(); ++i) shown[i] = element_text(tensor, i, kShownDigits);
  const bool has_more = tensor.size() > shown.size();
  if (!shown.empty()) fmt::print("  {}{}\n", join(shown, " "), has_more ? " ..." : "");
  if (has_more) print_statistics(tensor);
}

/// The results for the plan's inputs, without --precision and --tf32.
Tensors results_in_float32(const PreparedModel& prepared, const Options& options) {
  Tensors inputs;
  const onnx::Model description = read_description(options);
  for (const onnx::ValueInfo& input : description.graph.inputs)
    inputs[input.name] = prepared.plan.input_tensor(input.name);
  return Session{Model::load(prepared.model.device(), options.model, {.limits = options.limits})}.run(inputs);
}

}  // namespace

void run(const Options& options) {
  if (options.reports_error && options.precision == Precision::fp32 && !options.tf32)
    fail(ErrorCode::invalid_argument,
         "--report-error compares with float32, so it needs --precision fp16 or bf16, or --tf32");
  PreparedModel prepared = prepare_model(options);
  const Tensors exact = options.reports_error ? results_in_float32(prepared, options) : Tensors{};
  const auto replay = [&] { prepared.plan.replay(prepared.stream).wait(); };
  replay();

  const std::filesystem::path folder = options.output_folder;
  if (!folder.empty()) create_output_folder(folder);
  for (const TensorInfo& output : prepared.model.outputs()) {
    const Tensor& result = prepared.plan.output_tensor(output.name);
    print_summary(output.name, result);
    if (options.reports_error) fmt::print("  against float32: {}\n", error_summary(result, exact.at(output.name)));
    if (folder.empty()) continue;
    const std::filesystem::path path = folder / (file_stem(output.name) + ".npy");
    write_npy(path, result);
    fmt::print("  written to {}\n", printable(path.string()));
  }

  const Latency latency = measure(replay, 1, kTimingBudget);
  fmt::print("device:  {}\n", describe(prepared.model.device().info()));
  fmt::print("kernels: {}\n", prepared.plan.kernel_count());
  fmt::print("replay:  {:.1f} us (median of {})\n", latency.p50_us, latency.runs);
}

}  // namespace reprise::cli
