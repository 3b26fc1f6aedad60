#pragma once

#include <span>
#include <vector>

#include "plan/updates.hpp"
#include "reprise/graph.hpp"

// Writes what a run has computed into the tensors that it updates: see plan/updates.hpp.
namespace reprise::runtime {

/// A plan::Update in one run.
struct Change {
  const plan::Update* update = nullptr;
  Shape shape;  ///< Of the tensor afterwards.
  Memory rows;
  Memory spans;
};

/// With no shape yet, and the rows of the longest run. `slots` are the segment's own.
inline Change change_for(const plan::Update& update, std::span<const Memory> slots) {
  const bool has_spans = update.kind == plan::Update::Kind::overwrites;
  return {.update = &update, .rows = slots[update.rows], .spans = has_spans ? slots[update.spans] : Memory{}};
}

/// A copy from [rows, outer, row_bytes], which is dense. Part (r, o) goes `o * outer_stride + r * row_stride` bytes
/// into `to`. With `spans`, r counts from part o's start there, and stops at its end. As in graph/service_kernels.hip.
struct RowCopy {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  const std::int64_t* spans = nullptr;
  std::int64_t rows = 1;
  std::int64_t outer = 1;
  std::int64_t row_bytes = 0;
  std::int64_t row_stride = 0;
  std::int64_t outer_stride = 0;
};

/// Copies that are made together, by one launch for every few dozen.
class RowCopies {
 public:
  /// The tensor starts at `memory`.
  void commit(const Change& change, const Memory& memory);
  /// Copies a tensor, and makes its `axis` the outermost; or with `is_leading`, puts that back in its place.
  void transpose(const Memory& from, const Memory& to, ElementType type, const Shape& shape, std::int64_t axis,
                 bool is_leading);

  /// Whether a failure of queue() has copied nothing.
  bool is_one_launch() const;
  /// They copy nothing if `status`, an int32 that may be absent, is set by then.
  void queue(const Stream& stream, const Memory& status = {}) const;
  void record(Graph& graph, const Memory& status) const;

 private:
  void add(const RowCopy& copy, const Memory& from, const Memory& to);

  std::vector<RowCopy> copies_;
  std::vector<Use> uses_;
};

/// For a tensor in the host's own memory. The change must be in pinned memory.
void commit_on_host(const Change& change, std::byte* tensor);
/// Copies the first rows along `axis` of `whole` into `to`, as many as fill it.
void crop_on_host(const Tensor& whole, std::int64_t axis, std::span<std::byte> to);

}  // namespace reprise::runtime
