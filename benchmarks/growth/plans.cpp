// Times a bucket's plan against the plan for one exact shape, at each of several lengths.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "benchmarks/growth/bench.hpp"
#include "core/element_type.hpp"
#include "core/thread_pool.hpp"
#include "runtime/progress.hpp"

namespace reprise::growth {
namespace {

/// The two plans take turns of this many runs, so that a drift of the clocks reaches both alike.
constexpr std::size_t kRunsInTurn = 10;
/// Two right float16 results that are summed in different orders differ by far less.
constexpr double kMostDifference = 0.02;

struct Side {
  std::vector<ops::InputSignature> signature;
  std::optional<runtime::Executor> executor;
  std::vector<Tensor> outputs;
  std::vector<double> times;
};

struct Pair {
  std::int64_t length = 0;
  std::vector<Tensor> inputs;
  std::array<Side, 2> sides;

  Side& bucket() { return sides[0]; }
  Side& exact() { return sides[1]; }
};

/// Gives each side its executor. All the plans are compiled side by side.
void add_executors(const std::shared_ptr<runtime::LoadedModel>& model, const std::vector<Side*>& sides,
                   runtime::IoPlacement placement) {
  std::vector<plan::Plan> plans(sides.size());
  for_each_index(sides.size(), core_count(), [&](std::size_t i, std::size_t /*worker*/) {
    plans[i] = model->builder.build(model->model, sides[i]->signature);
  });
  runtime::Steps steps;
  std::vector<runtime::LoadedPlan> loaded = model->loader.load(std::move(plans), steps);
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const auto workspace = std::make_shared<runtime::Workspace>(model->device(), std::vector<runtime::State::Link>{});
    sides[i]->executor.emplace(model, workspace, sides[i]->signature,
                               runtime::Executor::Options{.owns_state = false, .placement = placement},
                               std::move(loaded[i]));
  }
}

std::vector<Tensor> outputs_for(runtime::Executor& executor, const Stream& stream, const std::vector<Tensor>& inputs) {
  for (std::size_t place = 0; place < inputs.size(); ++place)
    executor.set_input(stream, place, {.host = &inputs[place]});
  replay_time(executor, stream);
  std::vector<Tensor> outputs;
  for (const runtime::IoTensor& output : executor.outputs()) outputs.push_back(runtime::download(stream, output));
  return outputs;
}

/// The norm of the difference, over that of `expected`.
double relative_difference(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return INFINITY;
  double distance = 0;
  double size = 0;
  visit_type(expected.type(), [&]<class T>(std::type_identity<T>) {
    const std::span<const T> ours = actual.values<T>();
    const std::span<const T> theirs = expected.values<T>();
    for (std::size_t i = 0; i < ours.size(); ++i) {
      const double value = static_cast<float>(theirs[i]);
      const double error = static_cast<float>(ours[i]) - value;
      distance += error * error;
      size += value * value;
    }
  });
  return std::sqrt(distance / size);
}

/// The largest among the outputs. One that is all zeros or not finite proves nothing, and fails too.
double checked_difference(Pair& pair) {
  double largest = 0;
  for (std::size_t place = 0; place < pair.exact().outputs.size(); ++place) {
    const double difference = relative_difference(pair.bucket().outputs[place], pair.exact().outputs[place]);
    if (std::isnan(difference) || difference > kMostDifference) {
      fail(ErrorCode::invalid_argument, "at length {} the plans differ by {:.3g} in the output '{}'", pair.length,
           difference, pair.exact().executor->model().outputs[place].name);
    }
    largest = std::max(largest, difference);
  }
  return largest;
}

void time_in_turns(Pair& pair, const Stream& stream, std::size_t runs) {
  while (pair.exact().times.size() < runs) {
    for (Side& side : pair.sides) {
      replay_time(*side.executor, stream);  // It brings the plan's code and weights back into the caches.
      for (std::size_t run = 0; run < std::min(runs, kRunsInTurn); ++run)
        side.times.push_back(replay_time(*side.executor, stream));
    }
  }
}

/// Launches that are alike, as in a model's layers, share a row.

}  // namespace

std::string compare_plans(const Device& device, const Options& options) {
  const std::shared_ptr<runtime::LoadedModel> model = load(device, options.model);
  std::deque<Pair> pairs;
  std::vector<Side*> sides;
  for (const std::int64_t length : options.lengths) {
    Extents extents = options.varied;
    for (auto& [name, extent] : extents) extent += length;
    Pair& pair = pairs.emplace_back();
    pair.length = length;
    pair.inputs = inputs_for(*model, extents);
    for (Side& side : pair.sides) {
      side.signature = signature_for(*model, pair.inputs, &side == &pair.bucket());
      sides.push_back(&side);
    }
  }
  add_executors(model, sides, options.placement);

  const Stream stream{device};
  for (Pair& pair : pairs) {
    for (Side& side : pair.sides) side.outputs = outputs_for(*side.executor, stream, pair.inputs);
  }
  wait_for_turn(options);

  fmt::print("length  bucket us   exact us  ratio  kernels  difference\n");
  std::vector<std::string> rows;
  double sum_of_logs = 0;
  for (Pair& pair : pairs) {
    const double difference = checked_difference(pair);
    time_in_turns(pair, stream, options.runs);
    const double bucket = percentile(pair.bucket().times, 50);
    const double exact = percentile(pair.exact().times, 50);
    const std::size_t bucket_kernels = pair.bucket().executor->kernel_count();
    const std::size_t exact_kernels = pair.exact().executor->kernel_count();
    sum_of_logs += std::log(bucket / exact);
    fmt::print("{:>6} {:>10.1f} {:>10.1f} {:>6.3f} {:>4}/{:<4} {:>10.1e}\n", pair.length, bucket, exact, bucket / exact,
               bucket_kernels, exact_kernels, difference);
    rows.push_back(fmt::format(R"({{"length": {}, "bucket_us": {}, "exact_us": {}, "bucket_kernels": {}, )"
                               R"("exact_kernels": {}, "difference": {}}})",
                               pair.length, bucket, exact, bucket_kernels, exact_kernels, difference));
  }
  fmt::print("geometric mean of the ratios: {:.3f}\n", std::exp(sum_of_logs / static_cast<double>(pairs.size())));
  if (options.profiles) {
    for (Pair& pair : pairs) {
      print_profile(*pair.bucket().executor, fmt::format("length {}, the bucket's plan", pair.length));
      print_profile(*pair.exact().executor, fmt::format("length {}, the exact plan", pair.length));
    }
  }
  return fmt::format(R"({{"pairs": [{}]}})", fmt::join(rows, ", "));
}

}  // namespace reprise::growth
