#pragma once

#include <optional>

#include "reprise/graph.hpp"
#include "runtime/schedule_loader.hpp"

namespace reprise::runtime {

/// A loaded schedule with memory of its own, as one executable graph from pinned inputs to pinned outputs.
class BoundSchedule {
 public:
  BoundSchedule(const Device& device, const LoadedSchedule& loaded);

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }
  void set_input(std::size_t place, const Tensor& value);

  void start(const Stream& stream, bool as_graph);
  /// Gives the entry of Schedule::faults that a run has met since the last call, if one has.
  std::optional<std::size_t> wait();

 private:
  Executable record(const Device& device, const LoadedSchedule& loaded);

  std::map<std::size_t, std::shared_ptr<Memory>> constants_;
  Pinned<std::int32_t> status_;
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::optional<Completion> in_flight_;
  Executable executable_;
};

}  // namespace reprise::runtime
