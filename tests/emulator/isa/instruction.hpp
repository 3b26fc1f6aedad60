#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tests/emulator/chip.hpp"

namespace emulator {

// Scalar registers with names.
constexpr int kFlatScratch = 102, kVcc = 106, kTtmp = 108, kM0 = 124, kExec = 126, kScalarRegisters = 128;
// The accumulation registers follow the vector registers. The spare one is the emulator's own.
constexpr int kAccumulators = 256, kSpare = 512, kVectorRegisters = 513;
// Where flat addresses reach LDS and scratch memory. No address of the host's is this high.
constexpr u64 kSharedBase = u64{1} << 48, kPrivateBase = u64{2} << 48;

struct Operand {
  /// `null` and `off` are the constant 0, and writing to a constant does nothing.
  enum Kind : u8 { constant, scalar, vector, scc } kind = constant;
  int index = 0;  ///< The first register
  int count = 1;

  /// A constant's bits depend on the type that reads it.
  u32 as_16 = 0, as_32 = 0;
  u64 as_64 = 0, as_f64 = 0;

  /// The part of a register that is read or written.
  int shift = 0, bits = 32;
  bool sign_extend = false;
  bool preserve = false;   ///< Writing a part keeps the rest, instead of clearing it
  bool from_half = false;  ///< A float16 that is read as a float32
  bool absolute = false, negate = false;
  bool permuted = false;  ///< Read through the instruction's DPP
};

/// Data-parallel primitives: each lane reads the first source from another lane.
struct Dpp {
  std::array<i8, 64> source{};  ///< -1 where there is no such lane
  u64 enabled = 0;              ///< From the row and bank masks
  bool zero_if_missing = false;
  bool fetch_inactive = false;
};

struct Wave;
struct Instruction;
using Meaning = std::function<void(Wave&, const Instruction&)>;

struct Instruction {
  const Meaning* meaning = nullptr;
  std::vector<Operand> operands;  ///< In the assembler's order, destinations first
  u32 size = 0;
  u16 immediate = 0;  ///< The encoding's low 16 bits, for the fields that the disassembler prints as names

  i64 offset = 0, offset0 = 0, offset1 = 0;
  u32 op_sel = 0, neg_lo = 0;  ///< Only for the instructions that give these a meaning of their own
  bool clamp = false;
  f32 scale = 1;
  std::optional<Dpp> dpp;

  std::vector<Instruction> parts;  ///< What a dual or packed instruction does, in order
  std::string text;
};

/// Parses a line of LLVM's disassembler. Throws a Fault for an instruction, operand or modifier that it does not know.
Instruction parse(std::string_view text);

}  // namespace emulator
