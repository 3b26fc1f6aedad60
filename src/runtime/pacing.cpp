#include "runtime/pacing.hpp"

#include "core/cancellation.hpp"

namespace reprise::runtime {

double rough_seconds(const ir::Program& program, const DeviceInfo& device) {
  double elements = 0;
  double products = 0;
  for (const ir::Node& node : program.nodes) {
    if (node.is_constant || node.operands.empty() || node.op == ir::Op::view || node.op == ir::Op::kept) continue;
    const ir::Node& first = program[node.operands[0]];
    const bool reads_all = node.op == ir::Op::reduce || node.op == ir::Op::library_op;
    elements += static_cast<double>(node.size + (reads_all ? first.size : 0));
    if (node.op == ir::Op::contract)
      products += static_cast<double>(node.size) * static_cast<double>(first.shape.back());
  }
  if (device.provider == Provider::cpu) return elements / 2e8 + products / 1e9;
  return (elements / 5e9 + products / 2e11) / device.compute_units;
}

double rough_launch_seconds(const DeviceInfo& device) { return device.provider == Provider::cpu ? 50e-6 : 2e-6; }

void Pacer::admit(const Stream& stream, const Piece& piece) {
  if (piece.seconds == 0) return;
  if (queued_seconds_ >= kPieceSeconds) {
    stream.wait();
    queued_seconds_ = 0;
  }
  throw_if_cancelled();
  queued_seconds_ += piece.seconds;
}

}  // namespace reprise::runtime
