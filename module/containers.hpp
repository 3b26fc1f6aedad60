#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/file.hpp"

namespace reprise {

/// The code for one target.
struct Variant {
  /// "gfx90a:xnack+", "sm_90", or "compute_80" for PTX. Empty where the code does not say.
  std::string target;
  SharedBytes code;
};

/// The device code in an offload bundle or a fatbin, unpacked; a bare code object, a cubin or PTX is its own one
/// variant. They may point into `image`. Throws invalid_argument for anything else, and for a damaged file.
///
/// Drivers are never given a container: they trust its sizes, and each knows only some versions of its header.
std::vector<Variant> variants_of(std::span<const std::byte> image);

/// The variants that may run on an architecture, best first. The driver may still refuse one, for a feature such as
/// xnack.
std::vector<Variant> variants_for(std::string_view architecture, std::vector<Variant> variants);

}  // namespace reprise
