#pragma once

#include <functional>

#include "chain.hpp"

namespace audio {

/// The benchmark's peer: a chain by the same methods on the calling thread, with FFTW.
class CpuChain {
 public:
  /// It runs no model.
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
