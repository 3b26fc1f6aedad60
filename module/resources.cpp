#include "module/resources.hpp"

#include <algorithm>

#include "driver/cpu/module.hpp"
#include "driver/elf.hpp"
#include "driver/hip/metadata.hpp"
#include "module/code_object.hpp"
#include "module/cubin_attributes.hpp"

namespace reprise {
namespace {

using Table = std::map<std::string, KernelResources>;

Table of_cpu_code(std::string_view chip, std::span<const std::byte> code) {
  const driver::cpu::Module module{code, *driver::cpu::find_chip(chip)};
  Table table;
  for (const auto& [symbol, function] : module.functions()) table[symbol].shared_bytes = function.static_shared_bytes;
  return table;
}

Table of_amd_code(const driver::hip::Metadata& metadata) {
  Table table;
  for (const auto& [symbol, used] : metadata.usage)
    table[symbol] = {used.vector_registers, used.scalar_registers, used.shared_bytes, used.scratch_bytes};
  return table;
}

Table of_cubin(std::span<const std::byte> code) {
  constexpr std::uint8_t kFrameSize = 0x11;
  constexpr std::uint8_t kLeastStackSize = 0x12;
  constexpr std::uint8_t kRegisterCount = 0x2f;
  // From sm_90, a kernel's section of shared memory starts with the part that the driver keeps.
  const std::size_t reserved = std::stoi(target_of(code).substr(3)) >= 90 ? 1024 : 0;
  const driver::Elf elf{code};
  Table table;
  for (const auto& [symbol, parameters] : kernels_of(code))
    table[symbol].shared_bytes = std::max(elf.size_of(".nv.shared." + symbol), reserved) - reserved;
  const std::vector<driver::Elf::Symbol> symbols = elf.symbol_table();
  for (const auto& [kind, value] : cubin_attributes(elf.sections(".nv.info")[""])) {
    if (kind != kFrameSize && kind != kLeastStackSize && kind != kRegisterCount) continue;
    const auto kernel = table.find(std::string{symbols.at(value.at(0).take<std::uint32_t>()).name});
    const auto number = value.at(4).take<std::int32_t>();
    // A recursive kernel's stack has no known size.
    if (kernel == table.end() || number < 0) continue;
    auto& field = kind == kRegisterCount ? kernel->second.registers : kernel->second.scratch_bytes;
    field = std::max<std::size_t>(field.value_or(0), number);
  }
  return table;
}

}  // namespace

Table resources_of(std::string_view target, std::span<const std::byte> code) {
  if (target.starts_with("cpu")) return of_cpu_code(target.substr(target.find(':') + 1), code);
  const auto metadata = driver::hip::read_metadata(code);
  return metadata ? of_amd_code(*metadata) : of_cubin(code);
}

}  // namespace reprise
