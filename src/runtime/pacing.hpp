#pragma once

#include "ir/program.hpp"
#include "reprise/executable.hpp"
#include "reprise/stream.hpp"

// Work that is queued cannot be taken back. So a run that can be cancelled is recorded in pieces, and the host queues
// only a short time's worth before it waits and asks. Most runs are one piece, and never wait.
namespace reprise::runtime {

/// Long enough that the wait after it costs next to nothing.
inline constexpr double kPieceSeconds = 0.05;

/// Right only to an order of magnitude, and without the launches.
double rough_seconds(const ir::Program& program, const DeviceInfo& device);
double rough_launch_seconds(const DeviceInfo& device);

struct Piece {
  Executable graph;
  double seconds = 0;  ///< Zero if its runs cannot be cancelled.
};

/// Paces one run.
class Pacer {
 public:
  /// Comes before a piece is queued. Throws Cancelled.
  void admit(const Stream& stream, const Piece& piece);

 private:
  double queued_seconds_ = 0;
};

}  // namespace reprise::runtime
