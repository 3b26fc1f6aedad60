// Small files that would cost the readers far more time or memory than their size.

#include <elf.h>

#include "module/code_object.hpp"
#include "module/containers.hpp"
#include "tests/driver/harness.hpp"
#include "tests/module/packing.hpp"

namespace reprise {
namespace {

using test::fields;

std::span<const std::byte> bytes_of(std::string_view text) { return std::as_bytes(std::span{text}); }

std::string repeated(const std::string& text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

/// The sections' offsets count from the start of `body`. The first section holds all names.
std::string elf_of(std::vector<Elf64_Shdr> sections, const std::string& body) {
  std::string file = fields(Elf64_Ehdr{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB},
                                       .e_machine = EM_CUDA,
                                       .e_shoff = sizeof(Elf64_Ehdr) + body.size(),
                                       .e_shnum = static_cast<Elf64_Half>(sections.size())}) +
                     body;
  for (Elf64_Shdr& section : sections) {
    section.sh_offset += sizeof(Elf64_Ehdr);
    file += fields(section);
  }
  return file;
}

std::string with_metadata(const std::string& content, std::size_t copies = 1) {
  const std::string note = fields(7, static_cast<int>(content.size()), 32) + std::string{"AMDGPU\0\0", 8} + content;
  return elf_of(std::vector(copies, Elf64_Shdr{.sh_type = SHT_NOTE, .sh_size = note.size()}), note);
}

/// As MessagePack writes a short one.
std::string text(const std::string& letters) { return static_cast<char>(0xa0 + letters.size()) + letters; }

std::string metadata_with_size(const std::string& size) {
  return "\x81" + text("amdhsa.kernels") + "\x91\x82" + text(".name") + text("k") + text(".args") + "\x91\x82" +
         text(".value_kind") + text("by_value") + text(".size") + size;
}

TEST(HostileCode, TablesMayNotPointAtTheSameBytesOverAndOver) {
  const std::string name = ".nv.info." + std::string(10'000, 'k');
  const Elf64_Shdr names{.sh_type = SHT_STRTAB, .sh_size = name.size()};
  const auto with_symbols = [&](int count) {
    const std::string symbols =
        repeated(fields(Elf64_Sym{.st_info = STT_FUNC, .st_other = 0x10, .st_shndx = 1}), count);
    const Elf64_Shdr table{
        .sh_name = 10'000, .sh_type = SHT_SYMTAB, .sh_offset = name.size(), .sh_size = symbols.size()};
    return elf_of({names, table}, name + symbols);
  };
  EXPECT_EQ(kernels_of(bytes_of(with_symbols(2))).size(), 1);
  EXPECT_ERROR(invalid_argument, "damaged", kernels_of(bytes_of(with_symbols(1000))));
  EXPECT_ERROR(invalid_argument, "damaged", kernels_of(bytes_of(elf_of(std::vector(1000, names), name))));
  EXPECT_ERROR(invalid_argument, "damaged",
               kernels_of(bytes_of(with_metadata(metadata_with_size("\x04") + name, 1000))));
}

TEST(HostileCode, AParametersSizeIsAWholeNumber) {
  EXPECT_EQ(kernels_of(bytes_of(with_metadata(metadata_with_size("\x04")))).at("k"), std::vector<std::size_t>{4});
  for (const char* size : {"\xca\x7f\x7f\x7f\x7f", "\xff"}) {
    EXPECT_ERROR(invalid_argument, "metadata is damaged",
                 kernels_of(bytes_of(with_metadata(metadata_with_size(size)))));
  }
}

TEST(HostileCode, MetadataHasALimit) {
  const std::string nulls = "\xdd\x7f\xff\xff\xff" + std::string(9 << 20, '\xc0');
  EXPECT_ERROR(invalid_argument, "more than 8388608 values", kernels_of(bytes_of(with_metadata(nulls))));
}

TEST(HostileCode, ABundlesPartsAreFewAndApart) {
  const auto bundle_with = [](std::uint64_t count) {
    return "__CLANG_OFFLOAD_BUNDLE__" + fields(count) +
           repeated(fields(0UL, 1000UL, 1UL) + "x", static_cast<int>(count)) + std::string(1000, '\0');
  };
  EXPECT_EQ(variants_of(bytes_of(bundle_with(1))).size(), 1);
  EXPECT_ERROR(invalid_argument, "damaged", variants_of(bytes_of(bundle_with(2))));
  EXPECT_ERROR(invalid_argument, "more than 4096 parts", variants_of(bytes_of(bundle_with(4097))));
}

TEST(HostileCode, WhatAllPartsUnpackToHasALimit) {
  const std::string claim = "CCOB" + fields(std::uint16_t{3}, std::uint16_t{1}, 32UL, 1UL << 30, 0UL);
  EXPECT_ERROR(invalid_argument, "more than 256 MiB", variants_of(bytes_of(claim)));

  const std::string zeros(1 << 20, '\0');
  std::string packed(1000, '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), zeros.data(), zeros.size(), 1));
  const auto entry = [&](std::size_t size) {
    return fields(std::uint16_t{2}, std::uint16_t{0x101}, 64, packed.size(), static_cast<int>(packed.size()), 0, 0, 90,
                  0UL, 0x8011UL, 0UL, size) +
           packed;
  };
  const auto fatbin = [](const std::string& body) {
    return fields(0xba55ed50U, std::uint16_t{1}, std::uint16_t{16}, body.size()) + body;
  };
  EXPECT_EQ(variants_of(bytes_of(fatbin(repeated(entry(zeros.size()), 2)))).size(), 2);
  // The second part alone would pass the limit, and be found damaged.
  EXPECT_ERROR(invalid_argument, "more than 256 MiB",
               variants_of(bytes_of(fatbin(entry(zeros.size()) + entry(256 << 20)))));
}

}  // namespace
}  // namespace reprise
