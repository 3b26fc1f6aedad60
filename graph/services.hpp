#pragma once

#include <cstddef>

#include "device/once_for.hpp"
#include "graph/recording.hpp"
#include "reprise/graph.hpp"
#include "reprise/launch.hpp"
#include "reprise/module.hpp"
#include "reprise/stream.hpp"

namespace reprise::detail {

/// The kernels of service_kernels.hip.
struct Services {
  Function copy;
  Function fill;
  Function refresh;
  Function copy_nonzero;
  Function copy_counted;
  Function copy_rows;
  Function fail_if;
  Function break_loop;
};

/// Those of array_kernels.hip.
struct ArrayServices {
  Function copy_pitched;
  Function swap;
  Function fill_pattern;
};

// These are made for each device on first use, and never destroyed.
const Services& services_of(const Device& device, const std::filesystem::path& cache_dir = {});
/// The same from the result of compile_services(), if the device has none yet.
const Services& services_from(const Device& device, std::span<const std::byte> code);
const ArrayServices& array_services_of(const Device& device);
/// That of test_kernel.hip. Only a driver with conditional nodes can load the one that sets their handles.
const Function& test_service_of(const Device& device, bool sets_handle);
/// An internal stream for instantiation, which must not wait behind the user's work.
const Stream& setup_stream_of(const Device& device);

std::vector<std::byte> compile_services(std::string_view target, const std::filesystem::path& cache_dir);
/// Code that another build has compiled is good only if this is the same there.
std::string services_digest();

/// Adds one of these kernels, which touch nothing but their arguments and may start early.
Node launch_service(Graph& graph, RecordedNode::Service service, const Function& function, const Geometry& geometry,
                    const std::vector<Argument>& arguments);

/// The launch geometry for a copy or fill of `bytes`.
Geometry geometry_for_bytes(const Device& device, std::size_t bytes);

}  // namespace reprise::detail
