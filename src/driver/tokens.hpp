#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

// A minimal C++ tokenizer: enough to tell words and brackets from comments and literals.
namespace reprise::driver {

/// Whether the token is a name, a keyword or a number.
bool is_word(std::string_view token);

/// The end of the comment, literal or word that starts at `start`. Any other character is a token of its own.
std::size_t token_end(std::string_view text, std::size_t start);

/// Without space and comments. They point into `text`.
std::vector<std::string_view> tokens_of(std::string_view text);

/// The same without the preprocessor's lines.
std::vector<std::string_view> tokens_outside_directives(std::string_view text);

/// The place of the bracket that matches the round, square or curly one at `bracket`, in either direction;
/// tokens.size() if there is none.
std::size_t partner_of(const std::vector<std::string_view>& tokens, std::size_t bracket);

}  // namespace reprise::driver
