#include "tests/emulator/isa/dispatch.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <list>
#include <memory>

#include "tests/emulator/isa/wave.hpp"

namespace emulator {
namespace {

using Extent = std::array<u32, 3>;

/// More than a cooperative launch may have on any of the chips.
constexpr std::size_t kMostResidentBlocks = 16384;

/// The position of the nth of `count` things that run one after another.
u64 in_order(u64 n, u64 count) {
  static const char* const reverse = std::getenv("REPRISE_EMULATOR_REVERSE");
  return reverse != nullptr && *reverse == '1' ? count - 1 - n : n;
}

Extent coordinates(u64 n, const Extent& extent) {
  return {static_cast<u32>(n % extent[0]), static_cast<u32>(n / extent[0] % extent[1]),
          static_cast<u32>(n / extent[0] / extent[1])};
}

u64 volume(const Extent& extent) { return u64{extent[0]} * extent[1] * extent[2]; }

/// A block that has started.
struct Block {
  Extent index{}, threads{};
  std::vector<std::byte> lds;
  std::vector<std::unique_ptr<Wave>> waves;
};

class Grid {
 public:
  explicit Grid(const Dispatch& dispatch)
      : dispatch_{dispatch},
        packet_{dispatch.packet},
        descriptor_{*reinterpret_cast<const KernelDescriptor*>(packet_.kernel_object)} {}

  void run() {
    const char* refusal = nullptr;
    if (has(descriptor_.properties, 10) != (chip().wave_size() == 32)) refusal = "has the wrong wave size";
    if (packet_.group_segment_size > kLdsSize) refusal = "needs more LDS than the chip has";
    if (refusal != nullptr) die(fmt::format("the kernel {} {}", dispatch_.kernel, refusal));

    const Extent items{packet_.grid_size_x, packet_.grid_size_y, packet_.grid_size_z};
    const Extent full{packet_.workgroup_size_x, packet_.workgroup_size_y, packet_.workgroup_size_z};
    Extent blocks;
    for (const int axis : {0, 1, 2}) blocks[axis] = (u64{items[axis]} + full[axis] - 1) / full[axis];
    // A block stays resident only while one of its waves sleeps, as it does to wait for other blocks.
    std::list<Block> resident;
    for (u64 n = 0; n < volume(blocks); ++n) {
      if (resident.size() >= kMostResidentBlocks) take_turns(resident, kMostResidentBlocks - 1);
      Block& block = resident.emplace_back();
      block.index = coordinates(in_order(n, volume(blocks)), blocks);
      for (const int axis : {0, 1, 2})
        block.threads[axis] = std::min(full[axis], items[axis] - block.index[axis] * full[axis]);
      start(block);
      if (run_to_end(block)) resident.pop_back();
    }
    take_turns(resident, 0);
  }

 private:
  /// Waves are large, so they are reused.
  static std::vector<std::unique_ptr<Wave>>& spare_waves() {
    thread_local std::vector<std::unique_ptr<Wave>> waves;
    return waves;
  }

  void take_turns(std::list<Block>& resident, std::size_t most_left) {
    while (resident.size() > most_left) resident.remove_if([&](Block& block) { return run_to_end(block); });
  }

  void start(Block& block) {
    block.lds.assign(packet_.group_segment_size, std::byte{kPoison});
    block.waves.resize((volume(block.threads) + chip().wave_size() - 1) / chip().wave_size());
    for (u32 number = 0; number < block.waves.size(); ++number) {
      if (spare_waves().empty()) spare_waves().push_back(std::make_unique_for_overwrite<Wave>());
      block.waves[number] = std::move(spare_waves().back());
      spare_waves().pop_back();
      start(block, number);
    }
  }

  /// False if it stops early, because a wave sleeps.
  bool run_to_end(Block& block) {
    const auto any_is = [&](Wave::State state) {
      return std::ranges::any_of(block.waves, [&](const auto& wave) { return wave->state == state; });
    };
    do {
      const Wave::State woken = any_is(Wave::State::asleep) ? Wave::State::asleep : Wave::State::at_barrier;
      for (u64 n = 0; n < block.waves.size(); ++n) {
        const u32 number = in_order(n, block.waves.size());
        if (block.waves[number]->state == woken) run_to_wait(block, number);
      }
      if (any_is(Wave::State::asleep)) return false;
    } while (any_is(Wave::State::at_barrier));
    std::ranges::move(block.waves, std::back_inserter(spare_waves()));
    return true;
  }

  void run_to_wait(const Block& block, u32 number) const {
    Wave& wave = *block.waves[number];
    const Instruction* instruction = nullptr;
    try {
      for (wave.state = Wave::State::running; wave.state == Wave::State::running; instruction = nullptr) {
        instruction = &dispatch_.code.at(wave.pc);
        wave.pc += instruction->size;
        (*instruction->meaning)(wave, *instruction);
      }
    } catch (const std::exception& fault) {
      die(fmt::format("{}{}\n  kernel {} on {}, block ({}, {}, {}), wave {}", fault.what(),
                      instruction != nullptr ? " in `" + instruction->text + '`' : "", dispatch_.kernel, chip().name,
                      block.index[0], block.index[1], block.index[2], number));
    }
  }

  void start(Block& block, u32 number) {
    Wave& wave = *block.waves[number];
    wave.state = Wave::State::at_barrier;
    wave.halves = chip().wave_size() / 32;
    // A kernel whose arguments are preloaded begins with 256 bytes of code for firmware that cannot do that.
    wave.pc = packet_.kernel_object + descriptor_.entry_offset + (descriptor_.preloaded_arguments != 0 ? 256 : 0);
    wave.index_mode = 0;
    wave.lds = block.lds;
    wave.regions = &regions_;
    wave.scratch.assign(std::size_t{packet_.private_segment_size} * wave.size(), std::byte{kPoison});
    set_scalar_registers(wave, block, number);

    const int registers = 8 * ((descriptor_.resources1 & 63) + 1);
    const int plain = chip().family == Family::cdna ? 4 * ((descriptor_.resources3 & 63) + 1) : registers;
    std::memset(wave.v.data(), kPoison, plain * sizeof wave.v[0]);
    std::memset(&wave.v[kAccumulators], kPoison, std::max(registers - plain, 0) * sizeof wave.v[0]);
    const u32 first = number * wave.size(), active = std::min<u64>(wave.size(), volume(block.threads) - first);
    Extent thread = coordinates(first, block.threads);
    for (u32 lane = 0; lane < active; ++lane) {
      wave.v[0][lane] = thread[0] | thread[1] << 10 | thread[2] << 20;
      for (int axis = 0; axis < 3 && ++thread[axis] == block.threads[axis]; ++axis) thread[axis] = 0;
    }
    wave.set_scalar({.kind = Operand::scalar, .index = kExec}, ~u64{0} >> (64 - active), 64);
  }

  /// The descriptor's flags say which values the first registers get, in this order.
  void set_scalar_registers(Wave& wave, const Block& block, u32 number) const {
    wave.s.fill(~u32{0});
    u32 next = 0;
    const auto give = [&](bool is_wanted, u64 value, int words) {
      for (int word = 0; is_wanted && word < words; ++word) wave.s[next++] = value >> 32 * word;
    };
    const u32 user = descriptor_.properties, system = descriptor_.resources2;
    give(has(user, 0), 0, 2);
    give(has(user, 0), kScratchDescriptor, 2);
    give(has(user, 1), reinterpret_cast<u64>(&packet_), 2);
    give(has(user, 2), reinterpret_cast<u64>(&dispatch_.queue), 2);
    give(has(user, 3), reinterpret_cast<u64>(packet_.kernarg_address), 2);
    give(has(user, 4), dispatch_.id, 2);
    give(has(user, 5), 0, 2);  // flat scratch
    give(has(user, 6), packet_.private_segment_size, 1);
    const u32* arguments = static_cast<const u32*>(packet_.kernarg_address) + (descriptor_.preloaded_arguments >> 7);
    for (int word = 0; word < (descriptor_.preloaded_arguments & 127); ++word) give(true, arguments[word], 1);
    if (chip().family == Family::rdna4) {
      wave.s[kTtmp + 9] = block.index[0];
      wave.s[kTtmp + 7] = block.index[1] | block.index[2] << 16;
      wave.s[kTtmp + 8] = number << 25;
      return;
    }
    next = system >> 1 & 31;
    for (const int axis : {0, 1, 2}) give(has(system, 7 + axis), block.index[axis], 1);
    give(has(system, 0), 0, 1);  // the wave's offset in scratch memory
  }

  const Dispatch& dispatch_;
  const hsa_kernel_dispatch_packet_t& packet_;
  const KernelDescriptor& descriptor_;
  std::vector<Region> regions_;
};

}  // namespace

void run(const Dispatch& dispatch) { Grid{dispatch}.run(); }

}  // namespace emulator
