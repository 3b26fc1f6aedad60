#include "tokenizer.hpp"

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace {

/// The file writes each byte as a printable character: itself, or one of those from U+0100 on.
std::string bytes_of(std::string_view printed) {
  static const std::string moved = [] {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
      if (byte <= 32 || (byte >= 127 && byte <= 160) || byte == 173) bytes += static_cast<char>(byte);
    }
    return bytes;
  }();
  std::string bytes;
  for (std::size_t i = 0; i < printed.size(); ++i) {
    unsigned code = static_cast<unsigned char>(printed[i]);
    if (code >= 0x80) code = (code & 0x3f) << 6 | (printed.at(++i) & 0x3f);
    bytes += code < 256 ? static_cast<char>(code) : moved.at(code - 256);
  }
  return bytes;
}

enum class Kind { letter, digit, space, other };

Kind kind_of(char character) {
  const auto byte = static_cast<unsigned char>(character);
  if (byte >= 0x80 || std::isalpha(byte) != 0) return Kind::letter;
  return std::isdigit(byte) != 0 ? Kind::digit : std::isspace(byte) != 0 ? Kind::space : Kind::other;
}

/// A word is a contraction, or characters of one kind with the space before them, or the spaces that are left.
std::size_t first_word_length(std::string_view text) {
  for (const std::string_view contraction : {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}) {
    if (text.starts_with(contraction)) return contraction.size();
  }
  std::size_t end = text.size() > 1 && text[0] == ' ' ? 1 : 0;
  const Kind kind = kind_of(text[end]);
  while (end < text.size() && kind_of(text[end]) == kind) ++end;
  return kind == Kind::space && end > 1 && end < text.size() ? end - 1 : end;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& path) {
  std::ifstream file{path};
  if (!file) throw std::runtime_error{"cannot read " + path.string()};
  const nlohmann::json json = nlohmann::json::parse(file);
  const nlohmann::json& model = json.at("model");
  const std::string steps = json.at("pre_tokenizer").dump();
  if (!model.contains("merges") || steps.find("ByteLevel") == std::string::npos)
    throw std::runtime_error{path.string() + " is no byte-level BPE; give token numbers with --ids"};
  splits_digits_ = steps.find("\"individual_digits\":true") != std::string::npos;
  for (const nlohmann::json& token : json.at("added_tokens")) added_[token.at("content")] = token.at("id");
  for (const auto& [text, id] : model.at("vocab").items()) {
    if (!added_.contains(text)) texts_[id] = ids_.emplace(bytes_of(text), id).first->first;
  }
  for (const auto& [text, id] : added_) texts_[id] = text;
  for (const nlohmann::json& merge : model.at("merges")) {
    // Older files have the two parts in one string.
    const std::string both = merge.is_string() ? merge.get<std::string>()
                                               : merge.at(0).get<std::string>() + ' ' + merge.at(1).get<std::string>();
    const std::size_t gap = both.find(' ');
    ranks_.emplace(std::pair{bytes_of(both.substr(0, gap)), bytes_of(both.substr(gap + 1))}, ranks_.size());
  }
}

std::vector<std::int64_t> Tokenizer::encode(std::string_view text) const {
  std::vector<std::int64_t> tokens;
  while (!text.empty()) {
    // The first added token, and of those that start there the longest.
    std::size_t start = text.size();
    const std::pair<const std::string, std::int64_t>* first = nullptr;
    for (const auto& added : added_) {
      if (const std::size_t at = text.find(added.first); at <= start && !added.first.empty())
        std::tie(start, first) = std::pair{at, &added};
    }
    encode_words(text.substr(0, start), tokens);
    if (first == nullptr) break;
    tokens.push_back(first->second);
    text.remove_prefix(start + first->first.size());
  }
  return tokens;
}

void Tokenizer::encode_words(std::string_view text, std::vector<std::int64_t>& tokens) const {
  while (!text.empty()) {
    const std::size_t digit = splits_digits_ ? text.find_first_of("0123456789") : std::string_view::npos;
    const std::size_t length = digit == 0 ? 1 : first_word_length(text.substr(0, digit));
    encode_word(text.substr(0, length), tokens);
    text.remove_prefix(length);
  }
}

void Tokenizer::encode_word(std::string_view word, std::vector<std::int64_t>& tokens) const {
  std::vector<std::string> parts;
  for (const char byte : word) parts.emplace_back(1, byte);
  for (;;) {
    std::pair best{ranks_.size(), parts.size()};
    for (std::size_t i = 0; i + 1 < parts.size(); ++i) {
      if (const auto merge = ranks_.find({parts[i], parts[i + 1]}); merge != ranks_.end())
        best = std::min(best, {merge->second, i});
    }
    if (best.second == parts.size()) break;
    parts[best.second] += parts[best.second + 1];
    parts.erase(parts.begin() + static_cast<std::ptrdiff_t>(best.second) + 1);
  }
  for (const std::string& part : parts) {
    const auto found = ids_.find(part);
    if (found == ids_.end()) throw std::runtime_error{"the vocabulary cannot spell '" + std::string{word} + "'"};
    tokens.push_back(found->second);
  }
}

std::string Tokenizer::decode(std::int64_t token) const {
  const auto found = texts_.find(token);
  return found == texts_.end() ? "" : found->second;
}
