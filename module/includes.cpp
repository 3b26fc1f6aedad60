#include "module/includes.hpp"

#include <algorithm>
#include <cctype>
#include <optional>
#include <utility>

#include "core/file.hpp"
#include "driver/tokens.hpp"
#include "module/built_in_headers.hpp"
#include "module/bytes.hpp"

namespace reprise {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kNowhere = std::string_view::npos;

std::string line_directive(std::string_view name) {
  std::string line = "#line 1 \"";
  for (const char c : name) {
    if (c == '"' || c == '\\') line += '\\';
    line += std::iscntrl(static_cast<unsigned char>(c)) != 0 ? ' ' : c;
  }
  return line + "\"\n";
}

/// The defines are put into the source text, so that all three compilers treat them alike.
std::string define_line(std::string_view define) {
  const std::size_t equals = std::min(define.find('='), define.size());
  const std::string_view name = define.substr(0, equals);
  const std::string_view value = equals < define.size() ? define.substr(equals + 1) : "1";
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, is_word) ||
      value.find_first_of(std::string_view{"\r\n\0", 3}) != std::string_view::npos) {
    fail(ErrorCode::invalid_argument, "the define '{}' is not NAME or NAME=VALUE on one line", define);
  }
  // The blank line ends the macro even if its value ends in a backslash.
  return fmt::format("#define {} {}\n\n", name, value);
}

class Gatherer {
 public:
  explicit Gatherer(const CompileOptions& options) : options_{options} {
    for (const auto& [name, text] : options.headers) given_[fs::path{name}.lexically_normal()] = text;
  }

  SourceFiles run(std::string_view source, BuiltIns built_ins, std::string_view preamble) {
    if (!preamble.empty()) files_.main = redirected(preamble, "<preamble>");
    // Before the defines, which may take a name that the headers use, such as T. Only assert depends on one.
    if (built_ins == BuiltIns::all) files_.main += redirected(kAllBuiltInHeaders, "<built-in headers>");
    for (const std::string& define : options_.defines) files_.main += define_line(define);
    if (built_ins == BuiltIns::all) files_.main += redirected("#include <cassert>", "<built-in headers>");
    files_.main += redirected(source, options_.name);
    return std::move(files_);
  }

 private:
  std::string redirected(std::string_view text, const fs::path& path) {
    if (text.find('\0') != kNowhere) {
      fail(ErrorCode::invalid_argument, "'{}' holds a zero byte; kernel source must be UTF-8 text", path.string());
    }
    if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
    std::string result = line_directive(path.string());
    std::size_t copied = 0;
    std::string_view last, before_last;
    for (std::size_t at = 0, end = 0; at < text.size(); at = end) {
      end = driver::token_end(text, at);
      if (std::isspace(static_cast<unsigned char>(text[at])) != 0 || text.substr(at).starts_with("/*")) continue;
      const bool is_included = before_last == "#" && (last == "include" || last == "include_next");
      if (is_included || (before_last == "__has_include" && last == "(")) {
        const bool is_quoted = text[at] == '"';
        const std::size_t closer = text.find_first_of(is_quoted ? "\"\n" : ">\n", at + 1);
        std::optional<std::string> copy;
        if ((is_quoted || text[at] == '<') && closer != kNowhere && text[closer] != '\n') {
          end = closer + 1;
          copy = find(text.substr(at + 1, closer - at - 1), is_quoted ? &path : nullptr);
        }
        if (copy) {
          result.append(text.substr(copied, at - copied)).append('"' + *copy + '"');
          copied = end;
        } else {
          files_.is_complete = false;
        }
      }
      before_last = std::exchange(last, text.substr(at, end - at));
    }
    return result.append(text.substr(copied)).append("\n");
  }

  /// The name of the header's copy. `includer` is null for a name in angle brackets.
  std::optional<std::string> find(std::string_view name, const fs::path* includer) {
    if (includer != nullptr) {
      if (auto copy = find_given(includer->parent_path() / name)) return copy;
    }
    if (auto copy = find_given(name)) return copy;
    if (includer != nullptr) {
      if (auto copy = find_file(includer->parent_path() / name)) return copy;
    }
    const std::optional<BuiltInHeader> built_in = find_built_in_header(name);
    if (!built_in || built_in->gives_way) {
      for (const fs::path& folder : options_.include_folders) {
        if (auto copy = find_file(folder / name)) return copy;
      }
    }
    if (!built_in) return {};
    return add(built_in->name, built_in->name, built_in->text, built_in->has_guard ? "#pragma once\n" : "");
  }

  std::optional<std::string> find_given(const fs::path& path) {
    const auto found = given_.find(path.lexically_normal());
    if (found == given_.end()) return {};
    return add("given " + found->first.string(), found->first, found->second);
  }

  std::optional<std::string> find_file(const fs::path& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored)) return {};
    const SharedBytes file = map_file(path);
    return add(fs::canonical(path, ignored), path, text_of(file.bytes));
  }

  /// Keeps one copy of each header, however its path is spelt, so that `#pragma once` works and include cycles end.
  std::string add(const std::string& identity, const fs::path& path, std::string_view text, const char* guard = "") {
    const auto [known, is_new] = indices_.try_emplace(identity, files_.headers.size());
    const std::size_t index = known->second;
    if (is_new) {
      files_.header_names.push_back(fmt::format("reprise_header_{}.h", index));
      files_.headers.emplace_back();
      std::string copy = guard + redirected(text, path);
      files_.headers[index] = std::move(copy);
    }
    return files_.header_names[index];
  }

  const CompileOptions& options_;
  std::map<fs::path, std::string_view> given_;
  std::map<std::string, std::size_t> indices_;
  SourceFiles files_;
};

}  // namespace

SourceFiles gather_includes(std::string_view source, const CompileOptions& options, BuiltIns built_ins,
                            std::string_view preamble) {
  return Gatherer{options}.run(source, built_ins, preamble);
}

}  // namespace reprise
