#pragma once

#include <string>
#include <string_view>

// Names come from models and may hold any bytes.
namespace reprise {

/// The bytes of the first character of `text`. 0 if that is not UTF-8, or is a control character, or has no place in
/// XML.
std::size_t printable_prefix(std::string_view text);
/// One line of valid UTF-8: other bytes become \xNN.
std::string printable(std::string_view text);
/// The same for a message that may hold a compiler's log. Later lines are indented, so none passes for a new message.
std::string printable_lines(std::string_view text);
/// What stands between the quotes of a Graphviz label. A long text is cut short.
std::string dot_text(std::string_view text);

}  // namespace reprise
