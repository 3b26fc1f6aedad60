#include "driver/cpu/rewrite.hpp"

#include <fmt/core.h>

#include <cctype>
#include <utility>
#include <vector>

#include "driver/tokens.hpp"

namespace reprise::driver::cpu {
namespace {

struct Token {
  std::string_view gap;  ///< The space and the directives before it.
  std::string text;
};

std::vector<Token> split(std::string_view source) {
  std::vector<Token> tokens;
  for (std::size_t gap = 0, at = 0; at < source.size();) {
    if (source[at] == '#') {
      at = source.find('\n', at);
    } else if (std::isspace(static_cast<unsigned char>(source[at])) != 0) {
      ++at;
    } else {
      const std::size_t end = token_end(source, at);
      tokens.push_back({source.substr(gap, at - gap), std::string{source.substr(at, end - at)}});
      gap = at = end;
    }
  }
  return tokens;
}

/// Source that is not valid is left for the compiler to explain.
class Rewriter {
 public:
  explicit Rewriter(std::string_view source) : tokens_{split(source)} {}

  std::string run() {
    for (std::size_t at = 0, statement = 0; at < tokens_.size(); ++at) {
      if (is(at, "__global__")) rewrite_kernel(statement, at);
      if (is(at, "__shared__")) rewrite_shared(statement, at);
      if (tokens_[at].text.find_first_of(";{}") == 0) statement = at + 1;
    }
    std::string text;
    for (const Token& token : tokens_) text.append(token.gap).append(token.text);
    return text + '\n';
  }

 private:
  bool is(std::size_t at, std::string_view text) const { return at < tokens_.size() && tokens_[at].text == text; }

  std::size_t closer_of(std::size_t opener, std::string_view closing) const {
    std::size_t at = opener;
    for (int depth = 0; at < tokens_.size(); ++at) {
      depth += static_cast<int>(is(at, tokens_[opener].text)) - static_cast<int>(is(at, closing));
      if (depth == 0) break;
    }
    return at;
  }

  /// Removes `__launch_bounds__(...)` and returns what was in the brackets.
  std::string take_bounds(std::size_t keyword) {
    const std::size_t closer = closer_of(keyword + 1, ")");
    if (closer == tokens_.size()) return {};
    std::string bounds = text_of(keyword + 2, closer);
    for (std::size_t at = keyword; at <= closer; ++at) tokens_[at].text.clear();
    return bounds;
  }

  std::string text_of(std::size_t first, std::size_t end) const {
    std::string text;
    for (std::size_t at = first; at < end; ++at) text += (tokens_[at].gap.empty() ? "" : " ") + tokens_[at].text;
    return text;
  }

  /// Walks back over `a::b<c>`.
  std::size_t start_of_name(std::size_t statement, std::size_t end) const {
    std::size_t at = end;
    for (int angles = 0; at > statement;) {
      --at;
      angles += static_cast<int>(is(at, ">")) - static_cast<int>(is(at, "<"));
      if (angles == 0 && !is(at, "<")) break;
    }
    while (at >= statement + 3 && is(at - 1, ":") && !is(at - 3, "void")) at -= 3;
    return at;
  }

  struct Declaration {
    std::string name;        ///< With its namespace and its template arguments, as written.
    std::string parameters;  ///< In brackets.
    std::string bounds;
    bool is_template = false;
    bool has_default = false;
    std::size_t end = 0;  ///< At the body or the semicolon.
  };

  /// Reads `... void name(parameters) ...`, and takes the launch bounds out of it.
  Declaration read_declaration(std::size_t statement) {
    Declaration kernel;
    std::size_t& at = kernel.end = statement;
    for (int angles = 0; at < tokens_.size() && !is(at, "{") && !is(at, ";"); ++at) {
      if (is(at, "template") && is(at + 1, "<") && !is(at + 2, ">")) kernel.is_template = true;
      angles += static_cast<int>(is(at, "<")) - static_cast<int>(is(at, ">"));
      if (is(at, "__launch_bounds__") && is(at + 1, "(")) {
        kernel.bounds = take_bounds(at);
      } else if (is(at, "__attribute__") && is(at + 1, "(")) {
        at = closer_of(at + 1, ")");
      } else if (is(at, "(")) {
        const std::size_t opener = std::exchange(at, closer_of(at, ")"));
        if (angles != 0 || !kernel.name.empty() || at == tokens_.size()) continue;
        kernel.name = text_of(start_of_name(statement, opener), opener);
        kernel.parameters = text_of(opener, at + 1);
        kernel.has_default = kernel.parameters.find('=') != std::string::npos;
      }
    }
    return kernel;
  }

  void rewrite_kernel(std::size_t statement, std::size_t keyword) {
    tokens_[keyword].text.clear();
    const bool is_instantiation = is(statement, "template") && !is(statement + 1, "<");
    const Declaration kernel = read_declaration(statement);
    tokens_[keyword].text = "__attribute__((noinline))";
    const bool has_body = is(kernel.end, "{");
    // The bounds may depend on a template's arguments, so each instance carries its own, where the loader finds it.
    if (has_body && kernel.is_template && !kernel.bounds.empty()) {
      tokens_[kernel.end].text +=
          fmt::format(" [[gnu::used]] static constexpr ::__reprise::Bounds __reprise_bounds = ::__reprise::Bounds({});",
                      kernel.bounds);
    }
    if (kernel.is_template || kernel.name.empty() || !(has_body || is_instantiation)) return;
    const std::size_t end = has_body ? closer_of(kernel.end, "}") : kernel.end;
    if (end >= tokens_.size()) return;
    // The cast chooses among overloads, and deduces what an instantiation leaves out.
    const std::string address = kernel.has_default
                                    ? "&" + kernel.name
                                    : fmt::format("static_cast<void (*){}>(&{})", kernel.parameters, kernel.name);
    tokens_[end].text +=
        fmt::format(" static ::__reprise::Registration<{}> __reprise_kernel_{}{{{}}};", address, end, kernel.bounds);
  }

  // A host thread runs one block at a time.
  void rewrite_shared(std::size_t statement, std::size_t keyword) {
    tokens_[keyword].text = "thread_local";
    bool is_dynamic = false;
    bool is_named = false;
    for (std::size_t at = statement; at < tokens_.size(); ++at) {
      if (is(at, "extern")) {
        tokens_[at].text = "static";
        is_dynamic = true;
      } else if (is_dynamic && !is_named && is(at + 1, "[") && is(at + 2, "]")) {
        // The tag keeps the pointer from counting as static shared memory.
        tokens_[at].text = fmt::format("(*const {} [[gnu::abi_tag(\"__reprise\")]])", tokens_[at].text);
        tokens_[at + 1].text = tokens_[at + 2].text = "";
        is_named = true;
      } else if (is_named && (is(at, ";") || (is(at, ",") && is(at + 2, "[") && is(at + 3, "]")))) {
        tokens_[at - 1].text += " = ::__reprise::DynamicShared{}";
        is_named = false;
      }
      if (is(at, ";")) break;
    }
  }

  std::vector<Token> tokens_;
};

}  // namespace

std::string rewrite(std::string_view preprocessed) { return Rewriter{preprocessed}.run(); }

}  // namespace reprise::driver::cpu
