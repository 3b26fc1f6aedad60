#include "graph/services.hpp"

#include <algorithm>

namespace reprise::embedded {
extern const std::string_view service_kernels;
}

namespace reprise::detail {

const Services& services_of(const Device& device, const std::filesystem::path& cache_dir) {
  return once_for(device, [&] {
    const Module module =
        Module::compile(device, embedded::service_kernels, {.name = "service_kernels.hip", .cache_dir = cache_dir});
    return Services{module.function("reprise_copy"),         module.function("reprise_fill"),
                    module.function("reprise_refresh"),      module.function("reprise_copy_nonzero"),
                    module.function("reprise_copy_counted"), module.function("reprise_copy_rows")};
  });
}

const Stream& setup_stream_of(const Device& device) {
  return once_for(device, [&] { return Stream{device}; });
}

Geometry geometry_for_bytes(const Device& device, std::size_t bytes) {
  // One CPU thread nearly saturates memory bandwidth, and the threads of a block would only take turns.
  if (device.info().architecture == "cpu") return {};
  // A thread for each 16 bytes puts every read of host memory in flight at once.
  const std::size_t most_threads = std::size_t{2048} * device.info().compute_units;
  return cover(std::min(bytes / 16 + 1, most_threads), 128);
}

}  // namespace reprise::detail
