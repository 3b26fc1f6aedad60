#pragma once

#include "plan/program.hpp"
#include "reprise/executable.hpp"
#include "reprise/stream.hpp"

// Work that is queued cannot be taken back. So a run that can be cancelled is recorded in pieces, and the host queues
// about 50 ms of work before it waits and checks for cancellation. Most runs are one piece, and never wait.
namespace reprise::runtime {

/// Long enough that the wait after it costs next to nothing.
inline constexpr double kPieceSeconds = 0.05;

/// Right only to an order of magnitude.
double rough_seconds_per_launch(const plan::Program& program, const DeviceInfo& device);

/// A part of a segment's launches.
struct Piece {
  Executable graph;
  double seconds = 0;  ///< Zero if its runs cannot be cancelled.
};

/// Paces one run.
class Pacer {
 public:
  /// Call this before a piece is queued. Throws Cancelled.
  void admit(const Stream& stream, const Piece& piece);

 private:
  double queued_seconds_ = 0;
};

}  // namespace reprise::runtime
