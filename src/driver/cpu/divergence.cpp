#include "driver/cpu/divergence.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "driver/tokens.hpp"

namespace reprise::driver::cpu {
namespace {

// Callees are identified by name only, and numbered. So a function that shares its name with one that has a wave
// operation is instrumented too, which is harmless.
constexpr unsigned kBuiltIn = 1;  // as in prelude/position.hpp
constexpr unsigned kAnonymous = 2;

/// The keywords that a bracket may follow, which must not be mistaken for calls.
bool is_keyword(std::string_view word) {
  static const std::set<std::string_view> kKeywords{
      "__attribute__", "alignas", "auto",   "bool",   "case",     "char", "const",    "constexpr", "decltype", "do",
      "double",        "else",    "float",  "for",    "if",       "int",  "long",     "noexcept",  "operator", "return",
      "short",         "signed",  "sizeof", "switch", "unsigned", "void", "volatile", "while"};
  return kKeywords.contains(word);
}

/// Source that is not valid is left for the compiler to explain.
class Tracker {
 public:
  explicit Tracker(std::string_view source) : source_{source}, tokens_{tokens_outside_directives(source)} {
    for (const char* name : {"__ballot", "__any", "__all", "__shfl", "__shfl_xor", "__shfl_up", "__shfl_down"})
      callees_[name] = kBuiltIn;
  }

  std::string run() {
    find_functions();
    while (find_more_callees()) {
    }
    std::size_t done = 0;
    for (const Function& function : functions_) {
      if (function.callee == 0) continue;
      after_[function.body] +=
          fmt::format(" ::__reprise::Scope __reprise_scope{{::__reprise::Scope::take({})}};", function.callee);
    }
    for (const Function& function : functions_) {
      if (function.callee == 0 || function.body < done) continue;
      done = function.end;
      for (std::size_t at = function.body; at < function.end; ++at) {
        if (is_any(at, {"for", "while", "do"})) track_loop(at);
        if (const std::size_t closer = end_of_call(at)) track_call(at, closer);
      }
    }
    return text();
  }

 private:
  struct Function {
    std::string_view name;  ///< Empty for a lambda or an operator.
    std::size_t body;
    std::size_t end;
    unsigned callee = 0;  ///< 0 unless it may lead to a wave operation.
  };

  // An index before the first token wraps round to a huge value, so one bounds check covers both ends.
  bool is(std::size_t at, std::string_view text) const { return at < tokens_.size() && tokens_[at] == text; }
  bool is_any(std::size_t at, std::initializer_list<std::string_view> texts) const {
    return std::ranges::any_of(texts, [&](std::string_view text) { return is(at, text); });
  }
  bool is_name(std::size_t at) const { return at < tokens_.size() && is_word(tokens_[at]) && !is_keyword(tokens_[at]); }
  std::size_t partner(std::size_t bracket) const { return partner_of(tokens_, bracket); }

  std::size_t start_of_statement(std::size_t at) const {
    while (at > 0 && !is_any(at - 1, {";", "{", "}"})) --at;
    return at;
  }

  /// The angle bracket that matches the one at `angle`; tokens_.size() if that looks like a comparison.
  std::size_t other_angle(std::size_t angle) const {
    const bool is_forward = is(angle, "<");
    int depth = 0;
    for (std::size_t at = angle; at < tokens_.size(); is_forward ? ++at : --at) {
      if (is(at, is_forward ? "(" : ")")) {
        at = partner(at);
      } else if (is_any(at, {";", "{", "}", "(", ")", "?", "|"}) || (is(at, "&") && is(at + 1, "&"))) {
        break;
      }
      depth += static_cast<int>(is(at, "<")) - static_cast<int>(is(at, ">"));
      if (depth == 0) return at;
    }
    return tokens_.size();
  }

  /// Skips the specifiers that may follow a function's parameters.
  std::size_t skip_qualifiers(std::size_t at) const {
    while (is_any(at, {"const", "noexcept", "mutable", "&", "__attribute__"})) {
      at = is(at + 1, "(") && !is(at, "&") ? partner(at + 1) + 1 : at + 1;
    }
    if (!is(at, "-") || !is(at + 1, ">")) return at;
    while (at < tokens_.size() && !is_any(at, {"{", ";", ")", "="})) at = is(at, "(") ? partner(at) + 1 : at + 1;
    return at;
  }

  void find_functions() {
    for (std::size_t at = 1; at < tokens_.size(); ++at) {
      const bool is_operator = is(at - 2, "operator") || is(at - 3, "operator");
      const bool has_parameters = is(at, "(") && (is_name(at - 1) || is_any(at - 1, {"]", ">"}) || is_operator);
      const bool is_bare_lambda = is(at, "]") && !is_name(partner(at) - 1) && !is_any(partner(at) - 1, {"]", ")"});
      if (!has_parameters && !is_bare_lambda) continue;
      const std::size_t body = skip_qualifiers(has_parameters ? partner(at) + 1 : at + 1);
      if (!is(body, "{") || partner(body) == tokens_.size()) continue;
      parameter_lists_.insert(at);
      const std::size_t name = is(at - 1, ">") ? other_angle(at - 1) - 1 : at - 1;
      const bool is_named = has_parameters && !is_operator && is_name(name);
      // A constexpr function cannot hold a Scope, nor reach a wave operation.
      const auto head = tokens_.begin() + start_of_statement(at);
      if ((is_named || is_operator) && std::count(head, tokens_.begin() + at, "constexpr") > 0) continue;
      functions_.push_back({is_named ? tokens_[name] : std::string_view{}, body, partner(body)});
    }
  }

  /// The closing bracket, if a known callee is called at `at`; otherwise 0.
  std::size_t end_of_call(std::size_t at) const {
    if (!is_any(at + 1, {"(", "<"})) return 0;
    const auto callee = callees_.find(tokens_[at]);
    if (callee == callees_.end()) return 0;
    const std::size_t opener = is(at + 1, "<") && callee->second != kAnonymous ? other_angle(at + 1) + 1 : at + 1;
    if (!is(opener, "(") || parameter_lists_.contains(opener)) return 0;
    const std::size_t closer = partner(opener);
    return closer < tokens_.size() ? closer : 0;
  }

  bool has_call(std::size_t first, std::size_t last) const {
    for (std::size_t at = first; at < last; ++at) {
      if (end_of_call(at) != 0) return true;
    }
    return false;
  }

  /// Treats variables and parameters as possible callees, because a lambda or a function object is called through one.
  void add_variables() {
    for (std::size_t at = 1; at < tokens_.size(); ++at) {
      const bool follows_type = is_word(tokens_[at - 1]) || is_any(at - 1, {"&", ">"});
      const bool is_type = is_any(at - 1, {"class", "struct", "typename", "using", "const"});
      if (follows_type && !is_type && is_name(at) && is_any(at + 1, {",", ")", ";", "=", "{"}))
        callees_.try_emplace(tokens_[at], kAnonymous);
    }
  }

  bool find_more_callees() {
    bool has_found = false;
    for (Function& function : functions_) {
      if (function.callee != 0 || !has_call(function.body, function.end)) continue;
      has_found = true;
      if (function.name.empty()) {
        function.callee = kAnonymous;
        add_variables();
      } else {
        function.callee = callees_.try_emplace(function.name, kAnonymous + callees_.size()).first->second;
      }
    }
    return has_found;
  }

  /// The last token of the statement that starts at `at`.
  std::size_t end_of_statement(std::size_t at) const {
    if (is(at, "{")) return partner(at);
    if (is_any(at, {"for", "while", "switch"})) return end_of_statement(partner(at + 1) + 1);
    if (is(at, "do")) return partner(end_of_statement(at + 1) + 2) + 1;
    if (is(at, "if")) {
      const std::size_t end = end_of_statement(partner(is(at + 1, "constexpr") ? at + 2 : at + 1) + 1);
      return is(end + 1, "else") ? end_of_statement(end + 2) : end;
    }
    while (at < tokens_.size() && !is(at, ";")) at = is_any(at, {"(", "{"}) ? partner(at) + 1 : at + 1;
    return at;
  }

  // `if (variable; false) {} else` gives the next statement a variable, and leaves a later `else` as it was. It goes
  // behind the token before, so that a #pragma stays with its loop.
  void track_loop(std::size_t loop) {
    if (tails_of_do_.contains(loop)) return;
    if (is(loop, "do")) tails_of_do_.insert(end_of_statement(loop + 1) + 1);
    const std::size_t end = end_of_statement(loop);
    if (end >= tokens_.size() || !has_call(loop, end)) return;
    after_[loop - 1] += fmt::format(" if (::__reprise::Scope __reprise_loop_{0}{{{0}}}; false) {{}} else ", loop);
    after_[is(loop, "do") ? loop : partner(loop + 1)] +=
        fmt::format(" if (::__reprise::Iteration __reprise_iteration_{}; false) {{}} else ", loop);
  }

  /// Walks back from `name` over `a::b<c>::d[i].e->`. Returns tokens_.size() for what it cannot follow.
  std::size_t start_of_callee(std::size_t name) const {
    for (std::size_t at = name;;) {
      const std::size_t next = is(at - 1, "template") ? at - 1 : at;
      const bool is_qualified = is(next - 1, ":") && is(next - 2, ":");
      if (!is_qualified && !is(next - 1, ".") && !(is(next - 1, ">") && is(next - 2, "-"))) return at;
      at = next - (is(next - 1, ".") ? 1 : 2);
      if (is_qualified) {
        if (is(at - 1, ">") && other_angle(at - 1) < at) at = other_angle(at - 1);
        if (is(at - 1, ")") && is(partner(at - 1) - 1, "decltype")) return tokens_.size();
        if (!is_name(at - 1)) return at;
      } else {
        while (is_any(at - 1, {")", "]"}) && partner(at - 1) < at &&
               !is_any(partner(at - 1) - 1, {"if", "for", "while"}))
          at = partner(at - 1);
        if (is_any(at - 1, {">", "}"}) && !is(at, "[")) return tokens_.size();
        if (!is_name(at - 1)) return is(at, "(") ? at : tokens_.size();
      }
      --at;
    }
  }

  /// Whether `at` is like `b` in `float a(x), b(x);`.
  bool is_later_declarator(std::size_t at) const {
    while (at > 0 && !is_any(at - 1, {";", "{", "}"})) {
      if (is_any(--at, {"(", "["})) return false;
      if (is_any(at, {")", "]"}) && partner(at) < at) at = partner(at);
    }
    return is_word(tokens_[at]) && is_word(tokens_[at + 1]) && !is_any(at, {"return", "else", "do"});
  }

  /// Whether what starts at `at` is the name in a declaration, such as `Sum<float> sum(x);`.
  bool is_declared(std::size_t at) const {
    if (is_any(at - 1, {"return", "else", "do"})) return false;
    if (is_word(tokens_[at - 1])) return true;
    if (is(at - 1, ",")) return is_later_declarator(at);
    if (!is_any(at - 1, {">", "*", "&"})) return false;
    for (std::size_t before = start_of_statement(at); before < at; ++before) {
      if (is(before, "return") || (!is_word(tokens_[before]) && !is_any(before, {":", "<", ">", "*", "&", ","})))
        return false;
    }
    return true;
  }

  // Calls are numbered by their closing brackets, since arguments are evaluated first.
  void track_call(std::size_t name, std::size_t closer) {
    const std::size_t start = start_of_callee(name);
    if (start >= tokens_.size() || is_declared(start)) return;
    before_[start].insert(0, fmt::format("(::__reprise::announce({}, {}), ", closer, callees_.at(tokens_[name])));
    after_[closer] += ')';
  }

  std::string text() const {
    std::string result;
    const char* copied = source_.data();
    for (std::size_t at = 0; at < tokens_.size(); ++at) {
      result.append(copied, tokens_[at].data());
      if (before_.contains(at)) result += before_.at(at);
      result += tokens_[at];
      if (after_.contains(at)) result += after_.at(at);
      copied = tokens_[at].data() + tokens_[at].size();
    }
    return result.append(copied, source_.data() + source_.size());
  }

  std::string_view source_;
  std::vector<std::string_view> tokens_;
  std::vector<Function> functions_;
  std::map<std::string_view, unsigned> callees_;
  std::set<std::size_t> parameter_lists_;
  std::set<std::size_t> tails_of_do_;
  std::map<std::size_t, std::string> before_;
  std::map<std::size_t, std::string> after_;
};

}  // namespace

std::string track_divergence(std::string_view source) {
  if (source.find("#pragma reprise uniform_waves") != std::string_view::npos) return std::string{source};
  return Tracker{source}.run();
}

}  // namespace reprise::driver::cpu
