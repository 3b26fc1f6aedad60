#include "graph/conditions.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "graph/graph_state.hpp"
#include "graph/services.hpp"

namespace reprise {
namespace {

using detail::RecordedNode;
using detail::TestNode;

constexpr std::size_t kLatchBytes = 2 * sizeof(std::uint32_t);

Node add_conditional(Graph& graph, TestNode::Kind kind, const Memory& condition, std::uint32_t most,
                     const Graph& body) {
  const std::size_t bytes = condition.size_bytes();
  if (!std::has_single_bit(bytes) || bytes > sizeof(std::uint64_t))
    fail(ErrorCode::invalid_argument, "a condition is one integer or bool, and not {} bytes", bytes);
  detail::expect_on(graph.device(), condition);
  Graph copy{graph.device(), {.chain = true}};
  copy.embed(body);
  std::vector<RecordedNode>& inner = detail::recording_of(copy).nodes;

  const std::size_t first = graph.size();
  const std::size_t length = inner.size() + 2;
  const auto test = [&](bool opens) {
    return RecordedNode{
        .work = TestNode{kind, most, length, opens}, .bindings = {{reads(condition), 0}}, .is_linked = !opens};
  };
  for (RecordedNode& node : inner) {
    node.after.clear();
    node.is_linked = node.is_conditional = true;
  }
  inner.insert(inner.begin(), test(true));
  inner.push_back(test(false));
  std::vector<RecordedNode>& nodes = detail::recording_of(graph).nodes;
  nodes.insert(nodes.end(), std::make_move_iterator(inner.begin()), std::make_move_iterator(inner.end()));
  return {first, length, 1};
}

}  // namespace

Node Graph::run_if(const Memory& condition, const Graph& body) {
  return add_conditional(*this, TestNode::Kind::run_if, condition, 1, body);
}

Node Graph::run_unless(const Memory& condition, const Graph& body) {
  return add_conditional(*this, TestNode::Kind::run_unless, condition, 1, body);
}

Node Graph::run_while(const Memory& condition, std::uint32_t max_iterations, const Graph& body) {
  return add_conditional(*this, TestNode::Kind::run_while, condition, max_iterations, body);
}

namespace detail {

KernelNode test_kernel(const Device& device, const RecordedNode& test, const TestLinks& links) {
  const auto& [kind, most, length, opens, latch] = std::get<TestNode>(test.work);
  const Memory& condition = test.bindings.front().use.memory;
  KernelNode node{.function = test_service_of(device, links.handle.has_value())};
  node.arguments.append_pointer(condition.device_address());
  node.arguments.append(by_value(static_cast<std::uint32_t>(condition.size_bytes())));
  node.arguments.append(by_value<std::uint32_t>(kind == TestNode::Kind::run_unless ? 0 : 1));
  node.arguments.append(by_value(most));
  for (const void* pointer : std::array<const void*, 3>{links.before, latch, links.report})
    node.arguments.append_pointer(pointer);
  node.arguments.append(by_value(links.handle.value_or(0)));
  return node;
}

Conditions::Conditions(const Device& device, std::span<RecordedNode> nodes)
    : device_{device},
      copy_{services_of(device).copy},
      latches_{Memory::device(device, kLatchBytes * std::ranges::count_if(nodes, opens_conditional))},
      report_{Memory::pinned(device, sizeof(std::uint64_t))} {
  std::size_t offset = 0;
  for (std::size_t index = 0; index < nodes.size(); ++index) {
    if (!opens_conditional(nodes[index])) continue;
    for (const std::size_t test : {index, index + length_of(nodes[index]) - 1})
      std::get<TestNode>(nodes[test].work).latch = latches_.slice(offset, kLatchBytes).device_address();
    offset += kLatchBytes;
  }
}

bool Conditions::is_reported(driver::hipStream_t stream, std::size_t bytes) const {
  // Not Stream::wait: a callback's exception belongs to the user's wait.
  REPRISE_HIP(state_of(device_), hipStreamSynchronize, stream);
  return std::any_of(report_.host_address(), report_.host_address() + bytes,
                     [](std::byte each) { return each != std::byte{0}; });
}

bool Conditions::holds(const RecordedNode& test, driver::hipStream_t stream) const {
  const Memory& condition = test.bindings.front().use.memory;
  void* from = condition.device_address();
  void* to = report();
  std::uint64_t bytes = condition.size_bytes();
  std::array<void*, 3> arguments{&from, &to, &bytes};
  const DeviceState& device = state_of(device_);
  device.activate();
  REPRISE_HIP(device, hipModuleLaunchKernel, state_of(copy_).handle, 1, 1, 1, 1, 1, 1, 0, stream, arguments.data(),
              nullptr);
  return is_reported(stream, bytes) != (std::get<TestNode>(test.work).kind == TestNode::Kind::run_unless);
}

}  // namespace detail
}  // namespace reprise
