#include "runtime/pacing.hpp"

#include "core/cancellation.hpp"

namespace reprise::runtime {

double rough_seconds_per_launch(const plan::Program& program, const DeviceInfo& device) {
  const auto [elements, multiply_adds] = program.work;
  const auto launches = static_cast<double>(program.calls.size());
  if (device.provider == Provider::cpu) return (elements / 2e8 + multiply_adds / 1e9) / launches + 50e-6;
  return (elements / 5e9 + multiply_adds / 2e11) / device.compute_units / launches + 2e-6;
}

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
