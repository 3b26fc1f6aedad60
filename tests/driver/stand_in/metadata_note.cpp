#include "tests/driver/stand_in/metadata_note.hpp"

#include <elf.h>

#include <cstring>

namespace reprise::stand_in {
namespace {

// MessagePack, always in its 16-bit forms.
std::string tagged(char tag, std::size_t number) {
  return {tag, static_cast<char>(number >> 8), static_cast<char>(number)};
}
std::string map_of(std::size_t size) { return tagged('\xde', size); }
std::string array_of(std::size_t size) { return tagged('\xdc', size); }
std::string text(const std::string& value) { return tagged('\xda', value.size()) + value; }

std::string argument(std::size_t size, const std::string& kind) {
  return map_of(2) + text(".size") + tagged('\xcd', size) + text(".value_kind") + text(kind);
}

std::string describe(const driver::cpu::Module& module) {
  std::string packed = map_of(1) + text("amdhsa.kernels") + array_of(module.functions().size());
  for (const auto& [name, function] : module.functions()) {
    const std::span parameters{function.kernel->parameters, function.kernel->parameter_count};
    packed += map_of(2) + text(".name") + text(name) + text(".args") + array_of(parameters.size() + 1);
    for (const auto& parameter : parameters) {
      packed += argument(parameter.size, parameter.is_pointer ? "global_buffer" : "by_value");
    }
    packed += argument(4, "hidden_block_count_x");
  }
  return packed;
}

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

void pad(std::string& bytes) { bytes.resize((bytes.size() + 7) / 8 * 8); }

}  // namespace

std::string with_metadata_note(std::string image, const driver::cpu::Module& module) {
  Elf64_Ehdr header;
  std::memcpy(&header, image.data(), sizeof header);
  const std::string sections = image.substr(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const std::string content = describe(module);

  pad(image);
  Elf64_Shdr note{.sh_type = SHT_NOTE, .sh_offset = image.size()};
  image +=
      bytes_of(Elf64_Nhdr{7, static_cast<Elf64_Word>(content.size()), 32}) + std::string{"AMDGPU\0\0", 8} + content;
  pad(image);
  note.sh_size = image.size() - note.sh_offset;

  header.e_shoff = image.size();
  ++header.e_shnum;
  image += sections + bytes_of(note);
  std::memcpy(image.data(), &header, sizeof header);
  return image;
}

}  // namespace reprise::stand_in
