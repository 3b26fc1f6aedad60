#include "driver/driver.hpp"

#include <array>

#include "core/error.hpp"
#include "driver/hip/libraries.hpp"
#include "driver/hip/metadata.hpp"

namespace reprise::driver::hip {
namespace {

const Library& runtime() {
  static const Library& library = *new Library{runtime_library()};
  return library;
}

std::string architecture(int ordinal) {
  hipError_t (*get_properties)(void*, int) = nullptr;
  runtime().resolve(get_properties, kProperties6.symbol, Need::optional);
  const PropertiesLayout& layout = get_properties != nullptr ? kProperties6 : kProperties5;
  runtime().resolve(get_properties, layout.symbol, Need::required);

  alignas(16) std::array<char, 2 * kProperties6.size> properties{};
  const hipError_t status = get_properties(properties.data(), ordinal);
  const std::string target = &properties[layout.architecture_offset];
  if (status != hipSuccess || !target.starts_with("gfx")) {
    fail(ErrorCode::no_device, "{} gives no architecture for device {}", layout.symbol, ordinal);
  }
  // Code built without the features (":xnack-") runs under either setting of them.
  return target.substr(0, target.find(':'));
}

Driver load() {
  const Table table = resolve_table(runtime());
  int count = 0;
  hipError_t status = table.hipInit(0);
  if (status == hipSuccess) status = table.hipGetDeviceCount(&count);
  if (status != hipSuccess || count == 0) {
    fail(ErrorCode::no_device, "{} finds no AMD GPU ({})", runtime().path(), table.hipGetErrorName(status));
  }
  compiler();  // without it, not even a copy node can be built

  int version = 0;
  table.hipRuntimeGetVersion(&version);
  return {table,
          {.architecture = architecture,
           .parameter_sizes = [](hipFunction_t, const std::string& name,
                                 std::span<const std::byte> image) { return parameter_sizes(image, name); }},
          fmt::format("HIP {}.{}.{}", version / 10'000'000, version / 100'000 % 100, version % 100'000)};
}

}  // namespace

const Driver& driver() {
  static const Driver& loaded = *new Driver{load()};
  return loaded;
}

}  // namespace reprise::driver::hip
