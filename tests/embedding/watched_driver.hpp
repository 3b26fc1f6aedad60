#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>

#include "driver/types.hpp"
#include "reprise/device.hpp"

// A driver table that keeps books on what is made and released, and fails when it is told to.
namespace reprise::test::watched {

/// A new opening of the device under test. All openings share the books.
Device open();
/// One such opening, on which a graph has run, so that what is kept for each device is there already.
const Device& device();

/// How many objects of each kind there are once the graph cache is empty, by the call that releases them.
using Objects = std::map<std::string, std::int64_t>;
Objects objects();
/// Device and pinned memory.
std::size_t bytes();

/// While this lives, one call fails. A call that undoes something does its work even so, since nothing else could.
class Fault {
 public:
  /// The call that comes after `skipped` others.
  Fault(std::size_t skipped, driver::hipError_t status);
  /// Every call of this entry.
  Fault(std::string entry, driver::hipError_t status);
  Fault(const Fault&) = delete;
  ~Fault();

  /// The entry that has failed, or empty.
  std::string struck() const;
};

/// While this lives, an allocation fails if bytes() would pass `most`.
class MemoryCap {
 public:
  explicit MemoryCap(std::size_t most);
  MemoryCap(const MemoryCap&) = delete;
  ~MemoryCap();

  std::size_t refusals() const;
};

}  // namespace reprise::test::watched
