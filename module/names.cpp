#include "module/names.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

namespace reprise::names {
namespace {

std::string without_anonymous(std::string name) {
  constexpr std::string_view kAnonymous = "(anonymous namespace)::";
  for (std::size_t at = 0; (at = name.find(kAnonymous)) != std::string::npos;) name.erase(at, kAnonymous.size());
  return name;
}

std::string bare(std::string name) {
  name = without_anonymous(std::move(name));
  std::erase(name, ' ');
  return name.starts_with("::") ? name.substr(2) : name;
}

/// Removes the bracketed part at the end of the text.
std::string_view without_last(std::string_view name, char opener, char closer) {
  if (!name.ends_with(closer)) return name;
  int depth = 0;
  for (std::size_t at = name.size(); at-- > 0;) {
    depth += static_cast<int>(name[at] == closer) - static_cast<int>(name[at] == opener);
    if (depth == 0) return name.substr(0, at);
  }
  return name;
}

}  // namespace

std::string signature_of(const std::string& symbol) {
  // The demangler reads "f" as the type float.
  if (!symbol.starts_with("_Z")) return symbol;
  const std::unique_ptr<char, void (*)(void*)> text{abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                                    std::free};
  const std::string signature = text ? text.get() : symbol;
  return signature.starts_with("void ") ? signature.substr(5) : signature;
}

bool is_name_of(std::string_view name, const std::string& symbol) {
  const std::string wanted = bare(std::string{name});
  const std::string signature = bare(signature_of(symbol));
  const std::string_view instance = without_last(signature, '(', ')');
  return wanted == signature || wanted == instance || wanted == without_last(instance, '<', '>');
}

std::string address_of(const std::string& symbol) {
  const std::string signature = without_anonymous(signature_of(symbol));
  const std::string name{without_last(signature, '(', ')')};
  // An instance's template arguments choose it, and its parameters may be spelt in terms of them.
  if (name == signature || name.ends_with('>')) return "&" + name;
  return "static_cast<void (*)" + signature.substr(name.size()) + ">(&" + name + ")";
}

std::string variable_symbol(std::string_view name) {
  if (name.starts_with("::")) name.remove_prefix(2);
  if (name.find("::") == std::string_view::npos) return std::string{name};
  std::string symbol = "_ZN";
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = name.find("::");
    const std::string_view part = name.substr(0, end);
    symbol.append(std::to_string(part.size())).append(part);
    if (end != std::string_view::npos) name.remove_prefix(end + 2);
  }
  return symbol + 'E';
}

}  // namespace reprise::names
