#include "module/code_object.hpp"

#include <algorithm>

#include "driver/elf.hpp"

namespace reprise {
namespace {

bool is_toolchains_own(std::string_view name) {
  return name.ends_with(".kd") || name.starts_with("__hip_") || name.starts_with("__cudart") ||
         name.find("__reprise") != std::string_view::npos;
}

bool is_mutable_global(const driver::Elf::Symbol& symbol) {
  if (!symbol.is_variable || is_toolchains_own(symbol.name) || symbol.section.starts_with(".nv.shared")) return false;
  // The host can write a __constant__ variable. AMD exports those; NVIDIA has a section for them.
  return symbol.is_writable || !symbol.is_local || symbol.section == ".nv.constant3";
}

}  // namespace

bool has_mutable_globals(std::span<const std::byte> image) {
  if (!driver::Elf::has_magic(image)) return true;
  const auto symbols = driver::Elf{image}.symbols();
  return symbols.empty() || std::ranges::any_of(symbols, is_mutable_global);
}

}  // namespace reprise
