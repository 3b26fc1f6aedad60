// Instructions that move values between lanes. DPP is a modifier, so it is in parser.cpp and wave.cpp.

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

using In = const Instruction&;

int chosen_lane(const Wave& wave, In in) { return wave.scalar<u32>(in.operands[2]) % wave.size(); }

void read_lane(Wave& wave, In in, int lane) { wave.set_scalar(in.operands[0], Source<u32>{wave, in, 1}[lane], 32); }

void write_lane(Wave& wave, In in) {
  wave.v[in.operands[0].index][chosen_lane(wave, in)] = wave.scalar<u32>(in.operands[1]);
}

/// Counts the bits of one half of a mask that lie below each lane.
template <int kFirstLane>
void count_lower_lanes(Wave& wave, In in) {
  const Source<u32> mask{wave, in, 1}, start{wave, in, 2};
  write_each(wave, in, [&](int lane) {
    return start[lane] + std::popcount(u64{mask[lane]} << kFirstLane & ((u64{1} << lane) - 1));
  });
}

/// Each lane reads operand `index` of the lane `from(lane)`. An inactive lane gives 0.
template <class From>
void gather(Wave& wave, In in, int index, const From& from) {
  const Source<u32> values{wave, in, index};
  const u64 active = wave.exec();
  write_each(wave, in, [&](int lane) {
    const int source = from(lane);
    return has(active, source) ? values[source] : 0;
  });
}

int addressed_lane(const Wave& wave, In in, int lane) {
  return static_cast<u32>(wave.v[in.operands[1].index][lane] + in.offset) / 4 & (wave.size() - 1);
}

void backward_permute(Wave& wave, In in) {
  gather(wave, in, 2, [&](int lane) { return addressed_lane(wave, in, lane); });
}

void forward_permute(Wave& wave, In in) {
  const Source<u32> values{wave, in, 2};
  Lanes<u32> received{};
  for_each_lane(wave.exec(), [&](int lane) { received[addressed_lane(wave, in, lane)] = values[lane]; });
  write_each(wave, in, [&](int lane) { return received[lane]; });
}

void swizzle(Wave& wave, In in) {
  const int pattern = in.immediate;
  if (pattern >= 0xc000) throw Fault{"unknown swizzle"};
  gather(wave, in, 1, [&](int lane) {
    if (pattern >= 0x8000) return (lane & ~3) | (pattern >> lane % 4 * 2 & 3);
    return (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
  });
}

/// Each lane picks any lane of its own row of 16, or of the other row.
template <int kOtherRow>
void permute_rows(Wave& wave, In in) {
  const u64 picks = wave.scalar<u32>(in.operands[2]) | u64{wave.scalar<u32>(in.operands[3])} << 32;
  const Source<u32> old{wave, in, 0}, values{wave, in, 1};
  const u64 readable = has(in.op_sel, 0) ? wave.all_lanes() : wave.exec();
  write_each(wave, in, [&](int lane) {
    const int source = ((lane & ~15) ^ kOtherRow) | static_cast<int>(picks >> lane % 16 * 4 & 15);
    return has(readable, source) ? values[source] : has(in.op_sel, 1) ? 0 : old[lane];
  });
}

}  // namespace

void add_cross_lane(Table& table) {
  add(table,
      {
          {"v_readlane_b32", [](Wave& wave, In in) { read_lane(wave, in, chosen_lane(wave, in)); }},
          {"v_readfirstlane_b32", [](Wave& wave, In in) { read_lane(wave, in, std::countr_zero(wave.exec()) % 64); }},
          {"v_writelane_b32", write_lane},
          {"v_mbcnt_lo_u32_b32", count_lower_lanes<0>},
          {"v_mbcnt_hi_u32_b32", count_lower_lanes<32>},
          {"ds_bpermute_b32", backward_permute},
          {"ds_permute_b32", forward_permute},
          {"ds_swizzle_b32", swizzle},
          {"v_permlane16_b32", permute_rows<0>},
          {"v_permlanex16_b32", permute_rows<16>},
      });
}

}  // namespace emulator
