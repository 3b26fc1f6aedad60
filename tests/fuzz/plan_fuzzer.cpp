// Any bytes are refused with an Error as a bundle. As a manifest, they are refused too, or give plans whose guards can
// be checked. That part goes round the checksums, which would stop every change.

#include <cstdint>

#include "plan/stored/manifest.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace reprise;
  const SharedBytes bytes{std::as_bytes(std::span{data, size})};
  try {
    plan::read_bundle("the input", bytes);
  } catch (const Error&) {
  }
  try {
    const plan::Json manifest = plan::parse_manifest(bytes.bytes);
    plan::StoredModel model{.modules = std::vector<plan::StoredModel::Module>(manifest.at("modules").size())};
    static const std::vector<std::byte> constants(4096, std::byte{0});
    plan::read_plans(manifest, {constants}, model);
    model.plan_for(model.plans[0].signature, model.plans[0].state);
  } catch (const Error&) {
  } catch (const plan::Json::exception&) {
  }
  return 0;
}
