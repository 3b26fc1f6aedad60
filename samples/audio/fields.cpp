#include "fields.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace audio {
namespace {

std::string brief(const Json& value) {
  return value.is_structured() ? fmt::format("an {}", value.type_name()) : value.dump(-1, ' ', true).substr(0, 60);
}

}  // namespace

void Field::allow(std::initializer_list<std::string_view> keys) const {
  if (!value_->is_object()) refuse(fmt::format("must be an object, but is {}", shown()));
  for (const auto& [key, value] : value_->items()) {
    if (std::ranges::count(keys, key) == 0)
      refuse(fmt::format("there is no field {}; there are {}", brief(key), fmt::join(keys, ", ")));
  }
}

Field Field::operator[](const std::string& key) const {
  if (!has(key)) refuse(fmt::format("needs the field \"{}\"", key));
  return {value_->at(key), file_, path_.empty() ? key : path_ + "." + key};
}

std::vector<Field> Field::items(std::size_t least, std::size_t most) const {
  if (!value_->is_array()) refuse(fmt::format("must be a list, but is {}", shown()));
  if (value_->size() < least || value_->size() > most) {
    refuse(fmt::format("must have {} items, but has {}",
                       least == most ? std::to_string(least) : fmt::format("{} to {}", least, most), value_->size()));
  }
  std::vector<Field> all;
  for (const Json& item : *value_) all.emplace_back(item, file_, fmt::format("{}[{}]", path_, all.size()));
  return all;
}

std::string Field::shown() const { return brief(*value_); }

bool Field::flag() const {
  if (!value_->is_boolean()) refuse(fmt::format("must be true or false, but is {}", shown()));
  return value_->get<bool>();
}

std::string Field::text() const {
  if (!value_->is_string()) refuse(fmt::format("must be a string, but is {}", shown()));
  return value_->get<std::string>();
}

std::string Field::choice(std::initializer_list<std::string_view> choices) const {
  if (std::ranges::count(choices, text()) == 0)
    refuse(fmt::format("must be one of {}, but is {}", fmt::join(choices, ", "), shown()));
  return text();
}

double Field::number(double low, double high) const {
  if (!value_->is_number() || *value_ < low || *value_ > high)
    refuse(fmt::format("must be a number from {} to {}, but is {}", low, high, shown()));
  return value_->get<double>();
}

int Field::integer(int low, int high) const {
  const double value = number(low, high);
  if (value != std::floor(value)) refuse(fmt::format("must be a whole number, but is {}", value));
  return static_cast<int>(value);
}

Json parse_json(std::string_view text, const std::string& file) try {
  constexpr int kDeepest = 16;
  std::vector<std::set<std::string>> keys;
  const auto watch = [&](int depth, Json::parse_event_t event, Json& value) {
    if (depth > kDeepest) fail("{}: it is nested too deeply", file);
    if (event == Json::parse_event_t::object_start) keys.emplace_back();
    if (event == Json::parse_event_t::object_end) keys.pop_back();
    if (event == Json::parse_event_t::key && !keys.back().insert(value.get<std::string>()).second)
      fail("{}: the field {} is given twice", file, brief(value));
    return true;
  };
  return Json::parse(text, watch, true, true);
} catch (const Json::exception& error) {
  // The parser's message quotes the input, which may be binary.
  std::string cause = error.what();
  std::ranges::replace_if(
      cause, [](unsigned char byte) { return byte > '~'; }, '?');
  fail("{}: it is not JSON in UTF-8: {}", file, cause);
}

}  // namespace audio
