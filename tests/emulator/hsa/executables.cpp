// The loader of code objects. HIP has already parsed each one, and checked its target.

#include <elf.h>

#include <map>
#include <span>

#include "tests/emulator/address_space.hpp"
#include "tests/emulator/hsa/runtime.hpp"
#include "tests/emulator/isa/dispatch.hpp"

namespace emulator {
namespace {

constexpr u32 kAbsolute64 = 3, kRelative64 = 13;  // relocations

struct Symbol {
  u64 address;
  u32 size;
  bool is_kernel;
};

struct Executable {
  std::vector<void*> images;
  std::map<std::string, Symbol> symbols;
};

struct Kernels {
  std::mutex mutex;
  std::map<u64, Kernel> by_descriptor;
};

Kernels& kernels() {
  static auto& instance = *new Kernels;
  return instance;
}

Executable& executable_of(hsa_executable_t handle) { return *reinterpret_cast<Executable*>(handle.handle); }

class Elf {
 public:
  explicit Elf(std::string_view file) : file_{file} {}

  template <class T>
  std::span<const T> array(u64 offset, u64 count) const {
    if (offset > file_.size() || count > (file_.size() - offset) / sizeof(T)) throw Fault{"truncated"};
    return {reinterpret_cast<const T*>(file_.data() + offset), count};
  }

  template <class T>
  std::span<const T> entries(const Elf64_Shdr& section) const {
    return array<T>(section.sh_offset, section.sh_size / sizeof(T));
  }

  const Elf64_Ehdr& header() const { return array<Elf64_Ehdr>(0, 1)[0]; }
  auto segments() const { return array<Elf64_Phdr>(header().e_phoff, header().e_phnum); }
  auto sections() const { return array<Elf64_Shdr>(header().e_shoff, header().e_shnum); }

 private:
  std::string_view file_;
};

Region map_segments(Executable& executable, const Elf& elf) {
  u64 size = 0;
  for (const Elf64_Phdr& segment : elf.segments()) {
    if (segment.p_type == PT_LOAD) size = std::max(size, segment.p_vaddr + std::max(segment.p_memsz, segment.p_filesz));
  }
  auto* image = static_cast<char*>(allocate(size, Owner::device));
  if (image == nullptr) throw std::bad_alloc{};
  executable.images.push_back(image);
  for (const Elf64_Phdr& segment : elf.segments()) {
    if (segment.p_type != PT_LOAD) continue;
    std::memset(image + segment.p_vaddr, 0, segment.p_memsz);
    std::memcpy(image + segment.p_vaddr, elf.array<char>(segment.p_offset, segment.p_filesz).data(), segment.p_filesz);
  }
  return {reinterpret_cast<u64>(image), size};
}

void define_symbols(Executable& executable, const Elf& elf, const Elf64_Shdr& table, const Region& image) {
  const auto code = std::make_shared<Code>(image.begin, image.size);
  const auto names = elf.entries<char>(elf.sections()[table.sh_link]);
  const std::lock_guard guard{kernels().mutex};
  for (const Elf64_Sym& entry : elf.entries<Elf64_Sym>(table)) {
    if (ELF64_ST_TYPE(entry.st_info) != STT_OBJECT || entry.st_shndx == SHN_UNDEF) continue;
    const std::string name = &names[entry.st_name];
    const Symbol symbol{image.begin + entry.st_value, static_cast<u32>(entry.st_size), name.ends_with(".kd")};
    executable.symbols[name] = symbol;
    if (symbol.is_kernel) kernels().by_descriptor[symbol.address] = {name.substr(0, name.size() - 3), code};
  }
}

void relocate(const Elf& elf, const Elf64_Shdr& table, const Region& image) {
  const auto symbols = elf.entries<Elf64_Sym>(elf.sections()[table.sh_link]);
  for (const Elf64_Rela& entry : elf.entries<Elf64_Rela>(table)) {
    const u32 type = ELF64_R_TYPE(entry.r_info);
    const Elf64_Sym& symbol = symbols[ELF64_R_SYM(entry.r_info)];
    const bool is_known = type == kRelative64 || (type == kAbsolute64 && symbol.st_shndx != SHN_UNDEF);
    if (!is_known || !image.holds(image.begin + entry.r_offset, 8)) throw Fault{"unknown relocation"};
    const u64 target = image.begin + (type == kAbsolute64 ? symbol.st_value : 0) + entry.r_addend;
    answer(reinterpret_cast<void*>(image.begin + entry.r_offset), target);
  }
}

}  // namespace

Kernel kernel_at(u64 descriptor) {
  const std::lock_guard guard{kernels().mutex};
  const auto found = kernels().by_descriptor.find(descriptor);
  if (found == kernels().by_descriptor.end()) die("a kernel was launched whose module is not loaded");
  return found->second;
}

}  // namespace emulator

using namespace emulator;

hsa_status_t hsa_code_object_reader_create_from_memory(const void* bytes, size_t size,
                                                       hsa_code_object_reader_t* reader) {
  reader->handle = reinterpret_cast<u64>(new std::string{static_cast<const char*>(bytes), size});
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
  delete reinterpret_cast<std::string*>(reader.handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t, hsa_default_float_rounding_mode_t, const char*,
                                       hsa_executable_t* executable) {
  executable->handle = reinterpret_cast<u64>(new Executable);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable, hsa_agent_t,
                                                   hsa_code_object_reader_t reader, const char*,
                                                   hsa_loaded_code_object_t*) try {
  const Elf elf{*reinterpret_cast<const std::string*>(reader.handle)};
  const Region image = map_segments(executable_of(executable), elf);
  for (const Elf64_Shdr& section : elf.sections()) {
    if (section.sh_type == SHT_DYNSYM) define_symbols(executable_of(executable), elf, section, image);
    if (section.sh_type == SHT_RELA) relocate(elf, section, image);
  }
  return HSA_STATUS_SUCCESS;
} catch (const Fault&) {
  return HSA_STATUS_ERROR_INVALID_CODE_OBJECT;
} catch (const std::bad_alloc&) {
  return HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t, const char*) { return HSA_STATUS_SUCCESS; }

hsa_status_t hsa_executable_destroy(hsa_executable_t handle) {
  const std::unique_ptr<Executable> executable{&executable_of(handle)};
  const std::lock_guard guard{kernels().mutex};
  for (const auto& [name, symbol] : executable->symbols) kernels().by_descriptor.erase(symbol.address);
  for (void* image : executable->images) release(image);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char* name, const hsa_agent_t*,
                                               hsa_executable_symbol_t* symbol) {
  const auto found = executable_of(executable).symbols.find(name);
  if (found == executable_of(executable).symbols.end()) return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  symbol->handle = reinterpret_cast<u64>(&found->second);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_iterate_symbols(hsa_executable_t executable,
                                            hsa_status_t (*visit)(hsa_executable_t, hsa_executable_symbol_t, void*),
                                            void* data) {
  for (const auto& [name, symbol] : executable_of(executable).symbols) {
    const hsa_status_t status = visit(executable, {reinterpret_cast<u64>(&symbol)}, data);
    if (status != HSA_STATUS_SUCCESS) return status;
  }
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t handle, hsa_executable_symbol_info_t attribute,
                                            void* value) {
  const Symbol& symbol = *reinterpret_cast<const Symbol*>(handle.handle);
  switch (attribute) {
    case HSA_EXECUTABLE_SYMBOL_INFO_TYPE:
      return answer(value, symbol.is_kernel ? HSA_SYMBOL_KIND_KERNEL : HSA_SYMBOL_KIND_VARIABLE);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT:
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS: return answer(value, symbol.address);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE: return answer(value, symbol.size);
    case HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_IS_CONST: return answer(value, false);
    case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
      return answer(value, reinterpret_cast<const KernelDescriptor*>(symbol.address)->has_dynamic_stack());
    default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}
