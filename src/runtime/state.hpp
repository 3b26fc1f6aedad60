#pragma once

#include <optional>
#include <set>
#include <vector>

#include "lowering/segment.hpp"
#include "runtime/tensor_ref.hpp"

namespace reprise::runtime {

/// Tensors side by side in device memory, so that one copy moves them all.
struct TensorBlock {
  std::vector<lowering::SlotInfo> tensors;
  Memory memory;  ///< May be larger than they are.

  /// Where tensor `i` starts; past the last, where the block ends.
  std::size_t offset_of(std::size_t i) const;
  std::size_t bytes() const { return offset_of(tensors.size()); }
  Memory part(std::size_t i) const { return memory.slice(offset_of(i), tensors[i].bytes()); }
  bool is_shaped_as(const TensorBlock& other) const;
};

/// Outputs that feed inputs of the next run.
class State {
 public:
  /// Places among the model's inputs and outputs.
  struct Link {
    std::size_t input;
    std::size_t output;
  };

  explicit State(std::vector<Link> links) : links_{std::move(links)} {}

  const std::vector<Link>& links() const { return links_; }
  std::optional<std::size_t> link_of_input(std::size_t place) const;
  std::optional<std::size_t> link_of_output(std::size_t place) const;

  /// What the next run reads, in the order of the links. It has no tensors until they are set.
  const TensorBlock& current() const { return current_; }
  /// The links whose tensors a failed `set` may have overwritten in part, and that have not been set since.
  const std::set<std::size_t>& torn() const { return torn_; }
  void forget();
  /// Queues copies of the values, one for each link. A tensor that is not given stays as it is.
  void set(const Stream& stream, const std::vector<TensorRef>& values);
  /// Queues the copy from a run's outputs. The memory moves only if it must grow. If this throws, nothing has changed.
  void advance(const Stream& stream, const TensorBlock& next);

 private:
  std::vector<Link> links_;
  TensorBlock current_;
  std::set<std::size_t> torn_;
};

}  // namespace reprise::runtime
