#pragma once

#include <optional>

#include "reprise/graph.hpp"
#include "runtime/schedule_loader.hpp"

namespace reprise::runtime {

/// A loaded schedule with memory of its own, as one executable graph from pinned inputs to pinned outputs.
class BoundSchedule {
 public:
  BoundSchedule(const Device& device, LoadedSchedule loaded);

  const std::vector<Tensor>& inputs() const { return inputs_; }
  const std::vector<Tensor>& outputs() const { return outputs_; }
  void set_input(std::size_t place, const Tensor& value);

  /// Memory that takes the place of some of the pinned inputs and outputs, by their places.
  struct Replacements {
    std::map<std::size_t, Memory> inputs;
    std::map<std::size_t, Memory> outputs;
  };
  /// The schedule's work, with an arena of its own.
  Graph record(const Replacements& replacements) const;

  void start(const Stream& stream, bool as_graph);
  void wait() const;
  /// The entry of Schedule::faults that a run has met since the last call, if one has.
  std::optional<std::size_t> take_fault();

 private:
  Device device_;
  LoadedSchedule loaded_;
  Pinned<std::int32_t> status_;
  std::map<std::size_t, Memory> pinned_;  ///< By buffer.
  std::vector<Tensor> inputs_;
  std::vector<Tensor> outputs_;
  std::optional<Completion> in_flight_;
  std::optional<Executable> executable_;
};

}  // namespace reprise::runtime
