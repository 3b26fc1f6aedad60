#pragma once

#include <span>
#include <vector>

#include "device/stream_state.hpp"
#include "module/module_state.hpp"
#include "samples/replay_bench/contest.hpp"

// The same work as one would write it by hand: HIP's own calls, through the driver table and nothing else.
namespace reprise::bench {

/// A kernel of two arguments, each a pointer or an `unsigned`, as one block.
struct RawKernel {
  RawKernel(const Function& kernel, void* first_pointer, void* second_pointer, unsigned block = 1)
      : function{detail::state_of(kernel).handle}, threads{block}, first{first_pointer}, second{second_pointer} {}
  RawKernel(const Function& kernel, void* pointer, unsigned value)
      : function{detail::state_of(kernel).handle}, first{pointer}, amount{value} {}

  /// Valid until this is moved, or asked again.
  void** arguments() {
    arguments_[0] = &first;
    arguments_[1] = second != nullptr ? static_cast<void*>(&second) : &amount;
    return arguments_;
  }
  driver::hipKernelNodeParams node() { return {{threads, 1, 1}, nullptr, function, {1, 1, 1}, arguments(), 0}; }

  driver::hipFunction_t function;
  unsigned threads = 1;
  void* first;
  void* second = nullptr;
  unsigned amount = 0;

 private:
  void* arguments_[2]{};
};

class RawStream {
 public:
  explicit RawStream(const Rig& rig) : device{detail::state_of(rig.device)}, handle{detail::handle_of(rig.stream)} {}

  void wait() const { REPRISE_HIP(device, hipStreamSynchronize, handle); }

  void launch_and_wait(std::span<RawKernel> kernels) const {
    for (RawKernel& kernel : kernels) {
      REPRISE_HIP(device, hipModuleLaunchKernel, kernel.function, 1, 1, 1, kernel.threads, 1, 1, 0, handle,
                  kernel.arguments(), nullptr);
    }
    wait();
  }

  void copy_and_wait(void* to, const void* from, std::size_t bytes) const {
    REPRISE_HIP(device, hipMemcpyAsync, to, from, bytes, driver::hipMemcpyDefault, handle);
    wait();
  }

  const detail::DeviceState& device;
  driver::hipStream_t handle;
};

enum class Topology {
  chain,  ///< Each node behind the one before.
  fan,    ///< Every other node behind the first.
};

class RawGraph {
 public:
  RawGraph(const Rig& rig, std::span<RawKernel> kernels, Topology topology) : stream_{rig} {
    const detail::DeviceState& device = stream_.device;
    driver::hipGraph_t graph = nullptr;
    REPRISE_HIP(device, hipGraphCreate, &graph, 0);
    graph_ = detail::own(rig.device, graph, device.hip.hipGraphDestroy);
    nodes_.resize(kernels.size());
    for (std::size_t index = 0; index < kernels.size(); ++index) {
      const driver::hipKernelNodeParams node = kernels[index].node();
      const driver::hipGraphNode_t* before = nullptr;
      if (index > 0) before = &nodes_[topology == Topology::chain ? index - 1 : 0];
      REPRISE_HIP(device, hipGraphAddKernelNode, &nodes_[index], graph, before, index > 0 ? 1 : 0, &node);
    }
    driver::hipGraphExec_t exec = nullptr;
    REPRISE_HIP(device, hipGraphInstantiate, &exec, graph, nullptr, nullptr, 0);
    exec_ = detail::own(rig.device, exec, device.hip.hipGraphExecDestroy);
    if (device.hip.hipGraphUpload != nullptr) REPRISE_HIP(device, hipGraphUpload, exec, stream_.handle);
    stream_.wait();
  }

  void update_all(RawKernel& kernel) const {
    const driver::hipKernelNodeParams changed = kernel.node();
    for (const driver::hipGraphNode_t node : nodes_) {
      REPRISE_HIP(stream_.device, hipGraphExecKernelNodeSetParams, exec_.get(), node, &changed);
    }
  }

  void replay_and_wait() const {
    REPRISE_HIP(stream_.device, hipGraphLaunch, exec_.get(), stream_.handle);
    stream_.wait();
  }

 private:
  RawStream stream_;
  detail::Handle<driver::hipGraph_t> graph_;
  std::vector<driver::hipGraphNode_t> nodes_;
  detail::Handle<driver::hipGraphExec_t> exec_;
};

}  // namespace reprise::bench
