#include "module/code_object.hpp"

#include <algorithm>

#include "driver/elf.hpp"
#include "driver/hip/metadata.hpp"
#include "module/bytes.hpp"
#include "module/cubin_attributes.hpp"
#include "module/ptx.hpp"

namespace reprise {
namespace {

using driver::Elf;

bool is_toolchains_own(std::string_view name) {
  return name.ends_with(".kd") || name.starts_with("__hip") || name.starts_with("__cudart") ||
         name.starts_with("__odr_asan") || name.starts_with("$str") || name.starts_with("__unnamed_") ||
         name.find("__nv_") != std::string_view::npos || name.find("__reprise") != std::string_view::npos ||
         name.find("__amdgcn_name_expr") != std::string_view::npos;
}

bool is_mutable_global(const Elf::Symbol& symbol) {
  if (!symbol.is_variable || is_toolchains_own(symbol.name) || symbol.section.starts_with(".nv.shared")) return false;
  // The host can write a __constant__ variable. AMD exports those; NVIDIA has a section for them.
  return symbol.is_writable || !symbol.is_local || symbol.section == ".nv.constant3";
}

/// From a kernel's .nv.info section.
driver::ParameterSizes cubin_parameters(std::span<const std::byte> section) {
  constexpr std::uint8_t kParameter = 0x17;
  constexpr std::uint8_t kParameterOfLargeList = 0x45;
  std::map<std::size_t, std::size_t> by_position;
  for (const auto& [kind, value] : cubin_attributes(section)) {
    if (kind != kParameter && kind != kParameterOfLargeList) continue;
    const auto word = value.at(8).take<std::uint32_t>();
    by_position[value.at(4).take<std::uint16_t>()] = kind == kParameter ? word >> 18 : word & 0xffff;
  }
  std::vector<std::size_t> sizes;
  sizes.reserve(by_position.size());
  for (const auto& parameter : by_position) sizes.push_back(parameter.second);
  return sizes;
}

}  // namespace

std::string target_of(std::span<const std::byte> image) {
  if (!Elf::has_magic(image)) {
    if (std::string target = ptx::target_of(text_of(image)); !target.empty()) return target;
    fail(ErrorCode::invalid_argument, "this is not a code object, an offload bundle, a cubin, a fatbin or PTX{}",
         text_of(image).starts_with("BC\xc0\xde") ? "; it is LLVM bitcode, so build it without -fgpu-rdc" : "");
  }
  const Elf64_Ehdr header = Elf{image}.header();
  if (header.e_type == ET_REL) {
    fail(ErrorCode::invalid_argument,
         "this is an object file that is not linked; build device code with hipcc --genco or nvcc --fatbin");
  }
  if (header.e_machine == EM_CUDA) {
    // From version 8 of the ABI, the architecture's number is one byte higher in the flags.
    return fmt::format("sm_{}", header.e_flags >> (header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0) & 0xff);
  }
  const auto metadata = driver::hip::read_metadata(image);
  return metadata ? metadata->target : "";
}

KernelTable kernels_of(std::span<const std::byte> image) {
  if (!Elf::has_magic(image)) return ptx::kernels_of(text_of(image));
  if (const auto metadata = driver::hip::read_metadata(image)) {
    return {metadata->kernels.begin(), metadata->kernels.end()};
  }
  constexpr std::uint8_t kCudaEntry = 0x10;
  const Elf elf{image};
  const bool is_cubin = elf.header().e_machine == EM_CUDA;
  KernelTable kernels;
  for (const Elf::Symbol& symbol : elf.symbols()) {
    if (symbol.is_function && (!is_cubin || (symbol.other & kCudaEntry) != 0))
      kernels.try_emplace(std::string{symbol.name});
  }
  if (!is_cubin) return kernels;
  const auto attributes = elf.sections(".nv.info.");
  for (auto& [name, parameters] : kernels) {
    if (attributes.contains(name)) parameters = cubin_parameters(attributes.at(name));
  }
  return kernels;
}

TypeTable types_in_code(std::span<const std::byte> image) {
  if (!Elf::has_magic(image)) return ptx::types_of(text_of(image));
  TypeTable table;
  const auto metadata = driver::hip::read_metadata(image);
  if (!metadata) return table;
  for (const auto& [name, pointers] : metadata->pointers) {
    ParameterTypes& types = table[name];
    for (const bool is_pointer : pointers)
      types.push_back(is_pointer ? detail::parameter_type<const void*>() : detail::ParameterType{});
  }
  return table;
}

bool has_mutable_globals(std::span<const std::byte> image) {
  if (!Elf::has_magic(image)) return !ptx::variables_of(text_of(image)).empty();
  const auto symbols = Elf{image}.symbols();
  return symbols.empty() || std::ranges::any_of(symbols, is_mutable_global);
}

std::vector<std::string> variables_of(std::span<const std::byte> image) {
  std::vector<std::string> names;
  if (!Elf::has_magic(image)) {
    names = ptx::variables_of(text_of(image));
    std::erase_if(names, is_toolchains_own);
    return names;
  }
  for (const Elf::Symbol& symbol : Elf{image}.symbols()) {
    if (is_mutable_global(symbol)) names.emplace_back(symbol.name);
  }
  return names;
}

}  // namespace reprise
