#include <nlohmann/json.hpp>

#include "graph/executable_state.hpp"

namespace reprise {

std::vector<NodeTiming> Executable::profile(const Stream& stream) {
  detail::ExecutableState& state = *state_;
  std::vector<NodeTiming> timings;
  std::vector<Event> marks{Event{state.device, {.timed = true}}};
  for (std::size_t place = state.head; place < state.nodes.size(); place += timings.back().node.count) {
    const detail::RecordedNode& node = state.nodes[place];
    timings.push_back({{place - state.head, length_of(node), opens_conditional(node) ? 1U : 0U}, name_of(node)});
    marks.emplace_back(state.device, EventOptions{.timed = true});
  }
  for (const detail::RecordedNode& node : state.nodes) state.plain.prepare(node);

  state.begin_run(stream);
  state.queue_plainly(0, state.head, stream);
  stream.record(marks.front());
  for (std::size_t index = 0; index < timings.size(); ++index) {
    state.queue_plainly(state.head + timings[index].node.index, timings[index].node.count, stream);
    stream.record(marks[index + 1]);
  }
  stream.wait();

  std::chrono::nanoseconds start{};
  for (std::size_t index = 0; index < timings.size(); ++index) {
    timings[index].start = start;
    timings[index].duration = marks[index + 1].time_since(marks[index]);
    start += timings[index].duration;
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
