#include "stages/rig.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reprise::embedded {
extern const std::string_view audio_kernels;
}

namespace audio {

Rig::Rig(const reprise::Device& device, int block)
    : block_{block},
      is_host_{device.info().architecture == "cpu"},
      setup_{device},
      module_{reprise::Module::compile(device, reprise::embedded::audio_kernels,
                                       {.name = "kernels.hip",
                                        .defines = {fmt::format("BLOCK={}", block), fmt::format("BINS={}", bins()),
                                                    fmt::format("GROUP={}", group())},
                                        .instances = {"filter<1>", "filter<2>", "filter<4>", "filter<8>"}})} {}

// A block of one thread is the fastest on the host, and small work is not worth a second core.
reprise::Geometry Rig::over(std::size_t items, std::uint32_t threads) const {
  return is_host_ ? reprise::Geometry{} : reprise::cover(items, threads);
}

reprise::Geometry Rig::blocks_of(std::size_t blocks, int items) const {
  return {static_cast<std::uint32_t>(blocks), is_host_ ? 1U : static_cast<std::uint32_t>(std::min(items, 256))};
}

Samples Rig::turns(int count, int steps) const {
  std::vector<float> points;
  for (int n = 0; n < count; ++n) {
    const double angle = 2 * std::numbers::pi * n / steps;
    points.insert(points.end(), {static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
  }
  return upload(points);
}

}  // namespace audio
