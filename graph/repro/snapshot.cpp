#include "graph/repro/snapshot.hpp"

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "core/log.hpp"

namespace reprise::detail {
namespace {

using BufferKind = exported::Buffer::Kind;

constexpr std::size_t kPointerBytes = sizeof(void*);
constexpr std::uintptr_t kAddressLimit = std::uintptr_t{1} << 48;
/// As the buffer of an Address: its offset is an address of this process.
constexpr std::size_t kProvisional = SIZE_MAX;

std::uintptr_t pointer_in(const std::string& bytes, std::size_t at) {
  std::uintptr_t word = 0;
  std::memcpy(&word, bytes.data() + at, sizeof word);
  return word;
}

/// This process's addresses mean nothing elsewhere, so the bytes keep zeros in their place.
exported::Value value_with_pointers(std::string bytes, const std::vector<std::size_t>& offsets) {
  std::vector<exported::Pointer> pointers;
  for (const std::size_t at : offsets) {
    if (!pointers.empty() && at < pointers.back().at + kPointerBytes) continue;
    pointers.push_back({at, {kProvisional, pointer_in(bytes, at)}});
    bytes.replace(at, kPointerBytes, kPointerBytes, '\0');
  }
  return {exported::share(std::move(bytes)), std::move(pointers)};
}

/// Empty if the driver does not know the variable.
std::pair<std::uintptr_t, std::uintptr_t> bounds_of_variable(const ModuleState& module, const std::string& symbol) {
  void* address = nullptr;
  std::size_t bytes = 0;
  const auto status =
      state_of(module.device).hip.hipModuleGetGlobal(&address, &bytes, module.handle.get(), symbol.c_str());
  if (status != driver::hipSuccess) return {};
  const auto begin = reinterpret_cast<std::uintptr_t>(address);
  return {begin, begin + bytes};
}

}  // namespace

Snapshot::Regions::value_type* Snapshot::holder_in(Regions& regions, Word address) {
  const auto next = regions.upper_bound(address);
  return next != regions.begin() && address < std::prev(next)->second.end ? &*std::prev(next) : nullptr;
}

std::string Snapshot::download(Word begin, Word end) const {
  std::string bytes(end - begin, '\0');
  REPRISE_HIP(device_, hipMemcpy, bytes.data(), reinterpret_cast<void*>(begin), bytes.size(), driver::hipMemcpyDefault);
  return bytes;
}

/// The allocation that holds the address. It is one byte if the driver does not know its bounds.
std::optional<Snapshot::Regions::value_type> Snapshot::ask_driver(Word address) const {
  void* const pointer = reinterpret_cast<void*>(address);
  driver::hipPointerAttribute_t attributes{};
  if (device_.hip.hipPointerGetAttributes(&attributes, pointer) != driver::hipSuccess ||
      attributes.type == driver::hipMemoryTypeUnregistered)
    return std::nullopt;
  void* first = nullptr;
  std::size_t bytes = 0;
  // For an address inside a loaded module, HIP reports success and a range of all memory.
  const bool has_bounds = device_.hip.hipMemGetAddressRange(&first, &bytes, pointer) == driver::hipSuccess &&
                          bytes < kAddressLimit && address - reinterpret_cast<Word>(first) < bytes;
  const Word begin = has_bounds ? reinterpret_cast<Word>(first) : address;
  const BufferKind kind = attributes.type == driver::hipMemoryTypeHost ? BufferKind::pinned : BufferKind::device;
  return {{begin, {.end = begin + (has_bounds ? bytes : 1), .buffer = {kind}, .has_bounds = has_bounds}}};
}

/// Null if the address is not one of the device's.
Snapshot::Regions::value_type* Snapshot::holder_of(Word address) {
  if (auto* variable = holder_in(variables_, address)) return variable;
  if (auto* known = holder_in(allocations_, address)) return known;
  if (auto allocation = ask_driver(address)) add_allocation(std::move(*allocation));
  return holder_in(allocations_, address);
}

/// It absorbs those that it overlaps: adopted memory may span several mappings.
void Snapshot::add_allocation(Regions::value_type allocation) {
  Word begin = allocation.first;
  if (const auto* before = holder_in(allocations_, begin)) begin = before->first;
  Region& region = allocation.second;
  for (auto other = allocations_.lower_bound(begin); other != allocations_.end() && other->first < region.end;) {
    region.end = std::max(region.end, other->second.end);
    region.has_bounds = region.has_bounds && other->second.has_bounds;
    region.buffer.kind = other->second.buffer.kind;
    other = allocations_.erase(other);
  }
  allocations_.emplace(begin, std::move(region));
}

void Snapshot::add_variables(const ModuleState& module, std::size_t index, Reach reach) {
  if (!module.has_mutable_globals) return;
  // Two fresh copies of the module differ only where the loader has written an address, such as a function's.
  const std::span code = std::span{module.image}.first(module.image.size() - 1);
  const ModuleState one{module.device, code};
  const ModuleState other{module.device, code};
  for (const std::string& symbol : variables_of(code)) {
    const auto [begin, end] = bounds_of_variable(module, symbol);
    if (begin == end) {
      log::warning("the export leaves out the variable '{}', which the driver does not show; is it static?", symbol);
      continue;
    }
    variables_.emplace(begin, Region{end, {.kind = BufferKind::variable, .module = index, .symbol = symbol}});
    variable_reach_.emplace(begin, reach);
    const auto initial_in = [&](const ModuleState& copy) {
      const auto [first, last] = bounds_of_variable(copy, symbol);
      return download(first, last);
    };
    const std::string first = initial_in(one);
    const std::string second = initial_in(other);
    for (std::size_t at = 0; at + kPointerBytes <= first.size(); at += kPointerBytes) {
      if (pointer_in(first, at) != pointer_in(second, at)) linked_.insert(begin + at);
    }
  }
}

exported::Address Snapshot::add_use(const Memory& memory) {
  const auto begin = reinterpret_cast<Word>(memory.device_address());
  const Word end = begin + memory.size_bytes();
  if (begin == end) {
    // Nothing is read through it, but a kernel may tell it from null.
    if (holder_of(begin - 1) == nullptr && holder_of(begin) == nullptr) add_allocation({begin, {begin + 1}});
  } else if (holder_in(variables_, begin) == nullptr) {
    if (holder_of(begin) == nullptr || holder_of(begin)->second.end < end) add_allocation({begin, {end}});
    uses_.emplace(begin, end);
  }
  return {kProvisional, begin};
}

void Snapshot::queue_table(Word begin, Word end, std::size_t element_bytes, Reach reach) {
  // A structure may be packed, but each offset can cost a call of the driver.
  constexpr std::size_t kMostUnaligned = 64 << 10;
  const Table table{begin, end, end - begin <= kMostUnaligned ? 1 : std::gcd(element_bytes, kPointerBytes), reach};
  if (end - begin >= kPointerBytes && known_tables_.insert(table).second) unread_tables_.push_back(table);
}

void Snapshot::add_table(const Memory& memory, std::size_t element_bytes, Reach reach) {
  const auto begin = reinterpret_cast<Word>(memory.device_address());
  queue_table(begin, begin + memory.size_bytes(), element_bytes, reach);
}

/// False if the word is no address.
bool Snapshot::follow(Word address, Reach reach) {
  if (address < 0x10000 || address >= kAddressLimit) return false;
  const auto* holder = holder_of(address);
  // A pointer may point just past the end of its array.
  if (holder == nullptr) holder = holder_of(address - 1);
  if (holder == nullptr) return false;
  targets_.insert(address);
  if (reach == Reach::allocation && holder->second.buffer.kind != BufferKind::variable) {
    if (!holder->second.has_bounds) {
      fail(ErrorCode::unsupported,
           "cannot export the memory behind the hidden pointer {:#x}, whose allocation the driver does not know; list "
           "it "
           "in the kernel's other_uses",
           address);
    }
    uses_.emplace(holder->first, holder->second.end);
    queue_table(holder->first, holder->second.end, 0, reach);
  }
  return true;
}

std::vector<std::size_t> Snapshot::find_pointers(const std::string& bytes, std::size_t stride, Reach reach) {
  std::vector<std::size_t> offsets;
  for (std::size_t at = 0; at + kPointerBytes <= bytes.size();) {
    const bool is_pointer = follow(pointer_in(bytes, at), reach);
    if (is_pointer) offsets.push_back(at);
    at += is_pointer ? kPointerBytes : stride;
  }
  return offsets;
}

exported::Value Snapshot::add_value(std::span<const std::byte> bytes, Reach reach) {
  std::string copy{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  const std::vector<std::size_t> offsets = find_pointers(copy, 1, reach);
  return value_with_pointers(std::move(copy), offsets);
}

/// Whether the address, which a linked word holds, is still one of code or of constants.
bool Snapshot::is_in_a_module(Word address) {
  if (holder_in(variables_, address) != nullptr) return false;
  const auto allocation = ask_driver(address);
  return !allocation || !allocation->second.has_bounds ||
         variables_.lower_bound(allocation->first) != variables_.lower_bound(allocation->second.end);
}

/// Addresses of a module's code and constants stay as the loader sets them.
void Snapshot::use_variables() {
  for (const auto& [begin, variable] : variables_) {
    const Reach reach = variable_reach_.at(begin);
    const auto keep = [&](Word from, Word to) {
      if (from < to) variable_uses_.emplace_back(from, to);
      queue_table(from, to, 0, reach);
    };
    Word from = begin;
    for (auto word = linked_.lower_bound(begin); word != linked_.lower_bound(variable.end); ++word) {
      if (!is_in_a_module(pointer_in(download(*word, *word + kPointerBytes), 0))) continue;
      keep(from, *word);
      from = *word + kPointerBytes;
    }
    keep(from, variable.end);
  }
}

/// A hidden pointer to where two allocations meet may mean the end of one or the start of the other. In one buffer,
/// both are right.
void Snapshot::join_allocations() {
  for (const Word target : targets_) {
    auto* before = holder_in(allocations_, target - 1);
    const auto after = allocations_.find(target);
    if (before == nullptr || after == allocations_.end() || before->second.buffer.kind != after->second.buffer.kind)
      continue;
    before->second.end = after->second.end;
    allocations_.erase(after);
  }
}

void Snapshot::copy_range(Regions& regions, Word begin, Word end) {
  std::vector<std::size_t> offsets;
  for (auto at = pointers_.lower_bound(begin); at != pointers_.end() && *at + kPointerBytes <= end; ++at)
    offsets.push_back(*at - begin);
  Region& region = holder_in(regions, begin)->second;
  region.buffer.ranges.push_back({begin - region.origin, value_with_pointers(download(begin, end), offsets)});
}

exported::Address Snapshot::settled(Word address) {
  const auto known = [&](Word byte) {
    const auto* variable = holder_in(variables_, byte);
    return variable != nullptr ? variable : holder_in(allocations_, byte);
  };
  const Region& region = known(known(address) != nullptr ? address : address - 1)->second;
  return {region.index, address - region.origin};
}

void Snapshot::finish(exported::Case& into) {
  use_variables();
  while (!unread_tables_.empty()) {
    const Table table = unread_tables_.back();
    unread_tables_.pop_back();
    for (const std::size_t at : find_pointers(download(table.begin, table.end), table.stride, table.reach))
      pointers_.insert(table.begin + at);
  }
  join_allocations();

  // Every allocation is aligned to this, so each pointer keeps its alignment.
  constexpr Word kAlignment = 256;
  std::size_t index = into.buffers.size();
  for (Regions* regions : {&variables_, &allocations_}) {
    for (auto& [begin, region] : *regions) {
      region.origin = regions == &variables_ ? begin : begin / kAlignment * kAlignment;
      region.buffer.size = region.end - region.origin;
      region.index = index++;
    }
  }
  // Uses that only touch stay apart, so that one that is not deterministic does not mask its neighbour.
  for (auto use = uses_.begin(); use != uses_.end();) {
    auto [begin, end] = *use;
    for (; use != uses_.end() && use->first < end; ++use) end = std::max(end, use->second);
    copy_range(allocations_, begin, end);
  }
  for (const auto& [begin, end] : variable_uses_) copy_range(variables_, begin, end);
  for (Regions* regions : {&variables_, &allocations_}) {
    for (auto& [begin, region] : *regions) into.buffers.push_back(std::move(region.buffer));
  }

  const auto settle = [&](exported::Address& address) {
    if (address.buffer == kProvisional) address = settled(address.offset);
  };
  for (exported::Buffer& buffer : into.buffers) exported::for_each_target(buffer, settle);
  for (exported::Step& step : into.steps) exported::for_each_address(step, settle);
}

}  // namespace reprise::detail
