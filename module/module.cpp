#include "reprise/module.hpp"

#include "core/error.hpp"
#include "core/file.hpp"
#include "device/allocation.hpp"
#include "module/code_object.hpp"
#include "module/compile.hpp"
#include "module/module_state.hpp"

namespace reprise {

using detail::DeviceState;
using detail::Internal;
using detail::ModuleState;

namespace {

void check_lookup(const DeviceState& device, driver::hipError_t status, const char* call, std::string_view missing) {
  if (status == driver::hipErrorNotFound) throw Error{ErrorCode::invalid_argument, std::string{missing}, call};
  device.check(status, call);
}

/// A symbol as the driver takes it.
std::string symbol_of(std::string_view name) {
  if (name.empty() || name.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "a symbol's name cannot be empty or hold a zero byte");
  }
  return std::string{name};
}

}  // namespace

ModuleState::ModuleState(const Device& owner, std::vector<std::byte> code)
    : device{owner}, image{std::move(code)}, has_mutable_globals{reprise::has_mutable_globals(image)} {
  if (image.empty()) fail(ErrorCode::invalid_argument, "the code object is empty");
  // The loader is given no length: zeros end a text image, and cover the header of any that is too short.
  image.resize(image.size() + 64);
  const DeviceState& state = state_of(device);
  state.activate();
  driver::hipModule_t module = nullptr;
  const driver::hipError_t status = state.hip.hipModuleLoadData(&module, image.data());
  // HIP and CUDA both number their complaints about an image in one run.
  if (status == driver::hipErrorInvalidValue ||
      (status >= driver::hipErrorInvalidImage && status <= driver::hipErrorSharedObjectInitFailed)) {
    throw Error{ErrorCode::invalid_argument,
                fmt::format("this is not a code object for {}, which is {} ({})", state.info.spec,
                            state.info.architecture, state.hip.hipGetErrorName(status)),
                "hipModuleLoadData"};
  }
  state.check(status, "hipModuleLoadData");
  handle = own(device, module, state.hip.hipModuleUnload);
}

// Unloading does not wait, and an upload to one of the variables may be in flight.
ModuleState::~ModuleState() {
  const DeviceState& state = state_of(device);
  if (has_mutable_globals && state.hip.hipSetDevice(state.ordinal) == driver::hipSuccess)
    state.hip.hipDeviceSynchronize();
}

void detail::FunctionState::expect_arguments(std::span<const std::size_t> sizes) const {
  if (!parameter_sizes) return;
  if (sizes.size() != parameter_sizes->size()) {
    fail(ErrorCode::invalid_argument, "kernel '{}' takes {} arguments, not {}", name, parameter_sizes->size(),
         sizes.size());
  }
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    if (sizes[index] == (*parameter_sizes)[index]) continue;
    fail(ErrorCode::invalid_argument, "argument {} of kernel '{}' takes {} bytes, not {}", index + 1, name,
         (*parameter_sizes)[index], sizes[index]);
  }
}

const std::string& Function::name() const noexcept { return state_->name; }

int Function::max_threads_per_block() const noexcept { return state_->max_threads; }

void Function::expect_parameters(std::span<const std::size_t> sizes) const { state_->expect_arguments(sizes); }

Module Module::compile(const Device& device, std::string_view source, const CompileOptions& options) {
  const DeviceInfo& info = device.info();
  const std::string& target = info.provider == Provider::cpu ? info.spec : info.architecture;
  return Module{std::make_shared<ModuleState>(device, compile_code_object(target, source, options))};
}

// Not hipModuleLoad: that holds a descriptor for each module, and the checks need the bytes anyway.
Module Module::load(const Device& device, const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  try {
    return load(device, file.bytes);
  } catch (const Error& error) {
    throw Error{error.code(), fmt::format("cannot load '{}': {}", path.string(), error.what()), error.call()};
  }
}

Module Module::load(const Device& device, std::span<const std::byte> image) {
  return Module{std::make_shared<ModuleState>(device, std::vector<std::byte>{image.begin(), image.end()})};
}

Function Module::function(std::string_view name) const {
  const DeviceState& device = detail::state_of(state_->device);
  device.activate();
  detail::FunctionState function{.module = state_, .name = symbol_of(name)};
  check_lookup(device, device.hip.hipModuleGetFunction(&function.handle, state_->handle.get(), function.name.c_str()),
               "hipModuleGetFunction", fmt::format("the module has no kernel '{}'; is it extern \"C\"?", name));
  function.parameter_sizes = device.extensions.parameter_sizes(function.handle, function.name, state_->image);
  REPRISE_HIP(device, hipFuncGetAttribute, &function.max_threads, driver::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
              function.handle);
  REPRISE_HIP(device, hipFuncGetAttribute, &function.static_shared_bytes, driver::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
              function.handle);
  return Internal::make<Function>(std::make_shared<const detail::FunctionState>(std::move(function)));
}

Memory Module::global(std::string_view name) const {
  const DeviceState& device = detail::state_of(state_->device);
  device.activate();
  void* address = nullptr;
  std::size_t bytes = 0;
  check_lookup(device, device.hip.hipModuleGetGlobal(&address, &bytes, state_->handle.get(), symbol_of(name).c_str()),
               "hipModuleGetGlobal", fmt::format("the module has no variable '{}'", name));
  auto allocation =
      std::make_shared<detail::Allocation>(detail::Allocation{.device = state_->device, .module = state_});
  return Internal::make<Memory>(std::move(allocation), address, nullptr, bytes);
}

}  // namespace reprise
