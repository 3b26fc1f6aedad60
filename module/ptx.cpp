#include "module/ptx.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdint>
#include <utility>

#include "core/error.hpp"

namespace reprise::ptx {
namespace {

/// A PTX tokenizer. A token is a word, with its leading dot if it has one, or one punctuation mark. Comments and
/// strings are skipped.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_{text.substr(0, text.find('\0'))} {}

  /// Empty at the end.
  std::string_view next() {
    while (!rest_.empty()) {
      if (rest_.starts_with("//")) {
        skip_past("\n", 2);
      } else if (rest_.starts_with("/*")) {
        skip_past("*/", 2);
      } else if (rest_.starts_with('"')) {
        skip_past("\"", 1);
      } else if (std::isspace(static_cast<unsigned char>(rest_[0])) != 0) {
        rest_.remove_prefix(1);
      } else {
        std::size_t size = 1;
        while ((rest_[0] == '.' || is_word(rest_[0])) && size < rest_.size() && is_word(rest_[size])) ++size;
        const std::string_view token = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return token;
      }
    }
    return {};
  }

 private:
  static bool is_word(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '$' || c == '%'; }

  void skip_past(std::string_view closer, std::size_t from) {
    const std::size_t at = rest_.find(closer, from);
    rest_.remove_prefix(at == std::string_view::npos ? rest_.size() : at + closer.size());
  }

  std::string_view rest_;
};

/// 0 unless all of the text is a number.
std::size_t number_of(std::string_view text) {
  std::uint32_t number = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, number).ptr == end ? number : 0;
}

using detail::ValueType;

/// `.b32` may be any number, and `.u64` a pointer too.
ValueType type_of(std::string_view word) {
  const std::size_t size = number_of(word.substr(2)) / 8;
  if (word[1] == 'f' && size >= 4) return {ValueType::Kind::floating, size};
  return {(word[1] == 'u' || word[1] == 's') && size < 8 ? ValueType::Kind::integer : ValueType::Kind::unknown, size};
}

/// Reads up to the closing bracket. A parameter is like `.param .align 8 .b8 name[16]`.
std::vector<ValueType> read_parameters(Tokens& tokens) {
  std::vector<ValueType> types;
  for (std::string_view token = tokens.next(); !token.empty() && token != ")"; token = tokens.next()) {
    if (token == ".param") types.emplace_back();
    if (types.empty()) continue;
    if (token == "[") types.back() = {.size = types.back().size * number_of(tokens.next())};
    if (types.back().size == 0 && token.size() > 2 && token[0] == '.') types.back() = type_of(token);
  }
  return types;
}

std::map<std::string, std::vector<ValueType>> read_entries(std::string_view text) {
  std::map<std::string, std::vector<ValueType>> entries;
  Tokens tokens{text};
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token != ".entry") continue;
    const std::string name{tokens.next()};
    entries[name] = tokens.next() == "(" ? read_parameters(tokens) : std::vector<ValueType>{};
  }
  return entries;
}

}  // namespace

std::string target_of(std::string_view text) {
  Tokens tokens{text};
  if (tokens.next() != ".version") return {};
  std::string target;
  std::ptrdiff_t depth = 0;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (target.empty() && token.starts_with("sm_")) target = "compute_" + std::string{token.substr(3)};
    if (token == "{" || token == "(") ++depth;
    if (token == "}" || token == ")") --depth;
  }
  if (depth != 0 || target.empty()) fail(ErrorCode::invalid_argument, "the PTX is truncated or damaged");
  return target;
}

KernelTable kernels_of(std::string_view text) {
  KernelTable kernels;
  for (const auto& [name, types] : read_entries(text)) {
    std::vector<std::size_t> sizes(types.size());
    std::ranges::transform(types, sizes.begin(), &ValueType::size);
    kernels[name] = std::ranges::count(sizes, 0) == 0 ? driver::ParameterSizes{sizes} : std::nullopt;
  }
  return kernels;
}

TypeTable types_of(std::string_view text) {
  TypeTable table;
  for (const auto& [name, types] : read_entries(text)) {
    for (const ValueType type : types)
      table[name].push_back({type.kind == ValueType::Kind::unknown ? ValueType{} : type});
  }
  return table;
}

std::vector<std::string> variables_of(std::string_view text) {
  std::vector<std::string> names;
  Tokens tokens{text};
  // In an instruction or a parameter the state space follows another word; a declaration starts with it.
  std::string_view before;
  for (std::string_view token = tokens.next(); !token.empty(); before = std::exchange(token, tokens.next())) {
    if (token != ".global" && token != ".const") continue;
    const bool is_joined = !before.empty() && before.data() + before.size() == token.data() &&
                           std::isalnum(static_cast<unsigned char>(before.back())) != 0 && before != ".visible";
    if (is_joined || before == ".ptr") continue;
    // The name follows the attributes, the alignment and the type.
    while (token.find_first_of(".()") == 0 || number_of(token) != 0) token = tokens.next();
    names.emplace_back(token);
  }
  return names;
}

}  // namespace reprise::ptx
