#pragma once

#include <vector>

#include "reprise/memory.hpp"

namespace reprise::runtime {

/// Memory that grows and never moves, for users that take turns: each counts from the start, so their parts overlap.
class Region {
 public:
  using Allocate = Memory (*)(const Device&, std::size_t);

  /// A copy goes on from the same place, and gives the same memory again.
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
  /// No cursor may be used again.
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
