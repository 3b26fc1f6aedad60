// Loads, stores and atomics. Every access is checked against its allocation, the block's LDS or the lane's scratch.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <mutex>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

using In = const Instruction&;

enum class Space : u8 { global, flat, scratch, buffer, lds };

std::byte* in_global(Wave& wave, u64 address, u64 bytes) {
  std::vector<Region>& used = *wave.regions;
  if (used.empty() || !used.front().holds(address, bytes)) [[unlikely]] {
    auto found = std::ranges::find_if(used, [&](const Region& region) { return region.holds(address, bytes); });
    if (found == used.end()) {
      const std::optional<Region> region = find_region(address, bytes);
      if (!region) throw Fault{"out of bounds: {}", describe_miss(address, bytes)};
      found = used.insert(used.end(), *region);
    }
    std::iter_swap(used.begin(), found);
  }
  return on_host(address);
}

std::byte* within(std::span<std::byte> memory, const char* name, u32 offset, u64 bytes) {
  if (offset + bytes > memory.size()) [[unlikely]] {
    throw Fault{"out of bounds: {} bytes at offset {} of {} bytes of {}", bytes, offset, memory.size(), name};
  }
  return memory.data() + offset;
}

std::byte* in_lds(Wave& wave, u32 offset, u64 bytes) { return within(wave.lds, "LDS", offset, bytes); }

std::byte* in_scratch(Wave& wave, int lane, u32 offset, u64 bytes) {
  const std::size_t each = wave.scratch.size() / wave.size();
  return within(std::span{wave.scratch}.subspan(lane * each, each), "scratch memory", offset, bytes);
}

/// Where each active lane's access goes. Operand `index` is the vector address, and a scalar one comes last.
Lanes<std::byte*> locate(Wave& wave, In in, Space space, int index, i64 offset, u64 bytes) {
  Lanes<std::byte*> places;
  const auto each = [&](const auto& place) {
    for_each_lane(wave.exec(), [&](int lane) { places[lane] = place(lane); });
  };
  const Operand& last = in.operands.back();
  if (space == Space::flat || (space == Space::global && last.kind == Operand::constant)) {
    const Source<u64> addresses{wave, in, index};
    each([&](int lane) {
      const u64 address = addresses[lane] + offset, aperture = space == Space::flat ? address >> 32 << 32 : 0;
      if (aperture == kSharedBase) return in_lds(wave, address, bytes);
      if (aperture == kPrivateBase) return in_scratch(wave, lane, address, bytes);
      return in_global(wave, address, bytes);
    });
    return places;
  }
  const Source<u32> offsets{wave, in, index};
  if (space == Space::lds) {
    each([&](int lane) { return in_lds(wave, offsets[lane] + offset, bytes); });
  } else if (space == Space::global) {
    const u64 base = wave.scalar<u64>(last) + offset;
    each([&](int lane) { return in_global(wave, base + offsets[lane], bytes); });
  } else {
    u32 base = wave.scalar<u32>(last);
    if (space == Space::buffer) {
      // gfx90a reaches scratch memory through a buffer, whose scalar offset counts the bytes of all lanes.
      if (wave.s[in.operands[2].index + 2] != kScratchDescriptor) throw Fault{"unknown kind of buffer"};
      base /= wave.size();
    }
    each([&](int lane) { return in_scratch(wave, lane, base + offsets[lane] + offset, bytes); });
  }
  return places;
}

void load_words(Wave& wave, const Lanes<std::byte*>& places, int first, int count) {
  for_each_lane(wave.exec(), [&](int lane) {
    for (int word = 0; word < count; ++word) std::memcpy(&wave.v[first + word][lane], places[lane] + 4 * word, 4);
  });
}

void store_words(Wave& wave, const Lanes<std::byte*>& places, int first, int count) {
  for_each_lane(wave.exec(), [&](int lane) {
    for (int word = 0; word < count; ++word) std::memcpy(places[lane] + 4 * word, &wave.v[first + word][lane], 4);
  });
}

enum class Part : u8 { whole, low, high };

struct Width {
  const char* names;  ///< CDNA's and RDNA's, and those of LDS where they differ
  int bytes;
  bool is_signed = false;
  Part part = Part::whole;
};

constexpr Width kLoads[] = {{"*_load_ubyte, *_load_u8", 1},
                            {"*_load_sbyte, *_load_i8", 1, true},
                            {"*_load_ushort, *_load_u16", 2},
                            {"*_load_sshort, *_load_i16", 2, true},
                            {"*_load_dword, *_load_b32", 4},
                            {"*_load_dwordx2, *_load_b64", 8},
                            {"*_load_dwordx3, *_load_b96", 12},
                            {"*_load_dwordx4, *_load_b128", 16},
                            {"*_load_ubyte_d16, *_load_d16_u8, *_load_u8_d16", 1, false, Part::low},
                            {"*_load_sbyte_d16, *_load_d16_i8, *_load_i8_d16", 1, true, Part::low},
                            {"*_load_short_d16, *_load_d16_b16, *_load_u16_d16", 2, false, Part::low},
                            {"*_load_ubyte_d16_hi, *_load_d16_hi_u8, *_load_u8_d16_hi", 1, false, Part::high},
                            {"*_load_sbyte_d16_hi, *_load_d16_hi_i8, *_load_i8_d16_hi", 1, true, Part::high},
                            {"*_load_short_d16_hi, *_load_d16_hi_b16, *_load_u16_d16_hi", 2, false, Part::high}};

constexpr Width kStores[] = {{"*_store_byte, *_store_b8", 1},
                             {"*_store_short, *_store_b16", 2},
                             {"*_store_dword, *_store_b32", 4},
                             {"*_store_dwordx2, *_store_b64", 8},
                             {"*_store_dwordx3, *_store_b96", 12},
                             {"*_store_dwordx4, *_store_b128", 16},
                             {"*_store_byte_d16_hi, *_store_d16_hi_b8, *_store_b8_d16_hi", 1, false, Part::high},
                             {"*_store_short_d16_hi, *_store_d16_hi_b16, *_store_b16_d16_hi", 2, false, Part::high}};

u32 extended(const std::byte* place, const Width& width) {
  const u32 value = static_cast<u32>(place[0]) | (width.bytes == 2 ? static_cast<u32>(place[1]) << 8 : 0);
  return width.is_signed ? bit_field<i32>(value, 0, 8 * width.bytes) : value;
}

void load(Wave& wave, In in, Space space, const Width& width) {
  const auto places = locate(wave, in, space, 1, in.offset, width.bytes);
  if (width.bytes >= 4) return load_words(wave, places, in.operands[0].index, width.bytes / 4);
  const u32 kept = width.part == Part::whole ? 0 : width.part == Part::low ? 0xffff0000 : 0xffff;
  for_each_lane(wave.exec(), [&](int lane) {
    u32& word = wave.v[in.operands[0].index][lane];
    word = (word & kept) | (extended(places[lane], width) << (width.part == Part::high ? 16 : 0) & ~kept);
  });
}

void store(Wave& wave, In in, Space space, const Width& width) {
  const int address = space == Space::buffer ? 1 : 0, data = in.operands[1 - address].index;
  const auto places = locate(wave, in, space, address, in.offset, width.bytes);
  if (width.bytes >= 4) return store_words(wave, places, data, width.bytes / 4);
  for_each_lane(wave.exec(), [&](int lane) {
    const u32 value = wave.v[data][lane] >> (width.part == Part::high ? 16 : 0);
    std::memcpy(places[lane], &value, width.bytes);
  });
}

/// LDS instructions with two addresses, whose offsets count in `stride` elements.
template <int kWords, int kStride, bool kIsLoad>
void access_two(Wave& wave, In in) {
  const int address = kIsLoad ? 1 : 0, bytes = 4 * kWords;
  const auto first = locate(wave, in, Space::lds, address, in.offset0 * kStride * bytes, bytes);
  const auto second = locate(wave, in, Space::lds, address, in.offset1 * kStride * bytes, bytes);
  if constexpr (kIsLoad) {
    load_words(wave, first, in.operands[0].index, kWords);
    load_words(wave, second, in.operands[0].index + kWords, kWords);
  } else {
    store_words(wave, first, in.operands[1].index, kWords);
    store_words(wave, second, in.operands[2].index, kWords);
  }
}

u64 scalar_address(const Wave& wave, In in) {
  const Operand& offset = in.operands[2];
  return wave.scalar<u64>(in.operands[1]) + wave.scalar(offset, offset.kind == Operand::constant ? 64 : 32) + in.offset;
}

/// The compiler widens a scalar load as far as its alignment allows, so only the first byte must be in bounds.
void load_scalars(Wave& wave, In in) {
  const u64 address = scalar_address(wave, in) & ~u64{3}, bytes = u64{4} * in.operands[0].count;
  const std::byte* place = in_global(wave, address, address % kPage + bytes > kPage ? bytes : 1);
  std::memcpy(&wave.s[in.operands[0].index], place, bytes);
}

/// One lock makes atomics atomic between queues.
std::mutex atomics_mutex;

/// Replaces each lane's value in memory by `update(old, data, other)`. Only a compare-and-swap has other data.
template <class T>
Meaning atomic(Space space, bool returns, T (*update)(T, T, T)) {
  return [=](Wave& wave, In in) {
    // Outside LDS, the form that returns the old value has the same name and one more operand.
    const int address = space == Space::lds ? returns : in.operands.size() == (space == Space::flat ? 3 : 4);
    const auto places = locate(wave, in, space, address, in.offset, sizeof(T));
    const Source<T> data{wave, in, address + 1};
    const int other = space == Space::lds ? in.operands.back().index : in.operands[address + 1].index + sizeof(T) / 4;
    Lanes<T> old{};
    const std::lock_guard guard{atomics_mutex};
    for_each_lane(wave.exec(), [&](int lane) {
      std::memcpy(&old[lane], places[lane], sizeof(T));
      const T second = from_bits<T>(wave.v[other][lane] | u64{wave.v[other + 1][lane]} << 32);
      const T updated = update(old[lane], data[lane], second);
      std::memcpy(places[lane], &updated, sizeof(T));
    });
    if (address == 1) write_each(wave, in, [&](int lane) { return old[lane]; });
  };
}

/// `cdna` is the operation's name outside LDS on CDNA, if that has no type in it.
template <class T>
void add_atomic(Table& table, std::string_view name, char kind, std::string_view cdna, T (*update)(T, T, T)) {
  const std::string type = fmt::format("{}{}", kind, 8 * sizeof(T));
  std::string names = fmt::format("*_atomic_{}_{}", name, type);
  if (!cdna.empty()) names += fmt::format(", *_atomic_{}{}", cdna, sizeof(T) == 8 ? "_x2" : "");
  add(table, names, atomic(Space::global, false, update), "global");
  add(table, names, atomic(Space::flat, false, update), "flat");
  add(table, fmt::format("ds_{}_{}", name, type), atomic(Space::lds, false, update));
  add(table, fmt::format("ds_{}_rtn_{}", name, type), atomic(Space::lds, true, update));
}

template <class U, class I, class F>
void add_atomics(Table& table) {
  add_atomic<U>(table, "add", 'u', "add", [](U old, U a, U) { return old + a; });
  add_atomic<U>(table, "sub", 'u', "sub", [](U old, U a, U) { return old - a; });
  add_atomic<U>(table, "min", 'u', "umin", [](U old, U a, U) { return std::min(old, a); });
  add_atomic<U>(table, "max", 'u', "umax", [](U old, U a, U) { return std::max(old, a); });
  add_atomic<I>(table, "min", 'i', "smin", [](I old, I a, I) { return std::min(old, a); });
  add_atomic<I>(table, "max", 'i', "smax", [](I old, I a, I) { return std::max(old, a); });
  add_atomic<U>(table, "inc", 'u', "inc", [](U old, U a, U) -> U { return old >= a ? 0 : old + 1; });
  add_atomic<U>(table, "dec", 'u', "dec", [](U old, U a, U) { return old == 0 || old > a ? a : old - 1; });
  add_atomic<U>(table, "and", 'b', "and", [](U old, U a, U) { return old & a; });
  add_atomic<U>(table, "or", 'b', "or", [](U old, U a, U) { return old | a; });
  add_atomic<U>(table, "xor", 'b', "xor", [](U old, U a, U) { return old ^ a; });
  add_atomic<F>(table, "add", 'f', "", [](F old, F a, F) { return old + a; });
  add_atomic<F>(table, "min", 'f', "", [](F old, F a, F) { return std::fmin(old, a); });
  add_atomic<F>(table, "max", 'f', "", [](F old, F a, F) { return std::fmax(old, a); });
  const auto exchange = [](U, U a, U) { return a; };
  add_atomic<U>(table, "swap", 'b', "swap", exchange);
  add_atomic<U>(table, "wrxchg", 'b', "", exchange);
  add_atomic<U>(table, "storexchg", 'b', "", exchange);
  const auto compare_and_swap = [](U old, U a, U expected) { return old == expected ? a : old; };
  add_atomic<U>(table, "cmpswap", 'b', "cmpswap", compare_and_swap);
  add_atomic<U>(table, "cmpstore", 'b', "", compare_and_swap);
  add_atomic<U>(table, "cmpst", 'b', "", [](U old, U expected, U a) { return old == expected ? a : old; });
}

}  // namespace

void add_memory(Table& table) {
  static constexpr std::pair<const char*, Space> kSpaces[] = {{"global", Space::global},
                                                              {"flat", Space::flat},
                                                              {"scratch", Space::scratch},
                                                              {"buffer", Space::buffer},
                                                              {"ds", Space::lds}};
  for (const auto& [prefix, where] : kSpaces) {
    const Space space = where;
    for (const Width& width : kLoads)
      add(
          table, width.names, [=](Wave& wave, In in) { load(wave, in, space, width); }, prefix);
    for (const Width& width : kStores)
      add(
          table, width.names, [=](Wave& wave, In in) { store(wave, in, space, width); }, prefix);
  }
  for (const Width& width : kLoads) {
    const auto load_part = [=](Wave& wave, In in) {
      wave.set_scalar(in.operands[0], extended(in_global(wave, scalar_address(wave, in), width.bytes), width), 32);
    };
    add(table, width.names, width.bytes < 4 ? Meaning{load_part} : load_scalars, "s");
  }
  add(table, {
                 {"s_load_dwordx8, s_load_b256, s_load_dwordx16, s_load_b512", load_scalars},
                 {"ds_load2_b32", access_two<1, 1, true>},
                 {"ds_load2_b64", access_two<2, 1, true>},
                 {"ds_load2st64_b32", access_two<1, 64, true>},
                 {"ds_load2st64_b64", access_two<2, 64, true>},
                 {"ds_store2_b32", access_two<1, 1, false>},
                 {"ds_store2_b64", access_two<2, 1, false>},
                 {"ds_store2st64_b32", access_two<1, 64, false>},
                 {"ds_store2st64_b64", access_two<2, 64, false>},
             });
  add_atomics<u32, i32, f32>(table);
  add_atomics<u64, i64, f64>(table);
}

}  // namespace emulator
