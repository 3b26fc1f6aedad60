#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "mistake.hpp"

namespace audio {

using Json = nlohmann::json;

/// A value in a chain's JSON, with its location, so that every error names the file and the field.
class Field {
 public:
  Field(const Json& value, std::string file, std::string path = {})
      : value_{&value}, file_{std::move(file)}, path_{std::move(path)} {}

  const Json& json() const { return *value_; }
  std::string place() const { return path_.empty() ? file_ : file_ + ": " + path_; }
  [[noreturn]] void refuse(std::string_view why) const { fail("{}: {}", place(), why); }

  /// Throws unless this is an object with only these keys, so that a misspelt key is not ignored.
  void allow(std::initializer_list<std::string_view> keys) const;
  bool has(const std::string& key) const { return value_->contains(key); }
  Field operator[](const std::string& key) const;
  std::vector<Field> items(std::size_t least, std::size_t most) const;
  /// The items of a list, or the value itself.
  std::vector<Field> one_or_more(std::size_t most) const {
    return value_->is_array() ? items(1, most) : std::vector{*this};
  }

  /// The value, short enough for a message.
  std::string shown() const;
  bool flag() const;
  std::string text() const;
  std::string choice(std::initializer_list<std::string_view> choices) const;
  double number(double low, double high) const;
  int integer(int low, int high) const;

  std::string text_or(const std::string& key, const std::string& fallback) const {
    return has(key) ? (*this)[key].text() : fallback;
  }
  double number_or(const std::string& key, double fallback, double low, double high) const {
    return has(key) ? (*this)[key].number(low, high) : fallback;
  }

 private:
  const Json* value_;
  std::string file_;
  std::string path_;
};

/// Takes comments and a byte-order mark, and refuses a key that is given twice.
Json parse_json(std::string_view text, const std::string& file);

}  // namespace audio
