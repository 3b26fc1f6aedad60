#include "driver/driver.hpp"

#include <array>
#include <memory>
#include <mutex>
#include <type_traits>

#include "core/error.hpp"
#include "driver/hip/libraries.hpp"
#include "driver/hip/metadata.hpp"

namespace reprise::driver::hip {
namespace {

constexpr int kVersion5_3 = 50'300'000;
constexpr int kVersion6_0 = 60'000'000;
constexpr int kVersion8_0 = 80'000'000;

const Library& runtime() {
  static const Library& library = *new Library{runtime_library()};
  return library;
}

hipError_t (*get_last_error)() = nullptr;

/// From ROCm 7, a failure stays in the thread's last error until that is read, and the host program would mistake ours
/// for its own. So read it. HIP does not store "not ready", and reading then would only discard the program's error.
hipError_t cleared(hipError_t status) {
  if (status != hipSuccess && status != hipErrorNotReady && get_last_error != nullptr) [[unlikely]]
    get_last_error();
  return status;
}

std::string architecture(int ordinal) {
  hipError_t (*get_properties)(void*, int) = nullptr;
  runtime().resolve(get_properties, kProperties6.symbol, Need::optional);
  const PropertiesLayout& layout = get_properties != nullptr ? kProperties6 : kProperties5;
  runtime().resolve(get_properties, layout.symbol, Need::required);

  alignas(16) std::array<char, 2 * kProperties6.size> properties{};
  const hipError_t status = cleared(get_properties(properties.data(), ordinal));
  const std::string target = &properties[layout.architecture_offset];
  if (status != hipSuccess || !target.starts_with("gfx")) {
    fail(ErrorCode::no_device, "{} gives no architecture for device {}", layout.symbol, ordinal);
  }
  // Code built without the features (":xnack-") runs under either setting of them.
  return target.substr(0, target.find(':'));
}

// The runtime's own entries and version. Written once, by load_driver(), before any entry can be called.
Table raw;
int version = 0;
AddCallback add_callback = nullptr;
hipError_t (*function_of_symbol)(hipFunction_t*, const void*) = nullptr;

template <auto kEntry, class Result, class... Parameters>
void clear_failures_of(Result (*&entry)(Parameters...)) {
  if constexpr (std::is_same_v<Result, hipError_t>) {
    if (entry != nullptr) entry = [](Parameters... parameters) { return cleared((raw.*kEntry)(parameters...)); };
  }
}

std::mutex arguments_mutex;

/// On HIP 5.2.3, threads that build, update and launch graphs of one kernel at once get wrong results.
template <auto kEntry, class... Parameters>
void take_turns_at(hipError_t (*&entry)(Parameters...)) {
  entry = [](Parameters... parameters) {
    const std::scoped_lock lock{arguments_mutex};
    return cleared((raw.*kEntry)(parameters...));
  };
}

/// A node's kernel is either a hipFunction_t or the host address of a <<<...>>> kernel. The runtime distinguishes them
/// in this way too.
void* module_function(void* kernel) {
  hipFunction_t function = nullptr;
  const bool is_symbol = function_of_symbol != nullptr && cleared(function_of_symbol(&function, kernel)) == hipSuccess;
  return is_symbol ? function : kernel;
}

/// Before ROCm 6 the types began at Host 0, and a pointer that the runtime does not know was an error.
hipError_t get_pointer_attributes(hipPointerAttribute_t* attributes, const void* pointer) {
  const hipError_t status = cleared(raw.hipPointerGetAttributes(attributes, pointer));
  if (status == hipErrorInvalidValue) {
    *attributes = {};
    return hipSuccess;
  }
  if (status != hipSuccess) return status;
  if (version < kVersion6_0) attributes->type = attributes->type == 0 ? hipMemoryTypeHost : hipMemoryTypeDevice;
  if (attributes->isManaged != 0) attributes->type = hipMemoryTypeManaged;
  return hipSuccess;
}

/// Before 5.3 the types began at 1, and three more kinds of copy followed the last.
hipError_t get_old_node_type(hipGraphNode_t node, hipGraphNodeType* type) {
  const hipError_t status = cleared(raw.hipGraphNodeGetType(node, type));
  if (status != hipSuccess) return status;
  const int shifted = *type - 1;
  *type = shifted > hipGraphNodeTypeEventRecord ? hipGraphNodeTypeMemcpy : static_cast<hipGraphNodeType>(shifted);
  return hipSuccess;
}

hipError_t launch_as_callback(hipStream_t stream, hipHostFn_t function, void* data) {
  const auto call_once = [](hipStream_t, hipError_t, void* queued) {
    const std::unique_ptr<hipHostNodeParams> call{static_cast<hipHostNodeParams*>(queued)};
    call->fn(call->userData);
  };
  auto* call = new hipHostNodeParams{function, data};
  const hipError_t status = cleared(add_callback(stream, call_once, call, 0));
  if (status != hipSuccess) delete call;
  return status;
}

Driver load_driver() {
  Table table = raw = resolve_table(runtime());
  runtime().resolve(get_last_error, "hipGetLastError", Need::optional);
#define REPRISE_CLEAR_FAILURES(need, result, name, ...) clear_failures_of<&Table::name>(table.name);
  REPRISE_HIP_ENTRIES(REPRISE_CLEAR_FAILURES)
  int count = 0;
  hipError_t status = table.hipInit(0);
  if (status == hipSuccess) status = table.hipGetDeviceCount(&count);
  if (status != hipSuccess || count == 0) {
    fail(ErrorCode::no_device, "{} finds no AMD GPU ({})", runtime().path(), table.hipGetErrorName(status));
  }
  try {
    compiler();  // load it now: even copy nodes are compiled kernels
  } catch (const Error& error) {
    std::array<char, 256> name{};
    table.hipDeviceGetName(name.data(), name.size() - 1, 0);
    fail(error.code(), "the GPU {} needs hipRTC: {}", name.data(), error.what());
  }

  table.hipRuntimeGetVersion(&version);
  // A file name without a version may belong to any release, and each major one changes some types.
  if (version >= kVersion8_0)
    fail(ErrorCode::no_device, "{} is HIP {}; Reprise knows 5, 6 and 7", runtime().path(), version / 10'000'000);
  table.hipPointerGetAttributes = get_pointer_attributes;
  if (version < kVersion5_3) table.hipGraphNodeGetType = get_old_node_type;
  if (version < kVersion6_0) {
    take_turns_at<&Table::hipGraphAddKernelNode>(table.hipGraphAddKernelNode);
    take_turns_at<&Table::hipGraphInstantiate>(table.hipGraphInstantiate);
    take_turns_at<&Table::hipGraphExecKernelNodeSetParams>(table.hipGraphExecKernelNodeSetParams);
    take_turns_at<&Table::hipGraphLaunch>(table.hipGraphLaunch);
    take_turns_at<&Table::hipModuleLaunchKernel>(table.hipModuleLaunchKernel);
  }
  if (table.hipLaunchHostFunc == nullptr) {
    runtime().resolve(add_callback, "hipStreamAddCallback", Need::required);
    table.hipLaunchHostFunc = launch_as_callback;
  }
  runtime().resolve(function_of_symbol, "hipGetFuncBySymbol", Need::optional);
  return {table,
          {.architecture = architecture,
           .parameter_sizes = [](hipFunction_t, const std::string& name,
                                 std::span<const std::byte> image) { return parameter_sizes(image, name); },
           .module_function = module_function},
          fmt::format("HIP {}.{}.{}", version / 10'000'000, version / 100'000 % 100, version % 100'000)};
}

}  // namespace

const Driver& driver() {
  static const Driver& loaded = *new Driver{load_driver()};
  return loaded;
}

}  // namespace reprise::driver::hip
