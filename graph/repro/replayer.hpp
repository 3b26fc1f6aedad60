#pragma once

// Runs an exported graph with HIP's own calls: as plain launches, or as HIP graphs.

#include <functional>
#include <stdexcept>

#include "graph/repro/case.hpp"
#include "graph/repro/hip_names.hpp"

namespace repro::exported {

inline void require_success(hipError_t status, const char* call) {
  if (status != hipSuccess) throw std::runtime_error{std::string{call} + " gave " + hipGetErrorName(status)};
}

#define REPRO_CALL(entry, ...) require_success(entry(__VA_ARGS__), #entry)

/// Uses the current device. Every call throws std::runtime_error if one of HIP's fails.
class Replayer {
 public:
  /// `target` names the device as Case::target does. The case must outlive this.
  Replayer(const Case& exported, const std::string& target) : case_{exported} {
    if (target != case_.target)
      throw std::runtime_error{"the graph was exported for " + case_.target + ", and this device is " + target};
    REPRO_CALL(hipStreamCreateWithFlags, &stream_, hipStreamNonBlocking);
    owned_.add(stream_, hipStreamDestroy);
    for (const Bytes& code : case_.modules) {
      REPRO_CALL(hipModuleLoadData, &modules_.emplace_back(), code->c_str());
      owned_.add(modules_.back(), hipModuleUnload);
    }
    for (const Buffer& buffer : case_.buffers) places_.push_back(allocate(buffer));
    launches_.resize(case_.steps.size());
    for (std::size_t index = 0; index < launches_.size(); ++index) {
      if (case_.steps[index].is_launch()) prepare(case_.steps[index], launches_[index]);
    }
    std::size_t next = 0;
    parts_ = split(next);
  }

  const Case& exported() const { return case_; }

  /// Gives every buffer its exported contents.
  void restore() {
    for (std::size_t index = 0; index < places_.size(); ++index) {
      const Buffer& buffer = case_.buffers[index];
      if (buffer.kind == Buffer::Kind::pinned) std::memset(places_[index].host, 0, buffer.size);
      if (buffer.kind == Buffer::Kind::device)
        REPRO_CALL(hipMemsetAsync, places_[index].device, 0, buffer.size, stream_);
    }
    wait();
    for (std::size_t index = 0; index < places_.size(); ++index) {
      for (const Range& range : case_.buffers[index].ranges) write({index, range.offset}, relocated(range.value));
    }
    require_success(hipDeviceSynchronize(), "hipDeviceSynchronize");
  }

  std::string read(Address from, std::size_t size) const {
    if (const char* host = places_[from.buffer].host) return {host + from.offset, size};
    std::string bytes(size, '\0');
    REPRO_CALL(hipMemcpy, bytes.data(), address_of(from), size, hipMemcpyDefault);
    return bytes;
  }

  /// Runs the nodes one by one, and waits.
  void launch() { run(false); }
  /// Makes the HIP graphs. No graph call comes before this.
  void instantiate() {
    instantiate(parts_);
    wait();
  }
  /// Runs those graphs, and waits.
  void replay() { run(true); }

 private:
  /// Releases HIP's objects, the newest first.
  class Owned {
   public:
    Owned() = default;
    Owned(const Owned&) = delete;
    Owned& operator=(const Owned&) = delete;
    ~Owned() {
      for (; !releases_.empty(); releases_.pop_back()) releases_.back()();
    }

    template <class Handle>
    void add(Handle handle, hipError_t (*release)(Handle)) {
      releases_.emplace_back([=] { static_cast<void>(release(handle)); });
    }

   private:
    std::vector<std::function<void()>> releases_;
  };

  struct Place {
    void* device = nullptr;
    char* host = nullptr;  ///< Null unless the buffer is pinned.
  };

  struct Launch {
    hipFunction_t function = nullptr;
    std::vector<std::string> values;
    std::vector<void*> arguments;
  };

  /// Consecutive kernels that share a HIP graph, or one step of another kind.
  struct Part {
    std::size_t first = 0;
    std::size_t count = 1;
    std::vector<Part> body;  ///< Of a conditional.
    hipGraphExec_t exec = nullptr;
  };

  Place allocate(const Buffer& buffer) {
    Place place;
    if (buffer.kind == Buffer::Kind::variable) {
      std::size_t size = 0;
      REPRO_CALL(hipModuleGetGlobal, &place.device, &size, modules_[buffer.module], buffer.symbol.c_str());
      if (size != buffer.size) throw std::runtime_error{"the variable " + buffer.symbol + " has another size"};
    } else if (buffer.kind == Buffer::Kind::pinned) {
      void* host = nullptr;
      REPRO_CALL(hipHostMalloc, &host, buffer.size, hipHostMallocMapped);
      owned_.add(host, hipHostFree);
      REPRO_CALL(hipHostGetDevicePointer, &place.device, host, 0);
      place.host = static_cast<char*>(host);
    } else {
      REPRO_CALL(hipMalloc, &place.device, buffer.size);
      owned_.add(place.device, hipFree);
    }
    return place;
  }

  void* address_of(Address address) const {
    return static_cast<char*>(places_[address.buffer].device) + address.offset;
  }

  std::string relocated(const Value& value) const {
    std::string bytes = *value.bytes;
    for (const Pointer& pointer : value.pointers) {
      const void* target = address_of(pointer.target);
      std::memcpy(&bytes[pointer.at], &target, sizeof target);
    }
    return bytes;
  }

  void write(Address to, const std::string& bytes) const {
    // A variable that has never changed may be in memory that cannot be written.
    if (case_.buffers[to.buffer].kind == Buffer::Kind::variable && read(to, bytes.size()) == bytes) return;
    if (char* host = places_[to.buffer].host) {
      std::copy(bytes.begin(), bytes.end(), host + to.offset);
    } else {
      REPRO_CALL(hipMemcpy, address_of(to), bytes.data(), bytes.size(), hipMemcpyDefault);
    }
  }

  void prepare(const Step& step, Launch& launch) const {
    if (step.kind == Step::Kind::cooperative && hipModuleLaunchCooperativeKernel == nullptr)
      throw std::runtime_error{"this runtime has no cooperative launches"};
    REPRO_CALL(hipModuleGetFunction, &launch.function, modules_[step.module], step.symbol.c_str());
    for (const Value& argument : step.arguments) launch.values.push_back(relocated(argument));
    for (std::string& value : launch.values) launch.arguments.push_back(value.data());
    // Runtimes before ROCm 6 refuse a null array, even for a kernel without parameters.
    launch.arguments.push_back(nullptr);
  }

  /// The parts from step `next` to the end of the graph, or of the conditional that it is in.
  std::vector<Part> split(std::size_t& next) const {
    const std::vector<Step>& steps = case_.steps;
    const auto is_kernel = [&](std::size_t at) { return at < steps.size() && steps[at].kind == Step::Kind::kernel; };
    std::vector<Part> parts;
    while (next < steps.size() && steps[next].kind != Step::Kind::end) {
      Part& part = parts.emplace_back();
      part.first = next++;
      for (; is_kernel(part.first) && is_kernel(next) && part.count < case_.most_nodes; ++next) ++part.count;
      if (!steps[part.first].opens()) continue;
      part.body = split(next);
      ++next;
    }
    return parts;
  }

  hipGraph_t make_graph(const Part& part) {
    hipGraph_t graph = nullptr;
    REPRO_CALL(hipGraphCreate, &graph, 0);
    owned_.add(graph, hipGraphDestroy);
    std::vector<hipGraphNode_t> nodes(part.count);
    for (std::size_t index = part.first; index < part.first + part.count; ++index) {
      const Step& step = case_.steps[index];
      // The stream orders this graph behind earlier parts.
      std::vector<hipGraphNode_t> after;
      for (const std::size_t before : step.after) {
        if (before >= part.first) after.push_back(nodes[before - part.first]);
      }
      hipKernelNodeParams kernel{};
      kernel.func = launches_[index].function;
      kernel.gridDim = {step.grid[0], step.grid[1], step.grid[2]};
      kernel.blockDim = {step.block[0], step.block[1], step.block[2]};
      kernel.sharedMemBytes = step.shared_bytes;
      kernel.kernelParams = launches_[index].arguments.data();
      REPRO_CALL(hipGraphAddKernelNode, &nodes[index - part.first], graph, after.data(), after.size(), &kernel);
    }
    return graph;
  }

  void instantiate(std::vector<Part>& parts) {
    for (Part& part : parts) {
      instantiate(part.body);
      if (case_.steps[part.first].kind != Step::Kind::kernel || part.exec != nullptr) continue;
      REPRO_CALL(hipGraphInstantiate, &part.exec, make_graph(part), nullptr, nullptr, 0);
      owned_.add(part.exec, hipGraphExecDestroy);
      // If this fails, the first replay uploads the graph.
      if (hipGraphUpload != nullptr) static_cast<void>(hipGraphUpload(part.exec, stream_));
    }
  }

  void wait() const { REPRO_CALL(hipStreamSynchronize, stream_); }

  bool goes_on(const Step& test) const {
    wait();
    const bool is_set = read(test.condition, test.condition_bytes) != std::string(test.condition_bytes, '\0');
    return is_set != (test.kind == Step::Kind::run_unless);
  }

  void queue_launch(const Step& step, Launch& launch) const {
    const auto& [grid_x, grid_y, grid_z] = step.grid;
    const auto& [block_x, block_y, block_z] = step.block;
    if (step.kind == Step::Kind::cooperative) {
      REPRO_CALL(hipModuleLaunchCooperativeKernel, launch.function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                 step.shared_bytes, stream_, launch.arguments.data());
    } else {
      REPRO_CALL(hipModuleLaunchKernel, launch.function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                 step.shared_bytes, stream_, launch.arguments.data(), nullptr);
    }
  }

  void queue(const std::vector<Part>& parts, bool as_graphs) {
    for (const Part& part : parts) {
      const Step& first = case_.steps[part.first];
      if (first.opens()) {
        for (unsigned pass = 0; pass < first.most_passes && goes_on(first); ++pass) queue(part.body, as_graphs);
      } else if (as_graphs && first.kind == Step::Kind::kernel) {
        REPRO_CALL(hipGraphLaunch, part.exec, stream_);
      } else if (first.is_launch()) {
        for (std::size_t index = part.first; index < part.first + part.count; ++index)
          queue_launch(case_.steps[index], launches_[index]);
      }
    }
  }

  void run(bool as_graphs) {
    queue(parts_, as_graphs);
    wait();
  }

  const Case& case_;
  hipStream_t stream_ = nullptr;
  std::vector<hipModule_t> modules_;
  std::vector<Place> places_;     ///< One for each buffer.
  std::vector<Launch> launches_;  ///< One for each step.
  std::vector<Part> parts_;
  Owned owned_;
};

}  // namespace repro::exported
