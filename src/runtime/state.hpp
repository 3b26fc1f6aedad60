#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "reprise/model.hpp"
#include "runtime/commit.hpp"
#include "runtime/region.hpp"
#include "runtime/tensor_ref.hpp"

namespace reprise::runtime {

/// Tensors side by side in device memory. Each has room for the largest shape of a bucket, so that it stays in place
/// while it grows.
struct TensorBlock {
  struct Entry {
    ElementType type = ElementType::float32;
    Shape shape;
    std::size_t offset = 0;
    std::size_t room = 0;
    std::int64_t lead = 0;  ///< The axis that is stored outermost.
  };

  std::vector<Entry> tensors;
  Memory memory;

  void add(ElementType type, Shape shape, std::size_t room, std::int64_t lead = 0);
  std::size_t bytes() const;
  Memory room_of(std::size_t i) const { return memory.slice(tensors[i].offset, tensors[i].room); }
  /// What the tensor takes of its room.
  Memory part(std::size_t i) const;
  /// Whether each tensor has the same room at the same address, and its axes in the same order.
  bool lies_as(const TensorBlock& other) const;
};

/// Outputs that feed inputs of the next run.
class State {
 public:
  using Link = plan::Link;
  /// What the last run did to a tensor.
  struct History {
    std::optional<std::int64_t> grew_along;
    bool was_replaced = true;
  };
  /// The state after a run, and the copies that lead there.
  struct Step {
    TensorBlock next;
    RowCopies copies;
    std::vector<History> history;
  };

  State(const Device& device, std::vector<Link> links) : links_{std::move(links)}, region_{device, Memory::device} {}

  const std::vector<Link>& links() const { return links_; }
  /// The places of the inputs that are state.
  std::set<std::size_t> inputs() const;
  std::optional<std::size_t> link_of_input(std::size_t place) const;
  std::optional<std::size_t> link_of_output(std::size_t place) const;

  /// What the next run reads, in the order of the links. It has no tensors until they are set.
  const TensorBlock& current() const { return current_; }
  /// The links whose tensors a failed `set` may have overwritten in part, and that have not been set since.
  const std::set<std::size_t>& torn() const { return torn_; }
  void forget();
  /// Memory for a block. It is the same for the same size, so that plans can have its address in their graphs.
  Memory memory_for(std::size_t bytes) { return Region::Cursor{region_}.take(bytes); }
  /// Frees that memory, except what holds the current state.
  void shrink() { region_.clear(); }
  /// Queues copies of the values, one for each link, into the rooms of `layout`. A tensor that is not given keeps its
  /// value. If it must move for that, it passes through `scratch`.
  void set(const Stream& stream, const std::vector<TensorRef>& values, const TensorBlock& layout,
           Region::Cursor scratch);
  /// For a run's changes, one for each link. It changes nothing, so the host can do this while the device works. The
  /// memory moves only if it must grow.
  Step step_for(std::span<const Change> changes);
  /// Queues the step's copies. If this throws, nothing has changed, or the state is torn.
  void advance(const Stream& stream, Step& step);
  /// See reprise::Session::rewind. `inputs` are the model's.
  void rewind(const Stream& stream, std::int64_t length, const std::vector<TensorInfo>& inputs, Region::Cursor scratch);

 private:
  void queue_or_tear(const Stream& stream, const RowCopies& copies);

  std::vector<Link> links_;
  Region region_;
  TensorBlock current_;
  std::set<std::size_t> torn_;
  std::vector<History> history_ = std::vector<History>(links_.size());
};

}  // namespace reprise::runtime
