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
  /// `values` are those of the symbols at first.
  BoundSchedule(const Device& device, const testing::LoadedProgram& loaded, ir::SymbolValues values = {})
      : program_{loaded.schedule.program},
        segment_{segment_of(loaded)},
        sizes_{device, segment_, values},
        status_{device, 1} {
    status_[0] = 0;
    const auto pin = [&](const std::vector<ir::Value>& ends, std::vector<Memory>& all) {
      for (const ir::Value end : ends)
        all.push_back(Memory::pinned(device, bytes_of(program_[end].type, program_[end].size.most())));
    };
    pin(program_.inputs, input_memory_);
    pin(program_.outputs, output_memory_);
    Graph graph{device, {.chain = true}};
    Region scratch{device, Memory::device};
    record_program(graph, loaded, loaded, input_memory_, output_memory_, status_, Region::Cursor{scratch}, {&sizes_});
    executable_ = graph.instantiate();
    resize(values);
  }

  /// Later runs have these values of the symbols, in the same graph.
  void resize(ir::SymbolValues values) {
    const auto tensors_in = [&](const std::vector<Memory>& all, const std::vector<ir::Value>& ends) {
      std::vector<Tensor> tensors;
      for (std::size_t i = 0; i < ends.size(); ++i) {
        const ir::Node& node = program_[ends[i]];
        // As floats these are NaNs, so a kernel that reads past the live size spoils its result.
        std::fill_n(all[i].host_address(), all[i].size_bytes(), std::byte{0xff});
        tensors.emplace_back(node.type, ir::at(node.shape, values),
                             std::span{all[i].host_address(), bytes_of(node.type, node.size.at(values))},
                             std::make_shared<Memory>(all[i]));
      }
      return tensors;
    };
    inputs_ = tensors_in(input_memory_, program_.inputs);
    outputs_ = tensors_in(output_memory_, program_.outputs);
    sizes_.resize(values);
    sizes_.send_to(*executable_);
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
  static plan::Segment segment_of(const plan::Program& program) {
    plan::Segment segment;
    segment.lowered.steps.emplace_back(lowering::Compute{});
    segment.programs.push_back(program);
    return segment;
  }

  const ir::Program& program_;
  plan::Segment segment_;
  SizeBlock sizes_;
  Pinned<std::int32_t> status_;
  std::vector<Memory> input_memory_;
  std::vector<Memory> output_memory_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::optional<Completion> in_flight_;
  std::optional<Executable> executable_;
};

}  // namespace reprise::runtime
