#pragma once

#include <zlib.h>
#include <zstd.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

// Writes containers, for the versions and the contents that the installed tools cannot produce.
namespace reprise::test {

/// A target and its code.
using Parts = std::vector<std::pair<std::string, std::string>>;

template <class... Numbers>
std::string fields(Numbers... numbers) {
  return (std::string{reinterpret_cast<const char*>(&numbers), sizeof numbers} + ...);
}

inline std::string bundle_of(Parts parts) {
  constexpr std::size_t kFirstOffset = 1001;
  for (auto& part : parts) part.first.insert(0, "hipv4-amdgcn-amd-amdhsa--");
  parts.emplace(parts.begin(), "host-x86_64-unknown-linux-gnu-", "");
  std::string head = "__CLANG_OFFLOAD_BUNDLE__" + fields(parts.size());
  std::string body;
  for (const auto& [id, code] : parts) {
    head += fields(kFirstOffset + body.size(), code.size(), id.size()) + id;
    body += code;
  }
  head.resize(kFirstOffset);
  return head + body;
}

/// Method 0 is zlib, and 1 zstd.
inline std::string compressed(const std::string& bundle, std::uint16_t version, std::uint16_t method) {
  std::string packed(2 * bundle.size(), '\0');
  uLongf size = packed.size();
  if (method == 0) {
    compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(bundle.data()),
             bundle.size());
  } else {
    size = ZSTD_compress(packed.data(), size, bundle.data(), bundle.size(), 1);
  }
  packed.resize(size);
  const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
  const std::string sizes = version == 1   ? fields(narrow(bundle.size()))
                            : version == 2 ? fields(narrow(24 + size), narrow(bundle.size()))
                                           : fields(32 + size, bundle.size());
  return "CCOB" + fields(version, method) + sizes + fields(std::uint64_t{0}) + packed;
}

/// Targets are like "sm_90" and "compute_80".
inline std::string fatbin_of(const Parts& parts) {
  std::string body;
  for (const auto& [target, code] : parts) {
    const std::uint16_t kind = target.starts_with("sm_") ? 2 : 1;
    const int architecture = std::stoi(target.substr(target.find('_') + 1));
    body += fields(kind, std::uint16_t{0x101}, 64, code.size(), 0, 0, 0, architecture, 0UL, 0x11UL, 0UL, 0UL) + code;
  }
  return fields(0xba55ed50U, std::uint16_t{1}, std::uint16_t{16}, body.size()) + body;
}

}  // namespace reprise::test
