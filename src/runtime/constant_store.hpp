#pragma once

#include <map>
#include <memory>
#include <vector>

#include "compiler/schedule/schedule.hpp"
#include "reprise/memory.hpp"

namespace reprise::runtime {

/// A schedule's constants on the device, by buffer.
using Constants = std::map<std::size_t, std::shared_ptr<Memory>>;

/// Computes constants and uploads them, each once for as long as a plan holds it. For one thread at a time.
class ConstantStore {
 public:
  explicit ConstantStore(Device device) : device_{std::move(device)} {}

  Constants load(const compiler::Schedule& schedule);
  /// The device memory that the plans' constants now take.
  std::size_t size_bytes() const;

 private:
  /// The constants that one schedule has added. They share an allocation, since each costs time and a rounded-up page.
  struct Allocation {
    Memory whole;
    std::vector<Memory> parts;
  };

  std::shared_ptr<Allocation> upload(const ir::Program& program,
                                     const std::vector<const compiler::Buffer*>& buffers) const;

  Device device_;
  /// Weak, so that constants go with their last plan. Many depend on a shape, and would otherwise pile up.
  std::map<Digest, std::weak_ptr<Memory>> known_;
  std::vector<std::weak_ptr<Allocation>> allocations_;
};

}  // namespace reprise::runtime
