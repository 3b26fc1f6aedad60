#include "driver/cpu/clang_dialect.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <regex>
#include <set>
#include <vector>

#include "driver/tokens.hpp"

namespace reprise::driver::cpu {
namespace {

/// Its sources are __a, __b and __c.
struct Meaning {
  std::string_view type;
  std::string_view result;
};

const std::map<std::string_view, Meaning>& instructions() {
  static const auto& all = *new std::map<std::string_view, Meaning>{
      {"v_mov_b32", {"unsigned", "__a"}},       {"v_add_u32", {"unsigned", "__a + __b"}},
      {"v_sub_u32", {"unsigned", "__a - __b"}}, {"v_and_b32", {"unsigned", "__a & __b"}},
      {"v_or_b32", {"unsigned", "__a | __b"}},  {"v_xor_b32", {"unsigned", "__a ^ __b"}},
      {"v_add_f32", {"float", "__a + __b"}},    {"v_sub_f32", {"float", "__a - __b"}},
      {"v_mul_f32", {"float", "__a * __b"}},    {"v_fma_f32", {"float", "__builtin_fmaf(__a, __b, __c)"}}};
  return all;
}

class Translator {
 public:
  explicit Translator(std::string_view source) : source_{source}, tokens_{tokens_outside_directives(source)} {}

  std::string run() {
    for (std::size_t at = 1; at < tokens_.size(); ++at) {
      if (!is_word(tokens_[at]) || std::isdigit(static_cast<unsigned char>(tokens_[at][0])) != 0) continue;
      if (seen_.insert(tokens_[at]).second) declare_if_template(at);
      if (is(at, "asm") || is(at, "__asm__") || is(at, "__asm")) translate_assembly(at);
      name_array_pointer_type(at);
    }
    std::string text = declarations_;
    const char* copied = source_.data();
    for (const auto& [at, replacement] : replacements_) {
      text.append(copied, tokens_[at].data()).append(replacement);
      copied = tokens_[at].data() + tokens_[at].size();
    }
    return text.append(copied, source_.data() + source_.size());
  }

 private:
  bool is(std::size_t at, std::string_view text) const { return at < tokens_.size() && tokens_[at] == text; }
  std::size_t find(std::size_t at, std::string_view text) const {
    while (at < tokens_.size() && !is(at, text)) ++at;
    return at;
  }

  // GCC reads the call as one if any template has that name, so this declares one that no call can match.
  void declare_if_template(std::size_t name) {
    const bool starts_expression = is(name - 1, "return") || is(name - 1, "else") || is(name - 1, "do") ||
                                   tokens_[name - 1].find_first_of(";{}=(),+-*/[?!") == 0;
    if (!is(name + 1, "<") || !starts_expression) return;
    const std::size_t closer = find(name, ">");
    if (closer < find(name, ";") && is(closer + 1, "("))
      declarations_ += fmt::format("template <class __Never> void {}(typename __Never::__never);\n", tokens_[name]);
  }

  // GCC first tries `T (*p)[n] = ... decltype(p) ...` as an expression, where p is unknown.
  void name_array_pointer_type(std::size_t type) {
    if (tokens_[type - 1].find_first_of(";{}") != 0 || !is(type + 1, "(") || !is(type + 2, "*") || !is(type + 4, ")"))
      return;
    const std::size_t name = type + 3;
    std::size_t equals = name + 2;
    while (is(equals, "[")) equals = partner_of(tokens_, equals) + 1;
    const std::size_t query = find(equals, "decltype");
    if (!is(equals, "=") || query > find(equals, ";") || !is(query + 2, tokens_[name])) return;
    replacements_[type] = fmt::format("__typeof__({}", tokens_[type]);
    replacements_[name] = "";
    replacements_[equals] = fmt::format(") {} =", tokens_[name]);
  }

  /// The expressions of `: "=v"(x) : "v"(y), ...`, up to `end`.
  std::vector<std::string> operands_of(std::size_t at, std::size_t end) const {
    std::vector<std::string> operands;
    for (; at < end; ++at) {
      if (!is(at, "(")) continue;
      std::string& operand = operands.emplace_back(tokens_[at]);
      for (const std::size_t closer = partner_of(tokens_, at); at < closer;) {
        const bool is_joined = tokens_[at].end() == tokens_[at + 1].begin();
        operand.append(is_joined ? "" : " ").append(tokens_[++at]);
      }
    }
    return operands;
  }

  static std::optional<std::string> statement_for(const std::string& text, const std::vector<std::string>& operands) {
    static const std::regex kInstruction{
        R"re("\s*(v_\w+?)(?:_e32|_e64)?\s+%0\s*,\s*%(\d)(?:\s*,\s*%(\d))?(?:\s*,\s*%(\d))?(?:\s|;|\\n|\\t)*")re"};
    std::smatch parts;
    if (!std::regex_match(text, parts, kInstruction) || !instructions().contains(parts.str(1))) return {};
    const auto& [type, result] = instructions().at(parts.str(1));
    std::string statement;
    for (int source = 0; source < 3 && parts[2 + source].matched; ++source) {
      const std::size_t number = std::stoul(parts.str(2 + source));
      if (number >= operands.size()) return {};
      statement +=
          fmt::format("const {0} __{1} = __builtin_bit_cast({0}, {2}); ", type, "abc"[source], operands[number]);
    }
    // The empty asm keeps a product from being fused with a later sum.
    return fmt::format(R"(({{ {0}{1} __result = {2}; asm("" : "+g"(__result)); )"
                       "{3} = __builtin_bit_cast(__typeof__({3}), __result); }})",
                       statement, type, result, operands[0]);
  }

  void translate_assembly(std::size_t keyword) {
    const std::size_t opener = is(keyword + 1, "(") ? keyword + 1 : keyword + 2;
    if (!is(opener, "(") || !is(opener + 2, ":")) return;
    const std::size_t closer = partner_of(tokens_, opener);
    if (closer == tokens_.size()) return;
    const auto statement = statement_for(std::string{tokens_[opener + 1]}, operands_of(opener + 2, closer));
    if (!statement) return;
    for (std::size_t at = keyword; at <= closer; ++at) replacements_[at] = at == keyword ? *statement : "";
  }

  std::string_view source_;
  std::vector<std::string_view> tokens_;
  std::set<std::string_view> seen_{"template", "static_cast", "const_cast", "reinterpret_cast", "dynamic_cast"};
  std::string declarations_;
  std::map<std::size_t, std::string> replacements_;
};

}  // namespace

std::string without_clang_dialect(std::string_view source) { return Translator{source}.run(); }

}  // namespace reprise::driver::cpu
