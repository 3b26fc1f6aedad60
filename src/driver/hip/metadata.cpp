#include "driver/hip/metadata.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "driver/elf.hpp"

namespace reprise::driver::hip {

ParameterSizes parameter_sizes(std::span<const std::byte> image, const std::string& kernel) try {
  if (!Elf::has_magic(image)) return {};
  for (const auto note : Elf{image}.notes(kMetadataOwner, kMetadataType)) {
    const auto* first = reinterpret_cast<const std::uint8_t*>(note.data());
    const auto metadata = nlohmann::json::from_msgpack(first, first + note.size(), /*strict=*/false);
    for (const auto& described : metadata.at("amdhsa.kernels")) {
      if (described.at(".name") != kernel) continue;
      std::vector<std::size_t> sizes;
      for (const auto& parameter : described.value(".args", nlohmann::json::array())) {
        // The runtime fills in the hidden ones.
        if (!parameter.at(".value_kind").get<std::string>().starts_with("hidden_")) {
          sizes.push_back(parameter.at(".size").get<std::size_t>());
        }
      }
      return sizes;
    }
  }
  return {};
} catch (const nlohmann::json::exception& error) {
  fail(ErrorCode::invalid_argument, "the code object's metadata is damaged: {}", error.what());
}

}  // namespace reprise::driver::hip
