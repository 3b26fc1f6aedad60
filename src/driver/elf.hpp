#pragma once

#include <elf.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

namespace reprise::driver {

/// A view of a 64-bit little-endian ELF file, which is what all three compilers emit. Whatever points outside the
/// bytes throws invalid_argument, and so do tables that point at the same bytes over and over.
class Elf {
 public:
  struct Symbol {
    std::string_view name;
    std::string_view section;
    std::uint64_t address = 0;
    std::uint64_t size = 0;
    bool is_function = false;
    bool is_variable = false;
    bool is_thread_local = false;
    bool is_local = false;
    bool is_writable = false;
    std::uint8_t other = 0;  ///< The visibility, and the machine's own flags.
  };

  /// A relocation.
  struct Reference {
    std::uint64_t address = 0;
    Symbol target;
    std::int64_t addend = 0;
  };

  static bool has_magic(std::span<const std::byte> bytes) noexcept;
  /// The bytes of an image that came without a length. Its header is trusted, as HIP's loader trusts it.
  static std::span<const std::byte> extent_of(const void* image);

  explicit Elf(std::span<const std::byte> bytes);

  const Elf64_Ehdr& header() const noexcept { return header_; }
  /// The content of each section whose name has this prefix, keyed by the rest of its name.
  std::map<std::string_view, std::span<const std::byte>> sections(std::string_view prefix) const;
  /// In memory; 0 if there is no such section.
  std::size_t size_of(std::string_view section) const;
  /// The symbols that the file defines.
  std::vector<Symbol> symbols() const;
  /// Every entry of the table. Those that are not defined have no section.
  std::vector<Symbol> symbol_table() const;
  /// The relocations in this section that name a symbol which the file defines.
  std::vector<Reference> references(std::string_view section) const;
  /// The content of each note of this owner and type.
  std::vector<std::span<const std::byte>> notes(std::string_view owner, std::uint32_t type) const;

 private:
  std::span<const std::byte> content(const Elf64_Shdr& section) const;
  std::string_view text(std::size_t section, std::size_t offset) const;
  std::vector<std::string_view> section_names() const;

  std::span<const std::byte> bytes_;
  Elf64_Ehdr header_{};
  std::vector<Elf64_Shdr> sections_;
};

}  // namespace reprise::driver
