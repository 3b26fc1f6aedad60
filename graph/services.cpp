#include "graph/services.hpp"

#include <algorithm>
#include <functional>

#include "core/hash.hpp"
#include "graph/graph_state.hpp"
#include "module/compile.hpp"

namespace reprise::embedded {
extern const std::string_view service_kernels, array_kernels, test_kernel;
}

namespace reprise::detail {

namespace {

CompileOptions service_options(const std::filesystem::path& cache_dir) {
  return {.name = "service_kernels.hip", .cache_dir = cache_dir};
}

const Services& services_in(const Device& device, const std::function<Module()>& make_module) {
  return once_for(device, [&] {
    const Module module = make_module();
    return Services{module.function("reprise_copy"),         module.function("reprise_fill"),
                    module.function("reprise_refresh"),      module.function("reprise_copy_nonzero"),
                    module.function("reprise_copy_counted"), module.function("reprise_copy_rows"),
                    module.function("reprise_fail_if"),      module.function("reprise_break")};
  });
}

}  // namespace

const Services& services_of(const Device& device, const std::filesystem::path& cache_dir) {
  return services_in(device,
                     [&] { return Module::compile(device, embedded::service_kernels, service_options(cache_dir)); });
}

const Services& services_from(const Device& device, std::span<const std::byte> code) {
  return services_in(device, [&] { return Module::load(device, code); });
}

const ArrayServices& array_services_of(const Device& device) {
  return once_for(device, [&] {
    const Module module = Module::compile(device, embedded::array_kernels, {.name = "array_kernels.hip"});
    return ArrayServices{module.function("reprise_copy_pitched"), module.function("reprise_swap"),
                         module.function("reprise_fill_pattern")};
  });
}

const Function& test_service_of(const Device& device, bool sets_handle) {
  const auto compile = [&](std::vector<std::string> defines) {
    return Module::compile(device, embedded::test_kernel, {.name = "test_kernel.hip", .defines = std::move(defines)})
        .function("reprise_test");
  };
  return sets_handle ? once_for(device, [&] { return compile({"SETS_HANDLE"}); })
                     : once_for(device, [&] { return compile({}); });
}

std::vector<std::byte> compile_services(std::string_view target, const std::filesystem::path& cache_dir) {
  return compile_code_object(target, embedded::service_kernels, service_options(cache_dir));
}

std::string services_digest() { return Hasher{}.add(embedded::service_kernels).digest().hex(); }

const Stream& setup_stream_of(const Device& device) {
  return once_for(device, [&] { return Stream{device}; });
}

Node launch_service(Graph& graph, RecordedNode::Service service, const Function& function, const Geometry& geometry,
                    const std::vector<Argument>& arguments) {
  const Node node =
      graph.launch_untyped(function, geometry, arguments, {.early_start = true, .other_uses = std::vector<Use>{}});
  recording_of(graph).nodes.back().service = service;
  return node;
}

Geometry geometry_for_bytes(const Device& device, std::size_t bytes) {
  // One CPU thread nearly saturates memory bandwidth, and the threads of a block would only take turns.
  if (device.info().architecture == "cpu") return {};
  // A thread for each 16 bytes puts every read of host memory in flight at once.
  const std::size_t most_threads = std::size_t{2048} * device.info().compute_units;
  return cover(std::min(bytes / 16 + 1, most_threads), 128);
}

}  // namespace reprise::detail
