#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <vector>

#include "graph/repro/case.hpp"
#include "module/module_state.hpp"

namespace reprise::detail {

namespace exported = repro::exported;

/// Finds the memory that a graph needs and the pointers in it, and copies it out as the buffers of an export. The
/// device must be current.
class Snapshot {
 public:
  /// What is copied of the memory that a hidden pointer points into.
  enum class Reach : std::uint8_t {
    declared,    ///< Only what nodes say that they use.
    allocation,  ///< All of the allocation, and all that its own pointers reach.
  };

  explicit Snapshot(const DeviceState& device) : device_{device} {}

  /// Call this for every module before the other calls.
  void add_variables(const ModuleState& module, std::size_t index, Reach reach);
  /// Copies the memory's bytes. The address, like those in values, is provisional until finish().
  exported::Address add_use(const Memory& memory);
  /// The memory may hold pointers, in elements of this size; 0 if that is unknown.
  void add_table(const Memory& memory, std::size_t element_bytes, Reach reach);
  /// The bytes, with each word that is an address on the device made a pointer.
  exported::Value add_value(std::span<const std::byte> bytes, Reach reach);

  /// Appends the buffers to the case, and settles its provisional addresses.
  void finish(exported::Case& into);

 private:
  using Word = std::uintptr_t;

  /// An allocation or a variable. Maps hold them by their first address.
  struct Region {
    Word end = 0;
    exported::Buffer buffer;
    bool has_bounds = true;  ///< False if the driver knows only that the address is one of the device's.
    Word origin = 0;         ///< The address of the buffer's first byte.
    std::size_t index = 0;   ///< In Case::buffers.
  };
  using Regions = std::map<Word, Region>;

  struct Table {
    Word begin, end;
    std::size_t stride;
    Reach reach;

    auto operator<=>(const Table&) const = default;
  };

  static Regions::value_type* holder_in(Regions& regions, Word address);
  std::string download(Word begin, Word end) const;
  std::optional<Regions::value_type> ask_driver(Word address) const;
  Regions::value_type* holder_of(Word address);
  void add_allocation(Regions::value_type allocation);
  void queue_table(Word begin, Word end, std::size_t element_bytes, Reach reach);
  bool follow(Word address, Reach reach);
  std::vector<std::size_t> find_pointers(const std::string& bytes, std::size_t stride, Reach reach);
  bool is_in_a_module(Word address);
  void use_variables();
  void join_allocations();
  void copy_range(Regions& regions, Word begin, Word end);
  exported::Address settled(Word address);

  const DeviceState& device_;
  Regions variables_, allocations_;
  std::set<std::pair<Word, Word>> uses_;  ///< Of allocations.
  std::vector<std::pair<Word, Word>> variable_uses_;
  std::set<Table> known_tables_;
  std::vector<Table> unread_tables_;
  std::set<Word> pointers_;  ///< Where memory holds one.
  std::set<Word> targets_;   ///< Of hidden pointers.
  std::set<Word> linked_;    ///< Where the loader puts an address into a variable.
  std::map<Word, Reach> variable_reach_;
};

}  // namespace reprise::detail
