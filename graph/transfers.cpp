#include "graph/transfers.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "core/error.hpp"
#include "device/allocation.hpp"
#include "graph/graph_state.hpp"
#include "graph/services.hpp"

namespace reprise {
namespace {

using detail::Box;
using Service = detail::RecordedNode::Service;

Node launch_transfer(Graph& graph, Service service, const Function& function, std::size_t bytes,
                     const std::vector<Argument>& arguments) {
  return detail::launch_service(graph, service, function, detail::geometry_for_bytes(graph.device(), bytes), arguments);
}

/// The bytes from the start of `count` parts to the end of the last.
std::size_t span_of(std::size_t count, std::size_t pitch, std::size_t part_bytes, const char* part) {
  if (count == 1) return part_bytes;
  if (pitch < part_bytes)
    fail(ErrorCode::invalid_argument, "a {} of {} bytes does not fit a pitch of {}", part, part_bytes, pitch);
  return detail::bytes_of(count, pitch) - (pitch - part_bytes);
}

Memory covered(const Pitched& side, const Extent& extent) {
  const std::size_t slice = span_of(extent.rows, side.row_pitch, extent.row_bytes, "row");
  return side.memory.slice(0, span_of(extent.slices, side.slice_pitch, slice, "slice"));
}

/// Each side's rows ascend, so one pass over both finds any that overlap.
void check_rows(const Box& box, const Memory& from, const Memory& to) {
  if (!detail::overlap(from, to)) return;
  const auto start = [&](const Memory& memory, std::uint64_t row, std::uint64_t row_pitch, std::uint64_t slice_pitch) {
    return reinterpret_cast<std::uintptr_t>(memory.device_address()) + row / box.rows * slice_pitch +
           row % box.rows * row_pitch;
  };
  for (std::uint64_t read = 0, written = 0; std::max(read, written) < box.rows * box.slices;) {
    const std::uintptr_t source = start(from, read, box.from_row, box.from_slice);
    const std::uintptr_t target = start(to, written, box.to_row, box.to_slice);
    if (std::max(source, target) - std::min(source, target) < box.row_bytes)
      fail(ErrorCode::invalid_argument, "cannot copy between rows that overlap");
    ++(source < target ? read : written);
  }
}

void check_swap(const Memory& one, const Memory& other) {
  if (one.size_bytes() != other.size_bytes())
    fail(ErrorCode::invalid_argument, "cannot swap {} bytes with {}", one.size_bytes(), other.size_bytes());
  if (detail::overlap(one, other)) fail(ErrorCode::invalid_argument, "cannot swap ranges that overlap");
}

}  // namespace

void detail::check_sides(const RecordedNode& node, const Memory& from, const Memory& to) {
  if (node.service == Service::swap) return check_swap(from, to);
  if (node.service == Service::copy) return check_copy(from, to);
  const Arguments& arguments = std::get<KernelNode>(node.work).arguments;
  Box box{};
  std::memcpy(&box, arguments.value_of(arguments.slots().back()).data(), sizeof box);
  check_rows(box, from, to);
}

Node Graph::copy(const Memory& from, const Memory& to) {
  detail::check_copy(from, to);
  const std::uint64_t bytes = from.size_bytes();
  return launch_transfer(*this, Service::copy, detail::services_of(device()).copy, bytes,
                         {reads(from), writes(to), by_value(bytes)});
}

Node Graph::copy(const Pitched& from, const Pitched& to, const Extent& extent) {
  const auto [row_bytes, rows, slices] = extent;
  if (row_bytes == 0 || rows == 0 || slices == 0) return copy(Memory{}, Memory{});
  const Memory source = covered(from, extent);
  const Memory target = covered(to, extent);
  const std::size_t bytes = row_bytes * rows * slices;
  if (source.size_bytes() == bytes && target.size_bytes() == bytes) return copy(source, target);
  // A pitch that is not used must not narrow the kernel's words.
  const auto used = [](std::size_t count, std::size_t pitch) { return count > 1 ? pitch : 0; };
  const Box box{row_bytes,
                rows,
                slices,
                used(rows, from.row_pitch),
                used(slices, from.slice_pitch),
                used(rows, to.row_pitch),
                used(slices, to.slice_pitch)};
  check_rows(box, source, target);
  return launch_transfer(*this, Service::pitched_copy, detail::array_services_of(device()).copy_pitched,
                         std::max(bytes, rows * slices * 16), {reads(source), writes(target), by_value(box)});
}

Node Graph::swap(const Memory& one, const Memory& other) {  // NOLINT(bugprone-exception-escape)
  check_swap(one, other);
  const std::uint64_t bytes = one.size_bytes();
  return launch_transfer(*this, Service::swap, detail::array_services_of(device()).swap, bytes,
                         {reads_and_writes(one), reads_and_writes(other), by_value(bytes)});
}

Node Graph::fill(const Memory& to, std::byte value) {
  const std::uint64_t bytes = to.size_bytes();
  return launch_transfer(*this, Service::fill, detail::services_of(device()).fill, bytes,
                         {writes(to), by_value(bytes), by_value(std::to_integer<unsigned>(value))});
}

Node Graph::fill_bytes(const Memory& to, std::span<const std::byte> pattern) {
  constexpr std::size_t kWidestWord = 16;
  std::array<std::byte, 256> repeated{};
  const std::uint64_t bytes = to.size_bytes();
  if (pattern.empty() || pattern.size() > repeated.size())
    fail(ErrorCode::invalid_argument, "a fill's value has 1 to {} bytes, not {}", repeated.size(), pattern.size());
  if (bytes % pattern.size() != 0)
    fail(ErrorCode::invalid_argument, "cannot fill {} bytes with values of {}", bytes, pattern.size());
  if (std::ranges::count(pattern, pattern[0]) == std::ssize(pattern)) return fill(to, pattern[0]);
  for (std::size_t at = 0; at < repeated.size(); ++at) repeated[at] = pattern[at % pattern.size()];
  const std::size_t wide = std::lcm(pattern.size(), kWidestWord);
  const auto period = static_cast<unsigned>(wide <= repeated.size() ? wide : pattern.size());
  return launch_transfer(*this, Service::fill, detail::array_services_of(device()).fill_pattern, bytes,
                         {writes(to), by_value(bytes), by_value(repeated), by_value(period)});
}

}  // namespace reprise
