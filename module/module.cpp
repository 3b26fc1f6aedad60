#include "reprise/module.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/file.hpp"
#include "device/allocation.hpp"
#include "device/reclaim.hpp"
#include "module/code_object.hpp"
#include "module/compile.hpp"
#include "module/containers.hpp"
#include "module/module_state.hpp"
#include "module/names.hpp"
#include "module/type_check.hpp"
#include "reprise/native.hpp"

namespace reprise {

using detail::DeviceState;
using detail::Internal;
using detail::ModuleState;

namespace {

/// A symbol as the driver takes it.
std::string symbol_of(std::string_view name) {
  if (name.empty() || name.find('\0') != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "a symbol's name cannot be empty or hold a zero byte");
  }
  return std::string{name};
}

/// Whether the status means a bad code object. HIP and CUDA both give those errors consecutive numbers.
bool is_about_image(driver::hipError_t status) {
  return status == driver::hipErrorInvalidValue ||
         (status >= driver::hipErrorInvalidImage && status <= driver::hipErrorSharedObjectInitFailed);
}

/// `refusal` is what the driver said, if it was asked.
[[noreturn]] void fail_no_code(const DeviceState& device, const std::vector<Variant>& variants,
                               driver::hipError_t refusal) {
  std::string message =
      fmt::format("this is not a code object for {}, which is {}", device.info.spec, device.info.architecture);
  if (refusal != driver::hipSuccess) message += fmt::format(" ({})", device.hip.hipGetErrorName(refusal));
  std::vector<std::string_view> targets;
  for (const Variant& variant : variants) {
    if (!variant.target.empty()) targets.push_back(variant.target);
  }
  if (variants.empty()) message += "; it holds no device code";
  if (!targets.empty()) message += fmt::format("; it holds code for {}", fmt::join(targets, ", "));
  throw Error{ErrorCode::invalid_argument, message, refusal != driver::hipSuccess ? "hipModuleLoadData" : ""};
}

/// Null if the module has no kernel of this symbol.
driver::hipFunction_t find_handle(const ModuleState& module, const std::string& symbol) {
  const DeviceState& device = detail::state_of(module.device);
  driver::hipFunction_t handle = nullptr;
  const driver::hipError_t status = device.hip.hipModuleGetFunction(&handle, module.handle.get(), symbol.c_str());
  if (status == driver::hipErrorNotFound) return nullptr;
  device.check(status, "hipModuleGetFunction");
  return handle;
}

std::vector<std::string> kernel_symbols(const ModuleState& module) {
  std::vector<std::string> symbols;
  for (const auto& kernel : module.kernels) {
    if (find_handle(module, kernel.first) != nullptr) symbols.push_back(kernel.first);
  }
  return symbols;
}

std::string listed(std::vector<std::string> symbols) {
  constexpr std::size_t kMostListed = 20;
  if (symbols.size() > kMostListed) {
    symbols.resize(kMostListed + 1);
    symbols.back() = "and more";
  }
  std::ranges::transform(symbols, symbols.begin(), names::signature_of);
  return symbols.empty() ? "none" : fmt::format("{}", fmt::join(symbols, "; "));
}

/// Do not ask the driver for a C++ name: the failed look-up would show in the host program's hipGetLastError.
std::string resolve(const ModuleState& module, const std::string& name) {
  if (module.instance_symbols.contains(name)) return module.instance_symbols.at(name);
  if (module.kernels.contains(name)) return name;
  std::vector<std::string> matches;
  for (const auto& kernel : module.kernels) {
    if (names::is_name_of(name, kernel.first) && find_handle(module, kernel.first) != nullptr)
      matches.push_back(kernel.first);
  }
  if (matches.size() > 1)
    fail(ErrorCode::invalid_argument, "'{}' names several kernels; choose among {}", name, listed(matches));
  return matches.empty() ? name : matches.front();
}

/// The parameter types, from the most reliable source available. Empty if that disagrees with the code on the number or
/// sizes of the parameters.
ParameterTypes find_types(const detail::FunctionState& function) {
  const std::string& symbol = function.symbol;
  const ModuleState& module = *function.module;
  ParameterTypes types;
  if (const auto signature = detail::state_of(module.device).extensions.signature) {
    types = types_in_signature(signature(function.handle));
  } else if (function.name != symbol) {
    types = types_in_signature(function.name);
  } else if (module.types.contains(symbol)) {
    types = module.types.at(symbol);
  }
  const auto has_size = [](const detail::ParameterType& type, std::size_t size) {
    return type.value.size == 0 || type.value.size == size;
  };
  if (!function.parameter_sizes || !std::ranges::equal(types, *function.parameter_sizes, has_size)) types.clear();
  return types;
}

Function make_function(std::shared_ptr<const ModuleState> module, const std::string& symbol,
                       driver::hipFunction_t handle) {
  const DeviceState& device = detail::state_of(module->device);
  detail::FunctionState function{.symbol = symbol, .name = names::signature_of(symbol), .handle = handle};
  if (module->kernels.contains(symbol)) function.parameter_sizes = module->kernels.at(symbol);
  // Ask the driver only if our own reader of the code found nothing. HIP would just read the same ELF note again, and
  // CUDA ends its answer with an error that compute-sanitizer reports.
  if (device.info.provider != Provider::hip && (!function.parameter_sizes || function.parameter_sizes->empty())) {
    if (auto sizes = device.extensions.parameter_sizes(handle, symbol, module->image))
      function.parameter_sizes = std::move(sizes);
  }
  function.module = std::move(module);
  function.parameter_types = find_types(function);
  REPRISE_HIP(device, hipFuncGetAttribute, &function.max_threads, driver::HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
              handle);
  REPRISE_HIP(device, hipFuncGetAttribute, &function.static_shared_bytes, driver::HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
              handle);
  return Internal::make<Function>(std::make_shared<const detail::FunctionState>(std::move(function)));
}

}  // namespace

ModuleState::ModuleState(const Device& owner, std::span<const std::byte> file,
                         std::map<std::string, std::string> symbols)
    : device{owner}, instance_symbols{std::move(symbols)} {
  const DeviceState& state = state_of(device);
  const std::vector<Variant> variants = variants_of(file);
  state.activate();
  driver::hipError_t status = driver::hipSuccess;
  for (const Variant& variant : variants_for(state.info.architecture, variants)) {
    const std::span code = variant.code.bytes;
    // What came out of a container has not been checked yet.
    if (code.size() != file.size() || code.data() != file.data()) target_of(code);
    has_mutable_globals = reprise::has_mutable_globals(code);
    kernels = kernels_of(code);
    types = types_in_code(code);
    image.assign(code.begin(), code.end());
    image.push_back(std::byte{0});  // the loader is given no length, and PTX is text
    driver::hipModule_t module = nullptr;
    status = call_with_room(state, [&] { return state.hip.hipModuleLoadData(&module, image.data()); });
    if (is_about_image(status)) continue;
    state.check(status, "hipModuleLoadData");
    handle = own(device, module, state.hip.hipModuleUnload);
    return;
  }
  fail_no_code(state, variants, status);
}

ModuleState::ModuleState(const Device& owner, std::shared_ptr<const void> keeper)
    : device{owner}, foreign_owner{std::move(keeper)} {}

// Unloading does not wait, and a launch, or an upload to one of the variables, may be in flight.
ModuleState::~ModuleState() {
  if (!has_mutable_globals && !was_launched_alone) return;
  const DeviceState& state = state_of(device);
  if (state.activate_to_release()) state.hip.hipDeviceSynchronize();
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

const Device& Function::device() const noexcept { return state_->module->device; }

const std::string& Function::name() const noexcept { return state_->name; }

const driver::ParameterSizes& Function::parameter_sizes() const noexcept { return state_->parameter_sizes; }

int Function::max_threads_per_block() const noexcept { return state_->max_threads; }

std::uint32_t Function::max_cooperative_blocks(std::uint32_t threads, std::uint32_t shared_bytes) const {
  const DeviceState& owner = detail::state_of(device());
  if (threads == 0 || std::cmp_greater(threads, state_->max_threads))
    fail(ErrorCode::invalid_argument, "a block of '{}' has 1 to {} threads, not {}", name(), state_->max_threads,
         threads);
  owner.activate();
  int is_supported = 0;
  REPRISE_HIP(owner, hipDeviceGetAttribute, &is_supported, driver::hipDeviceAttributeCooperativeLaunch, owner.ordinal);
  const std::size_t all_shared = std::size_t{shared_bytes} + state_->static_shared_bytes;
  if (is_supported == 0 || owner.hip.hipModuleLaunchCooperativeKernel == nullptr ||
      all_shared > owner.info.max_shared_memory_per_block)
    return 0;
  int each = 0;
  REPRISE_HIP(owner, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, &each, state_->handle,
              static_cast<int>(threads), shared_bytes);
  return std::min(static_cast<std::size_t>(each) * owner.info.compute_units,
                  owner.extensions.most_cooperative_threads / threads);
}

void Function::declare_parameters(std::span<const std::size_t> sizes, std::span<const detail::ParameterType> types) {
  state_->expect_arguments(sizes);
  auto declared = std::make_shared<detail::FunctionState>(*state_);
  declared->parameter_types.assign(types.begin(), types.end());
  // Find the types afresh: `state_` may hold those that were declared for the Kernel that this was copied from.
  const ParameterTypes shown = find_types(*state_);
  for (std::size_t index = 0; index < shown.size(); ++index) {
    const auto refuse = [&](const std::string& reason) {
      fail(ErrorCode::invalid_argument, "argument {} of kernel '{}' {}", index + 1, name(), reason);
    };
    const detail::ParameterType& wanted = shown[index];
    detail::ParameterType& given = declared->parameter_types[index];
    if (const auto text = detail::mismatch(wanted.value, given.value)) refuse("is " + *text);
    if (const auto text = detail::mismatch(wanted.pointee, given.pointee)) refuse("points at " + *text);
    if (wanted.may_write && !given.may_write && given.value.kind == detail::ValueType::Kind::pointer) {
      refuse("does not point at const, so the kernel may write there; declare it without const");
    }
    // A `void*` accepts any element type, but the graph still needs to know whether the elements hold pointers.
    if (given.pointee.kind == detail::ValueType::Kind::unknown && detail::may_hold_pointer(wanted.pointee))
      given.pointee = {detail::ValueType::Kind::structure};
  }
  state_ = std::move(declared);
}

Module Module::compile(const Device& device, std::string_view source, const CompileOptions& options) {
  forking::require_parent();
  Compiled compiled = compile_source(target_of(device), source, options);
  auto state = std::make_shared<ModuleState>(device, compiled.code, std::move(compiled.symbols));
  if (detail::state_of(device).extensions.signature == nullptr) {
    for (auto& [name, types] : types_in_source(compiled.source)) {
      if (!types.empty()) state->types[name] = std::move(types);
    }
  }
  if (detail::state_of(device).extensions.add_conditional == nullptr && !state->has_mutable_globals) {
    state->origin = {std::move(compiled.source),
                     {.name = options.name, .cache_dir = options.cache_dir, .fp_contract = options.fp_contract}};
  }
  return Module{std::move(state)};
}

// Avoid hipModuleLoad: it keeps a file descriptor open for each module, and our checks need the bytes anyway.
Module Module::load(const Device& device, const std::filesystem::path& path) {
  const SharedBytes file = map_file(path);
  try {
    return load(device, file.bytes);
  } catch (const Error& error) {
    throw Error{error.code(), fmt::format("cannot load '{}': {}", path.string(), error.what()), error.call()};
  }
}

Module Module::load(const Device& device, std::span<const std::byte> image) {
  return Module{std::make_shared<ModuleState>(device, image)};
}

std::vector<Function> Module::functions() const {
  detail::state_of(state_->device).activate();
  std::vector<Function> all;
  for (const std::string& symbol : kernel_symbols(*state_))
    all.push_back(make_function(state_, symbol, find_handle(*state_, symbol)));
  return all;
}

Function Module::function(std::string_view name) const {
  detail::state_of(state_->device).activate();
  const std::string symbol = resolve(*state_, symbol_of(name));
  if (const driver::hipFunction_t handle = find_handle(*state_, symbol)) return make_function(state_, symbol, handle);
  fail(ErrorCode::invalid_argument, "the module has no kernel '{}'{} It has {}", name,
       name.ends_with('>') ? "; is it among CompileOptions::instances?" : ".", listed(kernel_symbols(*state_)));
}

Memory Module::global(std::string_view name) const {
  const DeviceState& device = detail::state_of(state_->device);
  device.activate();
  void* address = nullptr;
  std::size_t bytes = 0;
  const std::string symbol = names::variable_symbol(symbol_of(name));
  const driver::hipError_t status =
      device.hip.hipModuleGetGlobal(&address, &bytes, state_->handle.get(), symbol.c_str());
  if (status == driver::hipErrorNotFound) fail(ErrorCode::invalid_argument, "the module has no variable '{}'", name);
  device.check(status, "hipModuleGetGlobal");
  auto allocation =
      std::make_shared<detail::Allocation>(detail::Allocation{.device = state_->device, .module = state_});
  return Internal::make<Memory>(std::move(allocation), address, nullptr, bytes);
}

void* native::handle(const Function& function) noexcept { return detail::state_of(function).handle; }

Function native::adopt_function(const Device& device, void* function, std::shared_ptr<const void> owner) {
  if (function == nullptr) fail(ErrorCode::invalid_argument, "cannot adopt a null function");
  detail::state_of(device).activate();
  return make_function(std::make_shared<ModuleState>(device, std::move(owner)), "an adopted kernel",
                       static_cast<driver::hipFunction_t>(function));
}

}  // namespace reprise
