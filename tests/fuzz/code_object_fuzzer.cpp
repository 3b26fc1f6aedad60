// Reads any bytes as Module::load does before it calls the driver. Only an Error may come out.

#include <cstdint>

#include "module/code_object.hpp"
#include "module/containers.hpp"
#include "reprise/error.hpp"

namespace {

using namespace reprise;

/// Each reader has its turn, though one before it has refused the code.
template <class Reader>
void attempt(Reader reader, const Variant& variant) try {
  // A copy, so that reading past a part is seen even where the container goes on.
  const std::vector<std::byte> code{variant.code.bytes.begin(), variant.code.bytes.end()};
  reader(code);
} catch (const Error&) {
  return;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) try {
  const std::vector<Variant> variants = variants_of(std::as_bytes(std::span{data, size}));
  for (const char* architecture : {"gfx942", "gfx1100", "sm_90", "sm_103"}) variants_for(architecture, variants);
  for (const Variant& variant : variants) {
    attempt(target_of, variant);
    attempt(kernels_of, variant);
    attempt(has_mutable_globals, variant);
  }
  return 0;
} catch (const Error&) {
  return 0;
}
