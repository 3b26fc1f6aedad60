#include "module/guarded.hpp"

#include <fmt/core.h>

#include "core/error.hpp"
#include "core/log.hpp"
#include "module/compile.hpp"
#include "module/names.hpp"

namespace reprise::detail {
namespace {

// The source's kernels become device functions, which the guarded kernels call.
constexpr std::string_view kBeforeSource = R"(#pragma push_macro("__global__")
#pragma push_macro("__launch_bounds__")
#undef __global__
#undef __launch_bounds__
#define __global__ __device__
#define __launch_bounds__(...)
)";

constexpr std::string_view kAfterSource = R"(
#undef __global__
#undef __launch_bounds__
#pragma pop_macro("__global__")
#pragma pop_macro("__launch_bounds__")
#line 1 "<guarded kernels>"
template <int __place, class __Function>
struct __reprise_parameter;
template <int __place, class __First, class... __Rest>
struct __reprise_parameter<__place, void (*)(__First, __Rest...)> : __reprise_parameter<__place - 1, void (*)(__Rest...)> {};
template <class __First, class... __Rest>
struct __reprise_parameter<0, void (*)(__First, __Rest...)> { using __Type = __First; };
)";

std::string guarded_name(std::size_t number) { return fmt::format("__reprise_guarded_{}", number); }

std::string guarded_kernel(const FunctionState& kernel, std::size_t number) {
  std::string parameters;
  std::string arguments;
  for (std::size_t place = 0; place < kernel.parameter_sizes.value().size(); ++place) {
    parameters += fmt::format("__reprise_parameter<{0}, __reprise_type_{1}>::__Type __argument_{0}, ", place, number);
    arguments += fmt::format("{}__argument_{}", place == 0 ? "" : ", ", place);
  }
  return fmt::format(R"(using __reprise_type_{0} = decltype({1});
extern "C" __global__ void __launch_bounds__({2}) {3}({4}const unsigned* __runs) {{
  if (*__runs != 0) ({1})({5});
}}
)",
                     number, names::address_of(kernel.symbol), kernel.max_threads, guarded_name(number), parameters,
                     arguments);
}

using Kernels = std::map<std::string, const FunctionState*>;

Module compile_guarded(const ModuleState& module, const Kernels& kernels) {
  SourceFiles files = module.origin->files;
  files.main = fmt::format("{}{}{}", kBeforeSource, files.main, kAfterSource);
  std::size_t number = 0;
  for (const auto& named : kernels) files.main += guarded_kernel(*named.second, number++);
  return Module::load(module.device, compile_files(target_of(module.device), files, module.origin->options));
}

}  // namespace

std::optional<GuardedFunctions> GuardedFunctions::of(std::span<const Function> kernels) try {
  std::map<const ModuleState*, Kernels> by_module;
  for (const Function& function : kernels) {
    const FunctionState& kernel = state_of(function);
    if (!kernel.module->origin || !kernel.parameter_sizes) return std::nullopt;
    by_module[kernel.module.get()][kernel.symbol] = &kernel;
  }
  GuardedFunctions all;
  for (const auto& [module, wanted] : by_module) {
    const Module compiled = compile_guarded(*module, wanted);
    std::size_t number = 0;
    for (const auto& named : wanted)
      all.by_symbol_.emplace(std::pair{module, named.first}, compiled.function(guarded_name(number++)));
  }
  return all;
} catch (const Error& error) {
  if (error.code() != ErrorCode::compilation) throw;
  log::debug("the host will test a conditional, since its kernels cannot be guarded: {}", error.what());
  return std::nullopt;
}

const Function& GuardedFunctions::guarded(const Function& kernel) const {
  return by_symbol_.at({state_of(kernel).module.get(), state_of(kernel).symbol});
}

}  // namespace reprise::detail
