#include "graph/plain_launcher.hpp"

#include "core/log.hpp"
#include "device/event_state.hpp"
#include "device/stream_state.hpp"
#include "graph/driver_graph.hpp"

namespace reprise::detail {

void CallbackNode::run(void* node) noexcept {
  const auto& callback = *static_cast<CallbackNode*>(node);
  try {
    callback.function();
  } catch (...) {
    const std::scoped_lock lock{callback.failures->mutex};
    if (callback.failures->stream != nullptr) {
      callback.failures->stream->fail_later(std::current_exception());
    } else {
      log::warning("a callback of a native graph threw, and there is no stream to report it to");
    }
  }
}

driver::hipGraphExec_t PlainLauncher::exec_of(ForeignGraph& graph) {
  Handle<driver::hipGraphExec_t>& exec = execs_[&graph];
  if (!exec) {
    const std::scoped_lock lock{graph.mutex};
    exec = make_exec(device_, graph.handle.get());
  }
  return exec.get();
}

void PlainLauncher::queue_foreign(ForeignGraph& graph, driver::hipStream_t stream) {
  const DeviceState& device = state_of(device_);
  if (!graph.launches) return REPRISE_HIP(device, hipGraphLaunch, exec_of(graph), stream);
  for (const auto& [block, extra, function, grid, arguments, shared_bytes] : *graph.launches) {
    REPRISE_HIP(device, hipModuleLaunchKernel, static_cast<driver::hipFunction_t>(function), grid.x, grid.y, grid.z,
                block.x, block.y, block.z, shared_bytes, stream, arguments, extra);
  }
}

void PlainLauncher::prepare(const RecordedNode& node) {
  if (const auto* kernel = std::get_if<KernelNode>(&node.work)) {
    kernel->arguments.pointers(scratch_);
  } else if (const auto* foreign = std::get_if<ForeignNode>(&node.work)) {
    if (!(*foreign)->launches) exec_of(**foreign);
  } else if (std::holds_alternative<CallbackNode>(node.work) && state_of(device_).is_amd() && !fence_) {
    fence_ = make_event(device_);
  }
}

void PlainLauncher::queue(RecordedNode& node, driver::hipStream_t stream) {
  const DeviceState& device = state_of(device_);
  if (const auto* kernel = std::get_if<KernelNode>(&node.work)) {
    queue_kernel(*kernel, stream, scratch_);
  } else if (auto* callback = std::get_if<CallbackNode>(&node.work)) {
    prepare(node);
    // Some ROCm releases run a callback before the device's writes are visible to the host. Recording an event first
    // flushes them.
    if (fence_) REPRISE_HIP(device, hipEventRecord, fence_.get(), stream);
    REPRISE_HIP(device, hipLaunchHostFunc, stream, CallbackNode::run, callback);
  } else if (const auto* foreign = std::get_if<ForeignNode>(&node.work)) {
    queue_foreign(**foreign, stream);
  } else if (const auto& [event, records] = std::get<EventNode>(node.work); records) {
    REPRISE_HIP(device, hipEventRecord, handle_of(event), stream);
  } else {
    REPRISE_HIP(device, hipStreamWaitEvent, stream, handle_of(event), 0);
  }
}

}  // namespace reprise::detail
