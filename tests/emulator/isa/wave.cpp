#include "tests/emulator/isa/wave.hpp"

#include <algorithm>

namespace emulator {
namespace {

/// The lanes whose DPP source exists.
u64 lanes_with_source(const Wave& wave, const Dpp& dpp) {
  const u64 readable = dpp.fetch_inactive ? wave.all_lanes() : wave.exec();
  u64 lanes = 0;
  for (int lane = 0; lane < wave.size(); ++lane) {
    lanes |= static_cast<u64>(dpp.source[lane] >= 0 && has(readable, dpp.source[lane])) << lane;
  }
  return lanes;
}

void copy_register(const Wave& wave, const Instruction& instruction, const Operand& operand, int word, u32* to) {
  const Lanes<u32>& from = wave.v[operand.index + word];
  if (!operand.permuted) {
    std::copy_n(from.begin(), wave.size(), to);
    return;
  }
  const u64 found = lanes_with_source(wave, *instruction.dpp);
  for (int lane = 0; lane < wave.size(); ++lane) to[lane] = has(found, lane) ? from[instruction.dpp->source[lane]] : 0;
}

template <class T, class Change>
void change_each(const Wave& wave, Lanes<T>& values, const Change& change) {
  for (int lane = 0, size = wave.size(); lane < size; ++lane) values[lane] = change(values[lane]);
}

template <class T>
void apply_signs(const Wave& wave, const Operand& operand, int bits, Lanes<T>& values) {
  if (!operand.absolute && !operand.negate) return;
  const T cleared = static_cast<T>(operand.absolute) << (bits - 1), flipped = static_cast<T>(operand.negate)
                                                                              << (bits - 1);
  change_each(wave, values, [=](T value) { return (value & ~cleared) ^ flipped; });
}

template <class Float>
void scale_and_clamp(const Wave& wave, const Instruction& instruction, Lanes<Bits<Float>>& values) {
  if (!instruction.clamp && instruction.scale == 1) return;
  change_each(wave, values, [&](Bits<Float> bits) {
    const f64 value = static_cast<f64>(from_bits<Float>(bits)) * instruction.scale;
    return to_bits(static_cast<Float>(!instruction.clamp ? value : value > 0 ? std::min(value, 1.0) : 0));
  });
}

void blend(const Wave& wave, u64 lanes, const Lanes<u32>& from, Lanes<u32>& to) {
  if (lanes == wave.all_lanes()) {
    to = from;
  } else {
    for_each_lane(lanes, [&](int lane) { to[lane] = from[lane]; });
  }
}

}  // namespace

u64 Wave::scalar(const Operand& operand, int bits) const {
  switch (operand.kind) {
    case Operand::scalar: return bits == 64 ? pair(operand.index) : s[operand.index];
    case Operand::constant: return bits == 64 ? operand.as_64 : bits == 32 ? operand.as_32 : operand.as_16;
    case Operand::scc: return scc;
    default: throw Fault{"a vector register where a scalar is expected"};
  }
}

void Wave::set_scalar(const Operand& operand, u64 value, int bits) {
  if (operand.kind != Operand::scalar) return;
  s[operand.index] = value;
  if (bits == 64) s[operand.index + 1] = value >> 32;
}

u64 Wave::written_lanes(const Instruction& instruction) const {
  if (!instruction.dpp) return exec();
  const Dpp& dpp = *instruction.dpp;
  return exec() & dpp.enabled & (dpp.zero_if_missing ? all_lanes() : lanes_with_source(*this, dpp));
}

const u32* Wave::read(const Instruction& instruction, int index, int bits, bool, Lanes<u32>& buffer) const {
  const Operand& operand = instruction.operands.at(index);
  if (operand.kind != Operand::vector) {
    buffer.fill(scalar(operand, operand.from_half ? 16 : bits));
  } else if (operand.bits == 32 && !operand.absolute && !operand.negate && !operand.permuted) {
    return v[operand.index].data();
  } else {
    copy_register(*this, instruction, operand, 0, buffer.data());
  }
  if (operand.bits < 32) {
    const int left = 32 - operand.bits - operand.shift, right = 32 - operand.bits;
    if (operand.sign_extend) {
      change_each(*this, buffer, [=](u32 value) { return static_cast<i32>(value << left) >> right; });
    } else {
      change_each(*this, buffer, [=](u32 value) { return value << left >> right; });
    }
  }
  if (operand.from_half) change_each(*this, buffer, [](u32 half) { return to_bits<f32>(from_bits<f16>(half)); });
  apply_signs(*this, operand, bits, buffer);
  return buffer.data();
}

const u64* Wave::read(const Instruction& instruction, int index, int bits, bool is_float, Lanes<u64>& buffer) const {
  const Operand& operand = instruction.operands.at(index);
  if (operand.kind == Operand::vector) {
    Lanes<u32> low, high;
    copy_register(*this, instruction, operand, 0, low.data());
    copy_register(*this, instruction, operand, 1, high.data());
    for (int lane = 0; lane < size(); ++lane) buffer[lane] = low[lane] | u64{high[lane]} << 32;
  } else {
    buffer.fill(operand.kind == Operand::constant && is_float ? operand.as_f64 : scalar(operand, bits));
  }
  apply_signs(*this, operand, bits, buffer);
  return buffer.data();
}

void Wave::write(const Instruction& instruction, int bits, bool is_float, Lanes<u32>& values) {
  if (is_float) (bits == 16 ? scale_and_clamp<f16> : scale_and_clamp<f32>)(*this, instruction, values);
  const Operand& operand = instruction.operands[0];
  if (operand.kind != Operand::vector) return set_scalar(operand, values[0], 32);
  Lanes<u32>& destination = v[operand.index];
  bits = std::min(bits, operand.bits);
  if (bits < 32) {
    const u32 field = ((1U << bits) - 1) << operand.shift, kept = operand.preserve ? ~field : 0;
    const u32 above = operand.sign_extend ? ~u64{0} << (operand.shift + bits) : 0;
    for (int lane = 0, shift = operand.shift, count = size(); lane < count; ++lane) {
      const u32 extension = (values[lane] >> (bits - 1) & 1) * above;
      values[lane] = (values[lane] << shift & field) | extension | (destination[lane] & kept);
    }
  }
  blend(*this, written_lanes(instruction), values, destination);
}

void Wave::write(const Instruction& instruction, int, bool is_float, Lanes<u64>& values) {
  if (is_float) scale_and_clamp<f64>(*this, instruction, values);
  const u64 lanes = written_lanes(instruction);
  for (const int word : {0, 1}) {
    Lanes<u32> words;
    for (int lane = 0, count = size(); lane < count; ++lane) words[lane] = values[lane] >> 32 * word;
    blend(*this, lanes, words, v[instruction.operands[0].index + word]);
  }
}

}  // namespace emulator
