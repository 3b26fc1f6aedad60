#include <nlohmann/json.hpp>

#include "device/stream_state.hpp"
#include "graph/executable_state.hpp"

namespace reprise {

std::vector<NodeTiming> Executable::profile(const Stream& stream) {
  detail::ExecutableState& state = *state_;
  const detail::DeviceState& device = detail::state_of(state.device);
  const std::size_t count = state.nodes.size() - state.head;
  device.activate();
  std::vector<detail::Handle<driver::hipEvent_t>> marks(count + 1);
  for (auto& mark : marks) {
    driver::hipEvent_t event = nullptr;
    REPRISE_HIP(device, hipEventCreateWithFlags, &event, 0);
    mark = detail::own(state.device, event, device.hip.hipEventDestroy);
  }
  for (const detail::RecordedNode& node : state.nodes) state.plain.prepare(node);

  state.begin_run(stream);
  state.queue_plainly(0, state.head, stream);
  for (std::size_t index = 0; index <= count; ++index) {
    REPRISE_HIP(device, hipEventRecord, marks[index].get(), detail::handle_of(stream));
    if (index < count) state.queue_plainly(state.head + index, 1, stream);
  }
  stream.wait();

  std::vector<NodeTiming> timings;
  std::chrono::nanoseconds start{};
  for (std::size_t index = 0; index < count; ++index) {
    float milliseconds = 0;
    REPRISE_HIP(device, hipEventElapsedTime, &milliseconds, marks[index].get(), marks[index + 1].get());
    const auto duration =
        std::chrono::round<std::chrono::nanoseconds>(std::chrono::duration<double, std::milli>{milliseconds});
    timings.push_back({{index}, name_of(state.nodes[state.head + index]), start, duration});
    start += duration;
  }
  return timings;
}

std::string chrome_trace(std::span<const NodeTiming> timings) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  nlohmann::json trace{{"displayTimeUnit", "ns"}, {"traceEvents", nlohmann::json::array()}};
  for (const NodeTiming& timing : timings) {
    trace["traceEvents"].push_back({{"name", timing.name},
                                    {"ph", "X"},
                                    {"pid", 1},
                                    {"tid", 1},
                                    {"ts", Microseconds{timing.start}.count()},
                                    {"dur", Microseconds{timing.duration}.count()},
                                    {"args", {{"node", timing.node.index}}}});
  }
  return trace.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace reprise
