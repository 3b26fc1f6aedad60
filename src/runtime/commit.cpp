#include "runtime/commit.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "core/shape.hpp"
#include "device/stream_state.hpp"
#include "graph/graph_state.hpp"
#include "graph/services.hpp"
#include "module/module_state.hpp"

namespace reprise::runtime {
namespace {

/// The kernel's argument. It is passed by value, so new addresses and sizes need no upload. Arguments may take 4 KiB.
using CopyTable = std::array<RowCopy, 48>;
static_assert(sizeof(RowCopy) == 64);

/// A tensor as [outer, extent, row_bytes].
struct AroundAxis {
  AroundAxis(ElementType type, const Shape& shape, std::int64_t axis) {
    std::int64_t inner = 1;
    for (std::int64_t i = 0; i < std::ssize(shape); ++i) (i < axis ? outer : i == axis ? extent : inner) *= shape[i];
    row_bytes = static_cast<std::int64_t>(bytes_of(type, inner));
  }

  std::int64_t outer = 1;
  std::int64_t extent = 1;
  std::int64_t row_bytes = 0;
};

std::byte* start_of(const Memory& memory) { return static_cast<std::byte*>(memory.device_address()); }

RowCopy copy_for(const Change& change, const std::byte* rows, const std::byte* spans, std::byte* tensor) {
  const plan::Update& update = *change.update;
  const auto bytes = static_cast<std::int64_t>(change.rows.size_bytes());
  if (bytes == 0) return {};
  if (update.kind != plan::Update::Kind::overwrites) {
    const auto whole = static_cast<std::int64_t>(bytes_of(update.type, element_count(change.shape)));
    return {.from = rows, .to = tensor + std::max<std::int64_t>(whole - bytes, 0), .row_bytes = std::min(bytes, whole)};
  }
  const auto [outer, extent, row_bytes] = AroundAxis{update.type, change.shape, update.axis};
  const bool leads = update.lead == update.axis;
  return {.from = rows,
          .to = tensor,
          .spans = reinterpret_cast<const std::int64_t*>(spans),
          .rows = bytes / (outer * row_bytes),
          .outer = outer,
          .row_bytes = row_bytes,
          .row_stride = leads ? outer * row_bytes : row_bytes,
          .outer_stride = leads ? row_bytes : extent * row_bytes};
}

/// Calls `launch(function, geometry, table)` for each table.
template <class Launch>
void for_each_table(const Device& device, std::span<const RowCopy> copies, const Launch& launch) {
  while (!copies.empty()) {
    CopyTable table;
    const std::span part = copies.first(std::min(copies.size(), table.size()));
    std::ranges::copy(part, table.begin());
    std::int64_t most = 0;
    for (const RowCopy& copy : part) most = std::max(most, copy.rows * copy.outer * copy.row_bytes);
    Geometry geometry = detail::geometry_for_bytes(device, most);
    geometry.grid = {std::bit_floor(geometry.grid.x), static_cast<std::uint32_t>(part.size())};
    launch(detail::services_of(device).copy_rows, geometry, table);
    copies = copies.subspan(part.size());
  }
}

}  // namespace

void RowCopies::add(const RowCopy& copy, const Memory& from, const Memory& to) {
  if (copy.rows * copy.outer * copy.row_bytes == 0) return;
  copies_.push_back(copy);
  uses_.insert(uses_.end(), {reads(from), writes(to)});
}

void RowCopies::commit(const Change& change, const Memory& memory) {
  add(copy_for(change, start_of(change.rows), start_of(change.spans), start_of(memory)), change.rows, memory);
  if (change.spans.size_bytes() != 0) uses_.push_back(reads(change.spans));
}

void RowCopies::transpose(const Memory& from, const Memory& to, ElementType type, const Shape& shape, std::int64_t axis,
                          bool is_leading) {
  RowCopy copy{start_of(from), start_of(to)};
  if (axis == 0) {
    copy.row_bytes = static_cast<std::int64_t>(from.size_bytes());
    return add(copy, from, to);
  }
  const auto [outer, extent, row_bytes] = AroundAxis{type, shape, axis};
  copy.rows = is_leading ? extent : outer;
  copy.outer = is_leading ? outer : extent;
  copy.row_stride = copy.row_bytes = row_bytes;
  copy.outer_stride = copy.rows * row_bytes;
  add(copy, from, to);
}

bool RowCopies::is_one_launch() const { return copies_.size() <= CopyTable{}.size(); }

void RowCopies::queue(const Stream& stream, const Memory& status) const {
  const detail::DeviceState& device = detail::state_of(stream.device());
  for_each_table(stream.device(), copies_, [&](const Function& function, const Geometry& geometry, CopyTable& table) {
    void* address = status.device_address();
    std::array<void*, 2> arguments{&address, &table};
    device.activate();
    REPRISE_HIP(device, hipModuleLaunchKernel, detail::state_of(function).handle, geometry.grid.x, geometry.grid.y, 1,
                geometry.block.x, 1, 1, 0, detail::handle_of(stream), arguments.data(), nullptr);
  });
}

void RowCopies::record(Graph& graph, const Memory& status) const {
  for_each_table(graph.device(), copies_, [&](const Function& function, const Geometry& geometry, CopyTable& table) {
    graph.launch_untyped(function, geometry, std::array<Argument, 2>{reads(status), by_value(table)},
                         {.early_start = true, .other_uses = uses_});
    detail::recording_of(graph).nodes.back().service = detail::RecordedNode::Service::copy;
  });
}

void commit_on_host(const Change& change, std::byte* tensor) {
  const RowCopy copy = copy_for(change, change.rows.host_address(), change.spans.host_address(), tensor);
  for (std::int64_t o = 0; o < copy.outer && copy.spans != nullptr; ++o) {
    const std::int64_t start = copy.spans[2 * o];
    for (std::int64_t row = start; row < copy.spans[2 * o + 1]; ++row) {
      std::memcpy(copy.to + o * copy.outer_stride + row * copy.row_stride,
                  copy.from + ((row - start) * copy.outer + o) * copy.row_bytes, copy.row_bytes);
    }
  }
}

void crop_on_host(const Tensor& whole, std::int64_t axis, std::span<std::byte> to) {
  if (to.empty()) return;
  const auto [outer, extent, row_bytes] = AroundAxis{whole.type(), whole.shape(), axis};
  const std::size_t part = to.size() / outer;
  for (std::int64_t o = 0; o < outer; ++o) std::memcpy(&to[o * part], &whole.bytes()[o * extent * row_bytes], part);
}

}  // namespace reprise::runtime
