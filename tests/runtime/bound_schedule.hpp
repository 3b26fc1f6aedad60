#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/program_loader.hpp"
#include "runtime/record.hpp"

namespace reprise::runtime {

/// One loaded program as a graph from pinned inputs to pinned outputs, for tests that have no model.
class BoundSchedule {
 public:
  BoundSchedule(const Device& device, const testing::LoadedProgram& loaded) : status_{device, 1} {
    status_[0] = 0;
    const auto pin = [&](const std::vector<ir::Value>& values, std::vector<Tensor>& tensors) {
      std::vector<Memory> all;
      for (const ir::Value value : values) {
        const ir::Node& node = loaded.schedule.program[value];
        const Memory& memory = all.emplace_back(Memory::pinned(device, bytes_of(node.type, node.size)));
        tensors.emplace_back(node.type, node.shape, std::span{memory.host_address(), memory.size_bytes()},
                             std::make_shared<Memory>(memory));
      }
      return all;
    };
    Graph graph{device, {.chain = true}};
    Region scratch{device, Memory::device};
    record_program(graph, loaded, loaded, pin(loaded.schedule.program.inputs, inputs_),
                   pin(loaded.schedule.program.outputs, outputs_), status_, Region::Cursor{scratch});
    executable_ = graph.instantiate();
  }

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }
  void set_input(std::size_t place, const Tensor& value) {
    std::ranges::copy(value.bytes(), const_cast<std::byte*>(inputs_[place].bytes().data()));
  }

  void start(const Stream& stream, bool as_graph) {
    in_flight_ = as_graph ? executable_->replay(stream) : executable_->launch(stream);
  }
  void wait() const { in_flight_->wait(); }
  /// The origin of a node that has met an index out of range since the last call.
  std::optional<std::size_t> take_fault() {
    if (status_[0] == 0) return std::nullopt;
    return std::exchange(status_[0], 0) - 1;
  }

 private:
  Pinned<std::int32_t> status_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::optional<Completion> in_flight_;
  std::optional<Executable> executable_;
};

}  // namespace reprise::runtime
