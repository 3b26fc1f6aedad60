#include "graph/kernel_node.hpp"

#include <algorithm>
#include <cstdint>

#include "core/error.hpp"

namespace reprise {
namespace {

constexpr std::uint32_t kMaxBlocksX = 0x7fff'ffff;
constexpr std::uint32_t kMaxBlocksYZ = 0xffff;
constexpr std::uint32_t kMaxThreadsZOnNvidia = 64;

}  // namespace

Geometry cover(std::size_t items, std::uint32_t block) {
  if (block == 0) fail(ErrorCode::invalid_argument, "a block needs at least one thread");
  const std::size_t blocks = items == 0 ? 1 : (items - 1) / block + 1;
  if (blocks > kMaxBlocksX) {
    fail(ErrorCode::invalid_argument, "{} items are too many for one grid of {}-thread blocks", items, block);
  }
  return {static_cast<std::uint32_t>(blocks), block};
}

namespace detail {

void Arguments::append(std::span<const std::byte> value, Kind kind, ValueType type) {
  slots_.push_back({bytes_.size(), value.size(), kind, type});
  bytes_.insert(bytes_.end(), value.begin(), value.end());
}

void Arguments::set(std::size_t index, std::span<const std::byte> value) noexcept {
  std::ranges::copy(value, bytes_.data() + slots_[index].offset);
}

std::vector<std::size_t> Arguments::sizes() const {
  std::vector<std::size_t> all(slots_.size());
  std::ranges::transform(slots_, all.begin(), &Slot::size);
  return all;
}

void** Arguments::pointers(std::vector<void*>& scratch) const {
  if (scratch.size() <= slots_.size()) scratch.resize(slots_.size() + 1);
  std::ranges::transform(slots_, scratch.begin(),
                         [&](const Slot& slot) { return const_cast<std::byte*>(bytes_.data()) + slot.offset; });
  return scratch.data();
}

// Check it here: drivers differ in what they refuse, and some silently truncate a size to 32 bits.
void check_geometry(const Function& function, const Geometry& geometry, bool is_cooperative) {
  const FunctionState& kernel = state_of(function);
  const DeviceState& device = state_of(kernel.module->device);
  const Dim3& grid = geometry.grid;
  const Dim3& block = geometry.block;
  const auto refuse = [&](const std::string& reason) {
    fail(ErrorCode::invalid_argument, "cannot launch '{}' on {} as {}x{}x{} blocks of {}x{}x{} threads: {}",
         kernel.name, device.info.spec, grid.x, grid.y, grid.z, block.x, block.y, block.z, reason);
  };
  if (std::min({grid.x, grid.y, grid.z, block.x, block.y, block.z}) == 0) refuse("no extent may be zero");
  if (static_cast<double>(block.x) * block.y * block.z > kernel.max_threads) {
    refuse(fmt::format("a block of this kernel has at most {} threads", kernel.max_threads));
  }
  if (grid.x > kMaxBlocksX || std::max(grid.y, grid.z) > kMaxBlocksYZ) {
    refuse(fmt::format("a grid has at most {0}x{1}x{1} blocks", kMaxBlocksX, kMaxBlocksYZ));
  }
  if (device.is_amd() && std::uint64_t{grid.x} * block.x > UINT32_MAX) {
    refuse("an AMD GPU takes fewer than 2^32 threads along a dimension");
  }
  if (device.info.architecture.starts_with("sm_") && block.z > kMaxThreadsZOnNvidia) {
    refuse(fmt::format("an NVIDIA GPU takes at most {} threads along z", kMaxThreadsZOnNvidia));
  }
  const std::size_t shared_bytes = std::size_t{geometry.shared_bytes} + kernel.static_shared_bytes;
  if (shared_bytes > device.info.max_shared_memory_per_block) {
    refuse(fmt::format("it needs {} bytes of shared memory, and a block has {}", shared_bytes,
                       device.info.max_shared_memory_per_block));
  }
  if (!is_cooperative) return;
  const std::uint32_t most = function.max_cooperative_blocks(block.x * block.y * block.z, geometry.shared_bytes);
  if (most == 0) {
    fail(ErrorCode::unsupported, "{} has no cooperative launches with {}", device.info.spec,
         device.info.driver_version);
  }
  if (std::uint64_t{grid.x} * grid.y * grid.z > most)
    refuse(fmt::format("a cooperative launch has at most {} such blocks", most));
}

void queue_kernel(const KernelNode& kernel, driver::hipStream_t stream, std::vector<void*>& scratch) {
  const FunctionState& function = state_of(kernel.function);
  const DeviceState& device = state_of(function.module->device);
  const auto& [grid, block, shared_bytes] = kernel.geometry;
  void** arguments = kernel.arguments.pointers(scratch);
  if (kernel.is_cooperative) {
    REPRISE_HIP(device, hipModuleLaunchCooperativeKernel, function.handle, grid.x, grid.y, grid.z, block.x, block.y,
                block.z, shared_bytes, stream, arguments);
  } else {
    REPRISE_HIP(device, hipModuleLaunchKernel, function.handle, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                shared_bytes, stream, arguments, nullptr);
  }
}

}  // namespace detail
}  // namespace reprise
