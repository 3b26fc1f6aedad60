#include "core/printable.hpp"

#include <fmt/core.h>

#include <locale>

namespace reprise {

std::size_t printable_prefix(std::string_view text) {
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const std::u8string start{text.begin(), text.substr(0, 4).end()};
  std::mbstate_t state{};
  const char8_t* end = nullptr;
  char32_t code = 0;
  char32_t* unused = nullptr;
  utf8.in(state, start.data(), start.data() + start.size(), end, &code, &code + 1, unused);
  const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool is_control = within(0, 0x1f) || within(0x7f, 0x9f);
  const bool breaks_or_turns_line = within(0x2028, 0x202e) || within(0x2066, 0x2069);
  const bool is_no_character = within(0xd800, 0xdfff) || within(0xfffe, 0xffff);
  return is_control || breaks_or_turns_line || is_no_character ? 0 : end - start.data();
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t size = printable_prefix(text);
    result +=
        size != 0 ? std::string{text.substr(0, size)} : fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
    text.remove_prefix(size != 0 ? size : 1);
  }
  return result;
}

std::string printable_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos; text.remove_prefix(end + 1)) {
    result.append(printable(text.substr(0, end))).append(text[end] == '\n' ? "\n  " : "\t");
  }
  return result + printable(text);
}

std::string dot_text(std::string_view text) {
  constexpr std::size_t kMaxLabel = 200;  // Graphviz rejects lines of several thousand characters.
  std::string result;
  const std::string whole = printable(text);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    if (at >= kMaxLabel && printable_prefix(std::string_view{whole}.substr(at)) != 0) return result + "...";
    if (whole[at] == '"' || whole[at] == '\\') result += '\\';
    result += whole[at];
    if (whole[at] == '&') result += "amp;";
  }
  return result;
}

}  // namespace reprise
