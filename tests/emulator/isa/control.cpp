// Branches, calls, barriers, the execution mask and the hardware's registers.

#include <chrono>

#include "tests/emulator/isa/meanings.hpp"

namespace emulator {
namespace {

using In = const Instruction&;

template <class Condition>
Handler branch_if(Condition /*condition*/) {
  return [](Wave& wave, In in) {
    if (Condition{}(wave)) wave.pc += 4 * i64{static_cast<i16>(in.immediate)};
  };
}

/// Saves the execution mask, and combines it with the source.
template <class Combine>
Handler save_exec(Combine /*combine*/) {
  return [](Wave& wave, In in) {
    const u64 before = wave.exec();
    wave.set_mask({.kind = Operand::scalar, .index = kExec}, Combine{}(wave.mask(in.operands[1]), before));
    wave.set_mask(in.operands[0], before);
    wave.scc = wave.exec() != 0;
  };
}

/// The host's clock, at the 100 MHz of a GPU's real-time counter.
u64 ticks() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds{10}; }

void get_register(Wave& wave, In in) {
  constexpr int kMemoryBases = 15, kCycles = 29, kCyclesHigh = 30;
  const int id = in.immediate & 63;
  if (id != kMemoryBases && id != kCycles && id != kCyclesHigh) throw Fault{"unknown hardware register"};
  const u32 value = id == kMemoryBases ? kSharedBase >> 32 | kPrivateBase >> 48 : ticks() >> (id == kCycles ? 0 : 32);
  wave.set_scalar(in.operands[0], bit_field(value, in.immediate >> 6 & 31, (in.immediate >> 11) + 1), 32);
}

void send_message(Wave& wave, In in) {
  if (in.text.find("MSG_RTN_GET_REALTIME") != std::string::npos) {
    wave.set_scalar(in.operands[0], ticks(), 32 * in.operands[0].count);
  } else if (in.text.find("MSG_DEALLOC_VGPRS") == std::string::npos) {
    throw Fault{"unknown message"};
  }
}

void call(Wave& wave, In in) {
  wave.set_scalar(in.operands[0], std::exchange(wave.pc, wave.scalar<u64>(in.operands[1])), 64);
}

void index_registers(Wave& wave, In in) {
  wave.s[kM0] = wave.scalar<u32>(in.operands[0]) & 0xff;
  wave.index_mode = in.immediate >> 8;
}

}  // namespace

void add_control(Table& table) {
  add(table, {
                 {"s_nop", [](Wave&, In) {}},
                 {"s_endpgm", [](Wave& wave, In) { wave.state = Wave::State::ended; }},
                 {"s_barrier, s_barrier_wait", [](Wave& wave, In) { wave.state = Wave::State::at_barrier; }},
                 {"s_sleep", [](Wave& wave, In) { wave.state = Wave::State::asleep; }},
                 {"s_trap", [](Wave&, In) { throw Fault{"the kernel trapped"}; }},
                 {"s_branch", branch_if([](Wave&) { return true; })},
                 {"s_cbranch_scc0", branch_if([](Wave& wave) { return !wave.scc; })},
                 {"s_cbranch_scc1", branch_if([](Wave& wave) { return wave.scc; })},
                 {"s_cbranch_execz", branch_if([](Wave& wave) { return wave.exec() == 0; })},
                 {"s_cbranch_execnz", branch_if([](Wave& wave) { return wave.exec() != 0; })},
                 {"s_cbranch_vccz", branch_if([](Wave& wave) { return (wave.pair(kVcc) & wave.all_lanes()) == 0; })},
                 {"s_cbranch_vccnz", branch_if([](Wave& wave) { return (wave.pair(kVcc) & wave.all_lanes()) != 0; })},
                 {"s_getpc_b64", [](Wave& wave, In in) { wave.set_scalar(in.operands[0], wave.pc, 64); }},
                 {"s_setpc_b64", [](Wave& wave, In in) { wave.pc = wave.scalar<u64>(in.operands[0]); }},
                 {"s_swappc_b64", call},
                 {"s_memtime, s_memrealtime", [](Wave& wave, In in) { wave.set_scalar(in.operands[0], ticks(), 64); }},
                 {"s_getreg_b32", get_register},
                 {"s_sendmsg, s_sendmsg_rtn_b32, s_sendmsg_rtn_b64", send_message},
                 {"s_set_gpr_idx_on", index_registers},
                 {"s_set_gpr_idx_off", [](Wave& wave, In) { wave.index_mode = 0; }},
             });
  add(table,
      {
          {"s_and_saveexec_*", save_exec([](u64 a, u64 exec) { return a & exec; })},
          {"s_or_saveexec_*", save_exec([](u64 a, u64 exec) { return a | exec; })},
          {"s_xor_saveexec_*", save_exec([](u64 a, u64 exec) { return a ^ exec; })},
          {"s_andn1_saveexec_*", save_exec([](u64 a, u64 exec) { return ~a & exec; })},
          {"s_andn2_saveexec_*", save_exec([](u64 a, u64 exec) { return a & ~exec; })},
          {"s_orn1_saveexec_*", save_exec([](u64 a, u64 exec) { return ~a | exec; })},
          {"s_orn2_saveexec_*", save_exec([](u64 a, u64 exec) { return a | ~exec; })},
      },
      chip().wave_size() == 64 ? "b64" : "b32");
}

}  // namespace emulator
