#include "driver/hip/metadata.hpp"

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "driver/elf.hpp"

namespace reprise::driver::hip {
namespace {

using nlohmann::json;

/// The most MessagePack values in a note. One kernel has about 200.
constexpr std::size_t kMaxValues = std::size_t{1} << 23;

/// The MessagePack reader is recursive, and can allocate about 50 bytes for each byte of input. So a first pass limits
/// the depth and the number of values.
struct Bounds : json::json_sax_t {
  bool start_object(std::size_t /*size*/) override { return count() && ++depth < 32; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_object() override { return --depth >= 0; }
  bool end_array() override { return end_object(); }
  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*value*/) override { return true; }
  bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const json::exception& /*error*/) override {
    return false;
  }

  bool count() {
    if (++values > kMaxValues) {
      fail(ErrorCode::invalid_argument, "the code object's metadata has more than {} values", kMaxValues);
    }
    return true;
  }

  int depth = 0;
  std::size_t values = 0;
};

[[noreturn]] void fail_damaged() { fail(ErrorCode::invalid_argument, "the code object's metadata is damaged"); }

void add_note(Metadata& metadata, std::span<const std::byte> note, Bounds& bounds) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(note.data());
  if (!json::sax_parse(first, first + note.size(), &bounds, json::input_format_t::msgpack, /*strict=*/false)) {
    fail_damaged();
  }
  const json content = json::from_msgpack(first, first + note.size(), /*strict=*/false);
  const std::string target = content.value("amdhsa.target", "");
  metadata.target = target.substr(std::min(target.find("gfx"), target.size()));
  for (const json& kernel : content.at("amdhsa.kernels")) {
    std::vector<std::size_t> sizes;
    std::vector<bool> pointers;
    for (const json& parameter : kernel.value(".args", json::array())) {
      // The runtime fills in the hidden arguments.
      if (parameter.at(".value_kind").get<std::string>().starts_with("hidden_")) continue;
      const json& size = parameter.at(".size");
      if (!size.is_number_integer() || size < 0) fail_damaged();
      sizes.push_back(size.get<std::size_t>());
      pointers.push_back(parameter.at(".value_kind") == "global_buffer");
    }
    const auto name = kernel.at(".name").get<std::string>();
    metadata.kernels[name] = std::move(sizes);
    metadata.pointers[name] = std::move(pointers);
    const auto count = [&](const char* key) {
      const auto found = kernel.find(key);
      return found != kernel.end() && found->is_number_unsigned() ? found->get<std::size_t>() : 0;
    };
    metadata.usage[name] = {count(".vgpr_count"), count(".sgpr_count"), count(".group_segment_fixed_size"),
                            count(".private_segment_fixed_size")};
  }
}

}  // namespace

std::optional<Metadata> read_metadata(std::span<const std::byte> image) try {
  if (!Elf::has_magic(image)) return {};
  const auto notes = Elf{image}.notes(kMetadataOwner, kMetadataType);
  if (notes.empty()) return {};
  Metadata metadata;
  Bounds bounds;
  for (const auto note : notes) add_note(metadata, note, bounds);
  return metadata;
} catch (const json::exception& error) {
  fail(ErrorCode::invalid_argument, "the code object's metadata is damaged: {}", error.what());
}

ParameterSizes parameter_sizes(std::span<const std::byte> image, const std::string& kernel) {
  const std::optional<Metadata> metadata = read_metadata(image);
  if (!metadata || !metadata->kernels.contains(kernel)) return {};
  return metadata->kernels.at(kernel);
}

}  // namespace reprise::driver::hip
