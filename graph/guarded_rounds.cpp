#include "graph/guarded_rounds.hpp"

#include <algorithm>

namespace reprise::detail {
namespace {

/// A kernel that returns at once still takes about 2 us, and a wait about 20.
constexpr std::size_t kMostInPass = 128;
constexpr std::size_t kMostInWholeLoop = 256;
constexpr std::size_t kMostPassesInRound = 8;

std::uint32_t most_of(std::span<const RecordedNode> conditional) {
  return std::get<TestNode>(conditional.front().work).most;
}

/// The launches of one pass, with the conditionals inside it written out; at most kMostInPass + 1.
std::size_t launches_in_pass(std::span<const RecordedNode> conditional) {
  std::size_t launches = 1;
  for (std::size_t at = 1; at + 1 < conditional.size(); at += length_of(conditional[at])) {
    const auto inner = conditional.subspan(at, length_of(conditional[at]));
    launches += opens_conditional(inner.front()) ? most_of(inner) * launches_in_pass(inner) : 1;
    if (launches > kMostInPass) return kMostInPass + 1;
  }
  return launches;
}

}  // namespace

std::unique_ptr<GuardedRounds> GuardedRounds::of(const Device& device, std::span<const RecordedNode> conditional,
                                                 const Conditions& conditions) {
  const std::size_t launches = launches_in_pass(conditional);
  const std::uint32_t most = most_of(conditional);
  if (launches > kMostInPass || most == 0) return nullptr;
  std::vector<Function> kernels;
  for (const RecordedNode& node : conditional) {
    if (std::holds_alternative<TestNode>(node.work)) continue;
    const auto* kernel = std::get_if<KernelNode>(&node.work);
    if (kernel == nullptr || kernel->is_cooperative) return nullptr;
    kernels.push_back(kernel->function);
  }
  std::optional<GuardedFunctions> functions = GuardedFunctions::of(kernels);
  if (!functions) return nullptr;
  const bool is_short = most <= 2 * kMostPassesInRound && most * launches <= kMostInWholeLoop;
  const std::size_t passes = is_short ? most : std::min(kMostInPass / launches, kMostPassesInRound);
  return std::unique_ptr<GuardedRounds>{
      new GuardedRounds{device, conditional, conditions, std::move(*functions), static_cast<std::uint32_t>(passes)}};
}

GuardedRounds::GuardedRounds(Device device, std::span<const RecordedNode> conditional, const Conditions& conditions,
                             GuardedFunctions functions, std::uint32_t passes)
    : device_{std::move(device)},
      conditional_{conditional},
      conditions_{conditions},
      functions_{std::move(functions)},
      passes_{passes},
      is_whole_{passes >= most_of(conditional)} {
  write_out();
}

void GuardedRounds::write_out() {
  launches_.clear();
  write_passes(conditional_, passes_, nullptr);
  const void* latch = std::get<TestNode>(conditional_.front().work).latch;
  if (!is_whole_) write_test(conditional_.back(), {.before = latch, .report = conditions_.report()});
  edges_ = chain_of(launches_.size() - (is_whole_ ? 0 : 1));
  for (const RecordedNode& launch : launches_) std::get<KernelNode>(launch.work).arguments.pointers(scratch_);
}

void GuardedRounds::write_test(const RecordedNode& test, const TestLinks& links) {
  launches_.push_back({test_kernel(device_, test, links)});
}

void GuardedRounds::write_passes(std::span<const RecordedNode> conditional, std::uint32_t passes, const void* before) {
  for (std::uint32_t pass = 0; pass < passes; ++pass) {
    write_test(conditional.front(), {pass == 0 ? before : std::get<TestNode>(conditional.front().work).latch});
    write_body(conditional);
  }
}

void GuardedRounds::write_body(std::span<const RecordedNode> conditional) {
  const void* latch = std::get<TestNode>(conditional.front().work).latch;
  for (std::size_t at = 1; at + 1 < conditional.size(); at += length_of(conditional[at])) {
    if (const auto* kernel = std::get_if<KernelNode>(&conditional[at].work)) {
      KernelNode guarded{functions_.guarded(kernel->function), kernel->geometry, kernel->arguments};
      guarded.arguments.append_pointer(latch);
      launches_.push_back({std::move(guarded)});
    } else {
      const auto inner = conditional.subspan(at, length_of(conditional[at]));
      write_passes(inner, most_of(inner), latch);
    }
  }
}

void GuardedRounds::queue_round(const DriverGraph* graph, driver::hipStream_t stream) {
  if (graph != nullptr) return REPRISE_HIP(state_of(device_), hipGraphLaunch, graph->handle(), stream);
  for (const RecordedNode& launch : round().nodes) queue_kernel(std::get<KernelNode>(launch.work), stream, scratch_);
}

void GuardedRounds::queue(const DriverGraph* graph, driver::hipStream_t stream) {
  state_of(device_).activate();
  if (is_whole_) return queue_round(graph, stream);
  queue_kernel(std::get<KernelNode>(launches_.front().work), stream, scratch_);
  const std::uint64_t most_rounds = (std::uint64_t{most_of(conditional_)} + passes_ - 1) / passes_;
  // The waits grow apart, so a loop makes few of them, and at most an eighth of it is rounds that do nothing.
  for (std::uint64_t rounds = 0;;) {
    throw_if_cancelled();
    for (const std::uint64_t end = std::min(rounds + 1 + rounds / 8, most_rounds); rounds < end; ++rounds)
      queue_round(graph, stream);
    if (rounds == most_rounds || !conditions_.is_reported(stream, sizeof(std::uint32_t))) return;
  }
}

}  // namespace reprise::detail
