#include "runtime/profile.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "device/stream_state.hpp"
#include "graph/graph_state.hpp"

namespace reprise::runtime {
namespace {

using Microseconds = std::chrono::duration<double, std::micro>;
using namespace std::chrono_literals;

/// The time that a profile takes grows with the square of this.
constexpr std::size_t kMostKernels = 1024;

/// Times a graph that is queued behind runs of `whole`. Those leave the caches as a loop of replays does, and keep the
/// device busy while the host launches.
class DeviceTimer {
 public:
  explicit DeviceTimer(const Graph& whole) : stream_{whole.device()}, whole_{whole.instantiate()} {
    constexpr double kLaunchMicroseconds = 40;
    constexpr double kMostLeadingRuns = 8;
    whole_microseconds_ = std::max(median(whole_, 3), 1.0);
    leading_runs_ = static_cast<int>(std::min(std::ceil(kLaunchMicroseconds / whole_microseconds_), kMostLeadingRuns));
  }

  double whole(Microseconds budget) { return time(whole_, budget); }

  double time(Executable& graph, Microseconds budget) {
    const double samples = budget.count() / (whole_microseconds_ * (leading_runs_ + 1));
    return median(graph, static_cast<std::size_t>(std::clamp(samples, 3.0, 201.0)));
  }

 private:
  double median(Executable& graph, std::size_t samples) {
    const detail::DeviceState& device = detail::state_of(stream_.device());
    device.activate();
    while (marks_.size() < 2 * samples) {
      driver::hipEvent_t event = nullptr;
      REPRISE_HIP(device, hipEventCreateWithFlags, &event, 0);
      marks_.push_back(detail::own(stream_.device(), event, device.hip.hipEventDestroy));
    }
    for (std::size_t i = 0; i < samples; ++i) {
      for (int run = 0; run < leading_runs_; ++run) whole_.replay(stream_);
      REPRISE_HIP(device, hipEventRecord, marks_[2 * i].get(), detail::handle_of(stream_));
      graph.replay(stream_);
      REPRISE_HIP(device, hipEventRecord, marks_[2 * i + 1].get(), detail::handle_of(stream_));
    }
    stream_.wait();
    std::vector<float> milliseconds(samples);
    for (std::size_t i = 0; i < samples; ++i)
      REPRISE_HIP(device, hipEventElapsedTime, &milliseconds[i], marks_[2 * i].get(), marks_[2 * i + 1].get());
    std::ranges::sort(milliseconds);
    return 1e3 * milliseconds[samples / 2];
  }

  Stream stream_;
  Executable whole_;
  std::vector<detail::Handle<driver::hipEvent_t>> marks_;
  double whole_microseconds_ = 1;
  int leading_runs_ = 0;
};

Graph graph_on_device(const Executor& executor) {
  const LoadedModel& model = executor.model();
  const Stream stream{model.device()};
  Bindings inputs;
  Bindings outputs;
  for (std::size_t i = 0; i < model.inputs.size(); ++i) {
    if (executor.plan().guards_input(i)) continue;
    const std::span<const std::byte> bytes = executor.inputs()[i].host.bytes();
    stream.upload(bytes, inputs[model.inputs[i].name] = Memory::device(stream.device(), bytes.size()));
  }
  for (std::size_t i = 0; i < model.outputs.size(); ++i)
    outputs[model.outputs[i].name] = Memory::device(stream.device(), executor.outputs()[i].memory.size_bytes());
  stream.wait();
  return executor.record(inputs, outputs);
}

/// In the order in which they run.
std::vector<const compiler::Launch*> launches_of(const plan::Segment& segment) {
  std::vector<const compiler::Launch*> all;
  lowering::for_each_run(segment.lowered.steps, segment.lowered.slots,
                         [&](const lowering::Compute& step, const lowering::Locate&, auto /*iterations*/) {
                           for (const compiler::Launch& launch : segment.programs[step.program].schedule.launches)
                             all.push_back(&launch);
                         });
  return all;
}

}  // namespace

bool can_profile(const Executor& executor) { return !executor.has_cuts() && executor.kernel_count() <= kMostKernels; }

double device_time(const Executor& executor, bool with_copies, std::chrono::milliseconds budget) {
  return DeviceTimer{with_copies ? executor.record({}, {}) : graph_on_device(executor)}.whole(budget);
}

std::vector<ProfileStep> profile(const Executor& executor, std::chrono::milliseconds budget) {
  if (!can_profile(executor)) {
    fail(ErrorCode::unsupported, "a profile needs a plan with no cuts and at most {} kernels, and this one has {}",
         kMostKernels, executor.has_cuts() ? "cuts" : std::to_string(executor.kernel_count()));
  }
  const Graph whole = executor.record({}, {});
  const std::vector<const compiler::Launch*> launches = launches_of(executor.plan().first());
  auto launch = launches.begin();
  DeviceTimer timer{whole};
  Graph prefix{whole.device(), {.chain = true}};
  std::vector<ProfileStep> steps;
  double before = 0;
  for (const detail::RecordedNode& node : detail::recording_of(whole).nodes) {
    ProfileStep& step = steps.emplace_back(ProfileStep{.geometry = std::get<detail::KernelNode>(node.work).geometry});
    if (node.service == detail::RecordedNode::Service::none && launch != launches.end()) step.launch = *launch++;
    step.bytes = step.launch != nullptr ? step.launch->work.bytes : 2 * node.bindings.front().use.memory.size_bytes();
    detail::recording_of(prefix).nodes.push_back(node);
    Executable graph = prefix.instantiate();
    const double after = timer.time(graph, Microseconds{budget} / whole.size());
    step.microseconds = after - std::exchange(before, after);
  }
  return steps;
}

double copy_bandwidth(const Device& device) {
  const std::size_t bytes = device.info().provider == Provider::cpu ? 1 << 20 : 256 << 20;
  const Memory from = Memory::device(device, bytes);
  Graph fill{device};
  fill.fill(from, std::byte{1});
  fill.instantiate().replay(Stream{device}).wait();
  Graph copy{device};
  copy.copy(from, Memory::device(device, bytes));
  return 2 * static_cast<double>(bytes) / DeviceTimer{copy}.whole(5ms);
}

}  // namespace reprise::runtime
