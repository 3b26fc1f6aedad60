#include "module/signature.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <span>

#include "driver/tokens.hpp"

namespace reprise {
namespace {

using detail::ParameterType;
using detail::ValueType;
using Kind = ValueType::Kind;
using Tokens = std::vector<std::string_view>;
using Span = std::span<const std::string_view>;

bool is_among(std::string_view token, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, token) != words.end();
}

bool is_qualified(Span tokens, std::size_t at) { return at > 0 && tokens[at - 1] == ":"; }

/// Whether the token names a parameter. Such a name may shadow an alias, and must not be expanded.
bool is_parameter_name(Span tokens, std::size_t at) {
  const bool is_last = at + 1 == tokens.size() || is_among(tokens[at + 1], {",", "=", "["});
  return is_last && at > 0 && tokens[at - 1] != "," && (tokens[at - 1] != "const" || (at > 1 && tokens[at - 2] != ","));
}

/// The macros, aliases and classes that the source defines.
struct Names {
  /// Macros and aliases; nothing for one that has several meanings.
  std::map<std::string_view, std::optional<Tokens>> meanings;
  std::set<std::string_view> classes;
  /// Set for text that has no aliases, in which any unknown name must be a class or an enumeration.
  bool are_all_classes = false;

  void define(std::string_view name, Span tokens) {
    const Tokens meaning{tokens.begin(), tokens.end()};
    const auto [known, is_new] = meanings.try_emplace(name, meaning);
    if (!is_new && known->second != meaning) known->second.reset();
  }

  /// `budget` stops the expansion of recursive definitions.
  void expand(Span tokens, Tokens& into, int& budget) const {
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      const auto found = meanings.find(tokens[at]);
      const bool is_type = !is_qualified(tokens, at) && !is_parameter_name(tokens, at) && !classes.contains(tokens[at]);
      if (found != meanings.end() && found->second && is_type && --budget > 0) {
        expand(*found->second, into, budget);
      } else {
        into.push_back(tokens[at]);
      }
    }
  }
};

ValueType type_named(std::string_view name, const Names& names) {
  using detail::value_type;
  // The host has no half type, and holds one in any 16 bits.
  static const std::map<std::string_view, ValueType> kKnown{{"int8_t", value_type<std::int8_t>()},
                                                            {"uint8_t", value_type<std::uint8_t>()},
                                                            {"int16_t", value_type<std::int16_t>()},
                                                            {"uint16_t", value_type<std::uint16_t>()},
                                                            {"int32_t", value_type<std::int32_t>()},
                                                            {"uint32_t", value_type<std::uint32_t>()},
                                                            {"int64_t", value_type<std::int64_t>()},
                                                            {"uint64_t", value_type<std::uint64_t>()},
                                                            {"ptrdiff_t", value_type<std::int64_t>()},
                                                            {"size_t", value_type<std::uint64_t>()},
                                                            {"intptr_t", value_type<std::int64_t>()},
                                                            {"uintptr_t", value_type<std::uint64_t>()},
                                                            {"__half", {Kind::integer, 2}},
                                                            {"_Float16", {Kind::integer, 2}}};
  if (const auto known = kKnown.find(name); known != kKnown.end()) return known->second;
  if (names.meanings.contains(name)) return {};
  const bool is_vector = is_among(name.substr(name.size() - 1), {"2", "3", "4"}) &&
                         is_among(name.substr(0, name.size() - 1),
                                  {"float", "double", "int", "uint", "char", "uchar", "short", "ushort", "__half"});
  return is_vector || names.are_all_classes || names.classes.contains(name) ? ValueType{Kind::structure} : ValueType{};
}

/// From keywords in any order, as in `long unsigned int`.
ValueType fundamental_type(const Tokens& words) {
  const auto has = [&](std::string_view word) { return std::ranges::find(words, word) != words.end(); };
  if (has("void") || has("__int128") || (has("double") && has("long"))) return {};
  if (has("float") || has("double")) return {Kind::floating, has("float") ? 4U : 8U};
  if (has("bool") || (has("char") && words.size() == 1)) return {Kind::integer, 1};
  const std::size_t size = has("char") ? 1 : has("short") ? 2 : has("long") ? 8 : 4;
  return {has("unsigned") ? Kind::unsigned_integer : Kind::signed_integer, size};
}

/// Parses one parameter, such as `const float* __restrict__ x`.
ParameterType read_parameter(const Tokens& tokens, const Names& names) {
  Tokens keywords;
  std::string_view name;
  std::vector<bool> is_const{false};  // the base type, then each pointer
  int other_words = 0;
  for (std::size_t at = 0; at < tokens.size() && tokens[at] != "="; ++at) {
    const std::string_view token = tokens[at];
    if (is_among(token, {"volatile", "__restrict__", "__restrict", "restrict", "struct", ":", "]"})) continue;
    if (token == "const") {
      is_const.back() = true;
    } else if (token == "*" && other_words == 0) {
      is_const.push_back(false);
    } else if (token == "[" && driver::partner_of(tokens, at) + 1 == tokens.size()) {
      is_const.push_back(false);
      break;
    } else if (is_among(token, {"void", "bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double",
                                "__int128"})) {
      if (!name.empty() || other_words > 0) return {};
      keywords.push_back(token);
    } else if (!driver::is_word(token)) {
      return {};
    } else if (keywords.empty() && (name.empty() || tokens[at - 1] == ":")) {
      name = token;
    } else {
      ++other_words;  // the parameter's own name, or a macro
    }
  }
  if (keywords.empty() && name.empty()) return {};
  const ValueType base = keywords.empty() ? type_named(name, names) : fundamental_type(keywords);
  const std::size_t levels = is_const.size() - 1;
  if (levels == 0) return {base};
  // An unknown name may stand for a const type.
  const bool is_known = levels > 1 || !keywords.empty() || base.kind != Kind::unknown;
  const ValueType pointer = detail::value_type<void*>();
  return {pointer, levels > 1 ? pointer : base, is_known && !is_const[levels - 1]};
}

/// `list` is what lies between the brackets.
ParameterTypes read_parameters(Span list, const Names& names) {
  Tokens tokens;
  int budget = 256;
  names.expand(list, tokens, budget);
  if (tokens.empty() || tokens == Tokens{"void"} || std::ranges::count(tokens, "#") > 0) return {};
  ParameterTypes types;
  Tokens parameter;
  int depth = 0;
  for (const std::string_view token : tokens) {
    if (token == "," && depth == 0) {
      types.push_back(read_parameter(parameter, names));
      parameter.clear();
    } else if (is_among(token, {"<", "("})) {
      // A template's arguments do not matter. A round bracket is kept, and makes the type unknown.
      if (depth++ == 0 && token == "(") parameter.push_back(token);
    } else if (is_among(token, {">", ")"})) {
      --depth;
    } else if (depth == 0) {
      parameter.push_back(token);
    }
  }
  types.push_back(read_parameter(parameter, names));
  return types;
}

/// Adds the macros, classes and plain aliases of one file.
void find_names(const Tokens& tokens, Names& names) {
  const auto until = [&](std::size_t first, const auto& is_end) {
    const Span rest = Span{tokens}.subspan(first);
    return Span{rest.begin(), std::ranges::find_if(rest, is_end)};
  };
  const auto ends_alias = [](std::string_view token) { return token == ";" || token == "{"; };
  for (std::size_t at = 0; at + 3 < tokens.size(); ++at) {
    const std::string_view next = tokens[at + 1];
    if (tokens[at] == "#" && next == "define") {
      const char* line_end = tokens[at].data();
      while (*line_end != '\n' && *line_end != '\0') ++line_end;
      names.define(tokens[at + 2], until(at + 3, [&](std::string_view token) { return token.data() > line_end; }));
    } else if (tokens[at] == "using" && tokens[at + 2] == "=") {
      names.define(next, until(at + 3, ends_alias));
    } else if (tokens[at] == "typedef") {
      const Span alias = until(at + 1, ends_alias);
      if (alias.size() > 1 && std::ranges::count(alias, ",") == 0)
        names.define(alias.back(), alias.first(alias.size() - 1));
    } else if (is_among(tokens[at], {"struct", "class", "union"}) && is_among(tokens[at + 2], {"{", ":"})) {
      names.classes.insert(next);
    }
  }
}

/// The place of the bracket in `__global__ ... void name(`, or tokens.size().
std::size_t find_parameter_list(const Tokens& tokens, std::size_t keyword) {
  for (std::size_t at = keyword + 1; at < tokens.size() && !is_among(tokens[at], {";", "{", "#"}); ++at) {
    if (tokens[at] != "(") continue;
    if (!is_among(tokens[at - 1], {"__launch_bounds__", "__attribute__"})) return at;
    at = driver::partner_of(tokens, at);
  }
  return tokens.size();
}

}  // namespace

ParameterTypes types_in_signature(std::string_view signature) {
  const Tokens tokens = driver::tokens_of(signature.substr(0, signature.rfind(')') + 1));
  if (tokens.empty()) return {};
  const std::size_t opener = driver::partner_of(tokens, tokens.size() - 1);
  if (opener == 0 || opener >= tokens.size()) return {};
  // A template's symbol keeps dependent names, such as `Traits::Input`, as they were written.
  return read_parameters(Span{tokens}.subspan(opener + 1, tokens.size() - opener - 2),
                         {.are_all_classes = tokens[opener - 1] != ">"});
}

TypeTable types_in_source(const SourceFiles& files) {
  std::vector<Tokens> texts{driver::tokens_of(files.main)};
  for (const std::string& header : files.headers) texts.push_back(driver::tokens_of(header));
  Names names;
  for (const Tokens& tokens : texts) find_names(tokens, names);

  TypeTable table;
  for (const Tokens& tokens : texts) {
    for (std::size_t at = 0; at < tokens.size(); ++at) {
      if (tokens[at] != "__global__") continue;
      const std::size_t opener = find_parameter_list(tokens, at);
      const std::size_t closer = driver::partner_of(tokens, opener);
      if (closer == tokens.size()) continue;
      const ParameterTypes types = read_parameters(Span{tokens}.subspan(opener + 1, closer - opener - 1), names);
      const auto [known, is_new] = table.try_emplace(std::string{tokens[opener - 1]}, types);
      if (!is_new && known->second != types) known->second.clear();
    }
  }
  return table;
}

}  // namespace reprise
