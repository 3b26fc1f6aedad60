#include "cli/text.hpp"

#include <cctype>
#include <cstdio>

#include "core/error.hpp"
#include "core/hash.hpp"

namespace reprise::cli {
namespace {

constexpr std::size_t kMaxStem = 200;  // File systems take 255 bytes.

std::string escape_controls(std::string_view text, std::string_view kept) {
  std::string result;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (std::iscntrl(code) != 0 && kept.find(letter) == std::string_view::npos) {
      result += fmt::format("\\x{:02x}", code);
    } else {
      result += letter;
    }
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return escape_controls(text, ""); }

std::string printable_lines(std::string_view text) { return escape_controls(text, "\n\t"); }

std::string dot_text(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
    if (letter == '&') result += "amp;";
  }
  return result;
}

std::string file_stem(std::string_view name) {
  std::string stem;
  for (const char letter : name) {
    const auto code = static_cast<unsigned char>(letter);
    const bool inner_mark = !stem.empty() && (letter == '.' || letter == '-');
    if (std::isalnum(code) != 0 || code > 0x7f || letter == '_' || inner_mark) {
      stem += letter;
    } else {
      stem += fmt::format("%{:02X}", code);
    }
  }
  if (stem.size() <= kMaxStem) return stem;
  return fmt::format("{}~{}", stem.substr(0, kMaxStem), Hasher{}.add(name).digest().hex());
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
