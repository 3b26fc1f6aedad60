#pragma once

#include <vector>

#include "reprise/memory.hpp"

namespace reprise::runtime {

/// A bump allocator whose memory grows but never moves. Each user allocates from the start with a cursor of its own, so
/// users overlap, and must not run at the same time.
class Region {
 public:
  using Allocate = Memory (*)(const Device&, std::size_t);

  /// A copy of a cursor allocates the same memory again, which suits scratch memory.
  class Cursor {
   public:
    explicit Cursor(Region& region) : region_{&region} {}
    Memory take(std::size_t bytes);

   private:
    Region* region_;
    std::size_t chunk_ = 0;
    std::size_t offset_ = 0;
  };

  Region(Device device, Allocate allocate) : device_{std::move(device)}, allocate_{allocate} {}

  std::size_t size_bytes() const { return total_; }
  const std::vector<Memory>& chunks() const { return chunks_; }
  /// Invalidates all cursors.
  void clear() { *this = Region{device_, allocate_}; }

 private:
  Device device_;
  Allocate allocate_;
  std::vector<Memory> chunks_;
  std::size_t total_ = 0;
};

/// `wanted` bytes, which leave room to grow; or only `needed`, if memory is short.
Memory allocate_with_spare(Region::Allocate allocate, const Device& device, std::size_t needed, std::size_t wanted);

}  // namespace reprise::runtime
