#include "stages/rig.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace reprise::embedded {
extern const std::string_view audio_kernels;
}

namespace audio {

Rig::Rig(const reprise::Device& device, int rate, int block, bool is_resampled)
    : rate_{rate},
      block_{block},
      is_host_{device.info().architecture == "cpu"},
      setup_{device},
      module_{reprise::Module::compile(device, reprise::embedded::audio_kernels,
                                       kernel_options(block, is_host_, is_resampled))} {}

reprise::CompileOptions Rig::kernel_options(int block, bool is_host, bool is_resampled) {
  reprise::CompileOptions options{
      .name = "audio.hip",
      .defines = {fmt::format("BLOCK={}", block), fmt::format("BINS={}", bins_for(block)),
                  fmt::format("GROUP={}", group_for(is_host)), fmt::format("PERIOD={}", period_for(block)),
                  fmt::format("HOST={:d}", is_host), fmt::format("RESAMPLED={:d}", is_resampled)},
      .instances = {"filter<1>"}};
  if (is_host) options.instances.insert(options.instances.end(), {"filter<2>", "filter<4>", "filter<8>"});
  for (const int period : {1, period_for(block)}) {
    options.instances.push_back(fmt::format("transform_response<{}>", period));
    options.instances.push_back(fmt::format("sum_past<{}>", period));
  }
  return options;
}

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
