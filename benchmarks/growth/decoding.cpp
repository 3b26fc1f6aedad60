// Times a decoder's tokens through the public Session, with the cache as state. Each token is a new cache length.
#include <fmt/format.h>

#include <algorithm>

#include "benchmarks/growth/bench.hpp"
#include "device/device_state.hpp"
#include "reprise/session.hpp"
#include "runtime/signature.hpp"

namespace reprise::growth {
namespace {

/// When the driver was first asked to launch a graph, since this was cleared.
std::optional<Clock::time_point> first_launch;

/// A second opening of the device, which sets `first_launch`.
Device watching_launches(const Device& device) {
  auto state = std::make_shared<detail::DeviceState>(detail::state_of(device));
  static const auto launch = state->hip.hipGraphLaunch;
  state->hip.hipGraphLaunch = [](auto... arguments) {
    if (!first_launch) first_launch = Clock::now();
    return launch(arguments...);
  };
  return detail::Internal::make<Device>(std::move(state));
}

Extents step_extents(std::int64_t past, std::int64_t length) {
  return {{"past", past}, {"length", length}, {"total", past + length}};
}

/// The executor that a session makes for the token that follows `past` others, with its inputs and state in place.
std::unique_ptr<runtime::Executor> step_executor(const std::shared_ptr<runtime::LoadedModel>& model,
                                                 const Stream& stream, std::int64_t past) {
  const std::vector<Tensor> inputs = inputs_for(*model, step_extents(past, 1));
  std::vector<runtime::State::Link> links;
  std::vector<runtime::TensorRef> cache;
  for (const auto& [output, input] : cache_of(*model)) {
    links.push_back(
        {runtime::place_of(model->inputs, input, "input"), runtime::place_of(model->outputs, output, "output")});
    cache.push_back({.host = &inputs[links.back().input]});
  }
  const auto workspace = std::make_shared<runtime::Workspace>(model->device(), links);
  auto executor = std::make_unique<runtime::Executor>(model, workspace, signature_for(*model, inputs, true),
                                                      runtime::Executor::Options{.owns_state = false});
  workspace->state.set(stream, cache, executor->state_layout(), runtime::Region::Cursor{workspace->on_device});
  stream.wait();
  return executor;
}

}  // namespace

std::string decode(const Device& device, const Options& options) {
  const std::shared_ptr<runtime::LoadedModel> bare_model = load(device, options.model);
  const Stream stream{device};
  const auto bare = step_executor(bare_model, stream, options.prompt + options.tokens / 2);
  const std::vector<Tensors> requests = requests_for(*bare_model, step_extents(0, options.prompt), options.tokens);
  Session session{Model::load(watching_launches(device), options.model), {.state = cache_of(*bare_model)}};
  for (const Tensors& request : requests) session.run(request);
  wait_for_turn(options);

  std::vector<double> tokens;
  std::vector<double> until_launch;
  std::vector<double> replays;
  while (tokens.size() < options.runs) {
    session.run(requests.front());
    for (const Tensors& request : std::span{requests}.subspan(1)) {
      first_launch.reset();
      const Clock::time_point start = Clock::now();
      session.run(request);
      tokens.push_back(microseconds(Clock::now() - start));
      until_launch.push_back(microseconds(first_launch.value() - start));
    }
    while (replays.size() < tokens.size()) replays.push_back(replay_time(*bare, stream));
  }
  const double token = percentile(tokens, 50);
  const double worst = percentile(tokens, 100);
  const double host = percentile(until_launch, 50);
  const double host_p99 = percentile(until_launch, 99);
  const double replay = percentile(replays, 50);
  fmt::print("a token: p50 {:.1f} us, worst {:.1f} us, {} kernels\n", token, worst, bare->kernel_count());
  fmt::print("from run() to the graph's launch: p50 {:.1f} us, p99 {:.1f} us\n", host, host_p99);
  fmt::print("the bare replay at the middle length: p50 {:.1f} us, so a token adds {:.1f} us\n", replay,
             token - replay);
  if (options.profiles) print_profile(*bare, "the step at the middle length");
  return fmt::format(R"({{"prompt": {}, "tokens": {}, "kernels": {}, "token_p50_us": {}, "token_worst_us": {}, )"
                     R"("host_p50_us": {}, "host_p99_us": {}, "replay_p50_us": {}}})",
                     options.prompt, options.tokens, bare->kernel_count(), token, worst, host, host_p99, replay);
}

}  // namespace reprise::growth
