#include "driver/elf.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"

namespace reprise::driver {
namespace {

using Bytes = std::span<const std::byte>;

[[noreturn]] void fail_damaged() { fail(ErrorCode::invalid_argument, "the code object is truncated or damaged"); }

Bytes part(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) fail_damaged();
  return bytes.subspan(offset, size);
}

template <class T>
std::vector<T> read(Bytes bytes, std::uint64_t offset, std::size_t count = 1) {
  const Bytes source = part(bytes, offset, count * sizeof(T));
  std::vector<T> values(count);
  std::ranges::copy(source, reinterpret_cast<std::byte*>(values.data()));
  return values;
}

std::string_view until_nul(Bytes bytes) {
  const std::string_view all{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  return all.substr(0, all.find('\0'));
}

constexpr std::uint64_t padded(std::uint64_t size) { return (size + 3) / 4 * 4; }

/// Bounds the total bytes read. Names and sections may overlap, so a small file could otherwise take quadratic time and
/// memory.
class Allowance {
 public:
  explicit Allowance(Bytes file) : left_{4 * file.size()} {}

  template <class View>
  View spend(View view) {
    if (view.size() > left_) fail_damaged();
    left_ -= view.size();
    return view;
  }

 private:
  std::size_t left_;
};

}  // namespace

bool Elf::has_magic(Bytes bytes) noexcept {
  return bytes.size() >= SELFMAG && std::memcmp(bytes.data(), ELFMAG, SELFMAG) == 0;
}

Bytes Elf::extent_of(const void* image) {
  const auto* first = static_cast<const std::byte*>(image);
  if (!has_magic({first, SELFMAG})) fail_damaged();
  // Linkers put the table of sections last.
  const auto header = read<Elf64_Ehdr>({first, sizeof(Elf64_Ehdr)}, 0).front();
  return {first, header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr)};
}

Elf::Elf(Bytes bytes) : bytes_{bytes}, header_{read<Elf64_Ehdr>(bytes, 0).front()} {
  if (!has_magic(bytes) || header_.e_ident[EI_CLASS] != ELFCLASS64 || header_.e_ident[EI_DATA] != ELFDATA2LSB) {
    fail_damaged();
  }
  sections_ = read<Elf64_Shdr>(bytes, header_.e_shoff, header_.e_shnum);
  for (const Elf64_Phdr& segment : read<Elf64_Phdr>(bytes, header_.e_phoff, header_.e_phnum)) {
    part(bytes, segment.p_offset, segment.p_filesz);
  }
  // Check the offsets here, because a driver follows them unchecked. For NVIDIA's own section types, the size may be a
  // size in memory and not in the file.
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_NOBITS && section.sh_type != SHT_NULL && section.sh_type < SHT_LOPROC) content(section);
  }
}

std::map<std::string_view, Bytes> Elf::sections(std::string_view prefix) const {
  const std::vector<std::string_view> names = section_names();
  Allowance allowance{bytes_};
  std::map<std::string_view, Bytes> found;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].starts_with(prefix)) continue;
    found.emplace(names[i].substr(prefix.size()), allowance.spend(content(sections_[i])));
  }
  return found;
}

std::size_t Elf::size_of(std::string_view section) const {
  const std::vector<std::string_view> names = section_names();
  const auto found = std::ranges::find(names, section);
  return found == names.end() ? 0 : sections_[found - names.begin()].sh_size;
}

Bytes Elf::content(const Elf64_Shdr& section) const { return part(bytes_, section.sh_offset, section.sh_size); }

std::string_view Elf::text(std::size_t section, std::size_t offset) const {
  if (section >= sections_.size()) fail_damaged();
  const Bytes strings = content(sections_[section]);
  return until_nul(part(strings, offset, strings.size() - offset));
}

std::vector<std::string_view> Elf::section_names() const {
  Allowance allowance{bytes_};
  std::vector<std::string_view> names;
  names.reserve(sections_.size());
  for (const Elf64_Shdr& section : sections_)
    names.push_back(allowance.spend(text(header_.e_shstrndx, section.sh_name)));
  return names;
}

std::vector<Elf::Symbol> Elf::symbols() const {
  std::vector<Symbol> symbols = symbol_table();
  std::erase_if(symbols, [](const Symbol& symbol) { return symbol.section.data() == nullptr; });
  return symbols;
}

std::vector<Elf::Reference> Elf::references(std::string_view section) const {
  const auto tables = sections(".rela");
  std::vector<Reference> found;
  if (!tables.contains(section)) return found;
  const std::vector<Symbol> symbols = symbol_table();
  for (const Elf64_Rela& entry :
       read<Elf64_Rela>(tables.at(section), 0, tables.at(section).size() / sizeof(Elf64_Rela))) {
    const std::size_t index = ELF64_R_SYM(entry.r_info);
    if (index >= symbols.size()) fail_damaged();
    if (symbols[index].section.data() != nullptr) found.push_back({entry.r_offset, symbols[index], entry.r_addend});
  }
  return found;
}

std::vector<Elf::Symbol> Elf::symbol_table() const {
  // The full table if there is one; a stripped file has only the dynamic one.
  auto table = std::ranges::find(sections_, Elf64_Word{SHT_SYMTAB}, &Elf64_Shdr::sh_type);
  if (table == sections_.end()) table = std::ranges::find(sections_, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  std::vector<Symbol> symbols;
  if (table == sections_.end()) return symbols;
  const std::vector<std::string_view> names = section_names();
  Allowance allowance{bytes_};
  for (const Elf64_Sym& entry : read<Elf64_Sym>(content(*table), 0, table->sh_size / sizeof(Elf64_Sym))) {
    if (entry.st_shndx == SHN_UNDEF || entry.st_shndx >= sections_.size()) {
      symbols.emplace_back();
      continue;
    }
    const Elf64_Shdr& section = sections_[entry.st_shndx];
    symbols.push_back({.name = allowance.spend(text(table->sh_link, entry.st_name)),
                       .section = names[entry.st_shndx],
                       .address = entry.st_value,
                       .size = entry.st_size,
                       .is_function = ELF64_ST_TYPE(entry.st_info) == STT_FUNC,
                       .is_variable = ELF64_ST_TYPE(entry.st_info) == STT_OBJECT && entry.st_size > 0,
                       .is_thread_local = ELF64_ST_TYPE(entry.st_info) == STT_TLS,
                       .is_local = ELF64_ST_BIND(entry.st_info) == STB_LOCAL,
                       .is_writable = (section.sh_flags & SHF_WRITE) != 0,
                       .other = entry.st_other});
  }
  return symbols;
}

std::vector<Bytes> Elf::notes(std::string_view owner, std::uint32_t type) const {
  Allowance allowance{bytes_};
  std::vector<Bytes> found;
  for (const Elf64_Shdr& section : sections_) {
    if (section.sh_type != SHT_NOTE) continue;
    const Bytes all = allowance.spend(content(section));
    for (std::uint64_t at = 0; at + sizeof(Elf64_Nhdr) <= all.size();) {
      const auto note = read<Elf64_Nhdr>(all, at).front();
      const std::uint64_t name_at = at + sizeof note;
      const std::uint64_t content_at = name_at + padded(note.n_namesz);
      if (note.n_type == type && until_nul(part(all, name_at, note.n_namesz)) == owner) {
        found.push_back(part(all, content_at, note.n_descsz));
      }
      at = content_at + padded(note.n_descsz);
    }
  }
  return found;
}

}  // namespace reprise::driver
