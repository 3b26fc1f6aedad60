#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

/// Byte-level byte-pair encoding, from a tokenizer.json of Hugging Face's. Text is split into words by GPT-2's rules,
/// with every character outside ASCII taken for a letter. Where a model's own rules differ, the tokens still spell the
/// text, but may not be those that it was trained on.
class Tokenizer {
 public:
  explicit Tokenizer(const std::filesystem::path& path);

  /// Added tokens, such as <|im_start|>, may stand in the text.
  std::vector<std::int64_t> encode(std::string_view text) const;
  /// Its bytes, which may be part of a character. Empty for a number that is no token.
  std::string decode(std::int64_t token) const;

 private:
  void encode_words(std::string_view text, std::vector<std::int64_t>& tokens) const;
  void encode_word(std::string_view word, std::vector<std::int64_t>& tokens) const;

  std::map<std::string, std::int64_t, std::less<>> ids_;
  std::map<std::string, std::int64_t> added_;
  std::map<std::int64_t, std::string> texts_;
  std::map<std::pair<std::string, std::string>, std::size_t> ranks_;  ///< Of each merge. The lowest goes first.
  bool splits_digits_ = false;
};
