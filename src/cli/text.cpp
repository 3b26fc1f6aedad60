#include "cli/text.hpp"

#include <cctype>
#include <cstdio>

#include "core/error.hpp"
#include "core/hash.hpp"

namespace reprise::cli {
namespace {

constexpr std::size_t kMaxStem = 200;  // File systems take 255 bytes.

}  // namespace

std::string file_stem(std::string_view name) {
  std::string stem;
  for (std::string_view rest = name; !rest.empty();) {
    const auto code = static_cast<unsigned char>(rest[0]);
    const bool inner_mark = !stem.empty() && (code == '.' || code == '-');
    const bool may_stay = std::isalnum(code) != 0 || code > 0x7f || code == '_' || inner_mark;
    const std::size_t size = may_stay ? printable_prefix(rest) : 0;
    const std::string part = size != 0 ? std::string{rest.substr(0, size)} : fmt::format("%{:02X}", code);
    if (stem.size() + part.size() > kMaxStem) return fmt::format("{}~{}", stem, Hasher{}.add(name).digest().hex());
    stem += part;
    rest.remove_prefix(size != 0 ? size : 1);
  }
  return stem;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string describe(const DeviceInfo& device) { return fmt::format("{} ({})", device.spec, device.name); }

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail(ErrorCode::io, "cannot write to standard output");
}

}  // namespace reprise::cli
