#pragma once

#include <functional>

#include "chain.hpp"

namespace audio {

/// The benchmark's baseline: runs a chain on the calling thread, with uniform partitions and no code of the engine's.
class CpuChain {
 public:
  /// It runs no model, and does not resample.
  static bool can_run(const Chain& chain);

  CpuChain(const Chain& chain, int block);
  const Signal& process(const Signal& block);

 private:
  struct Step {
    std::function<void(const Signal& in, Signal& out)> run;
    Signal out;
  };
  std::vector<Step> steps_;
};

}  // namespace audio
