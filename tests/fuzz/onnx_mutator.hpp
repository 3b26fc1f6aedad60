#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "ops/operators.hpp"

/// Changes a model one field at a time. Changed bytes seldom get past the reader, and so never reach an operator.
namespace reprise::testing::mutation {

enum class Kind { model, opset, function, graph, node, attribute, tensor, value, type, tensor_type, shape, extent };

struct Field {
  Kind parent = Kind::model;
  std::uint32_t tag = 0;
  protozero::pbf_wire_type wire = protozero::pbf_wire_type::varint;
  std::uint64_t number = 0;
  std::string bytes;
  bool is_message = false;
  std::vector<Field> fields;

  bool is(Kind kind, std::uint32_t field) const { return parent == kind && tag == field; }
};
using Fields = std::vector<Field>;

/// Throws protozero::exception if `bytes` are no message.
inline Fields parse(std::string_view bytes, Kind kind = Kind::model, int depth = 0) {
  using enum Kind;
  using enum protozero::pbf_wire_type;
  // The fields of onnx.proto that are messages.
  static const std::map<std::pair<Kind, std::uint32_t>, Kind> kMessages{
      {{model, 7}, graph},     {{model, 8}, opset},         {{model, 25}, function},  {{function, 7}, node},
      {{function, 9}, opset},  {{function, 11}, attribute}, {{graph, 1}, node},       {{graph, 5}, tensor},
      {{graph, 11}, value},    {{graph, 12}, value},        {{node, 5}, attribute},   {{attribute, 5}, tensor},
      {{attribute, 6}, graph}, {{value, 2}, type},          {{type, 1}, tensor_type}, {{tensor_type, 2}, shape},
      {{shape, 1}, extent}};
  constexpr int kDeepest = 40;
  Fields fields;
  for (protozero::pbf_reader reader{bytes.data(), bytes.size()}; reader.next();) {
    Field& field = fields.emplace_back(Field{kind, reader.tag(), reader.wire_type()});
    if (field.wire != length_delimited) {
      field.number = field.wire == varint    ? reader.get_uint64()
                     : field.wire == fixed32 ? reader.get_fixed32()
                                             : reader.get_fixed64();
      continue;
    }
    field.bytes = reader.get_string();
    const auto inner = kMessages.find({kind, field.tag});
    field.is_message = inner != kMessages.end() && depth < kDeepest;
    if (field.is_message) field.fields = parse(field.bytes, inner->second, depth + 1);
  }
  return fields;
}

inline std::string serialize(const Fields& fields) {
  std::string bytes;
  protozero::pbf_writer writer{bytes};
  for (const Field& field : fields) {
    switch (field.wire) {
      case protozero::pbf_wire_type::varint: writer.add_uint64(field.tag, field.number); break;
      case protozero::pbf_wire_type::fixed32: writer.add_fixed32(field.tag, field.number); break;
      case protozero::pbf_wire_type::fixed64: writer.add_fixed64(field.tag, field.number); break;
      default: writer.add_string(field.tag, field.is_message ? serialize(field.fields) : field.bytes);
    }
  }
  return bytes;
}

/// A field, by the list that holds it.
struct Place {
  Fields* list;
  std::size_t index;

  Field& operator*() const { return (*list)[index]; }
  Field* operator->() const { return &**this; }
};

inline void collect(Fields& fields, std::vector<Place>& places) {
  for (std::size_t i = 0; i < fields.size(); ++i) {
    places.push_back({&fields, i});
    collect(fields[i].fields, places);
  }
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_{seed} {}

  void mutate(Fields& model) {
    const std::vector<Place> places = places_in(model);
    if (places.empty()) return;
    // Names outnumber numbers, and most changes to them only break the graph.
    Place place = any_of(places);
    for (int tries = 0; tries < 3 && !holds_numbers(*place); ++tries) place = any_of(places);
    if (below(8) == 0 || (place->is_message && !is_tensor(*place))) {
      const auto position = place.list->begin() + static_cast<std::ptrdiff_t>(place.index);
      below(2) == 0 ? place.list->erase(position) : place.list->insert(position, Field{*place});
    } else if (place->wire != protozero::pbf_wire_type::length_delimited) {
      change_number(*place, places);
    } else if (is_tensor(*place)) {
      change_tensor(place->fields);
    } else if (place->is(Kind::tensor, 9)) {
      change_element(place->bytes);
    } else {
      change_text(*place, places);
    }
  }

  /// Puts a field of `donor` beside one of its kind.
  void cross(Fields& model, Fields& donor) {
    const std::vector<Place> places = places_in(model);
    std::vector<Place> gifts = places_in(donor);
    const bool takes_attribute = below(2) == 0;
    std::erase_if(gifts, [&](Place gift) { return takes_attribute ? !gift->is(Kind::node, 5) : !gift->is_message; });
    if (gifts.empty()) return;
    const Field& gift = *any_of(gifts);
    std::vector<Place> beside = places;
    std::erase_if(beside, [&](Place place) { return place->parent != gift.parent; });
    if (!beside.empty()) any_of(beside).list->push_back(gift);
  }

 private:
  static std::vector<Place> places_in(Fields& fields) {
    std::vector<Place> places;
    collect(fields, places);
    return places;
  }
  static bool is_tensor(const Field& field) { return field.is(Kind::graph, 5) || field.is(Kind::attribute, 5); }
  static bool holds_numbers(const Field& field) {
    return field.wire != protozero::pbf_wire_type::length_delimited || field.is(Kind::tensor, 9) || is_tensor(field);
  }

  std::size_t below(std::size_t bound) { return random_() % bound; }
  template <class T>
  T any_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  std::uint64_t integer(std::uint64_t old) {
    const std::uint64_t power = std::uint64_t{1} << any_of<std::size_t>({below(64), 24, 31, 32, 47, 48, 62, 63});
    return any_of<std::uint64_t>(
        {0, 1, below(5), below(5), below(30), 0 - below(5), old + 1, old - 1, 2 * old, power, power - 1, 0 - power});
  }

  std::uint32_t float_bits() {
    using Range = std::numeric_limits<float>;
    const float size = any_of<float>({0, 0.5, 1, 1.5, 3, std::ldexp(1.0F, static_cast<int>(below(140)) - 70),
                                      Range::denorm_min(), Range::max(), Range::infinity(), Range::quiet_NaN()});
    return std::bit_cast<std::uint32_t>(below(4) == 0 ? -size : size);
  }

  /// Operands must agree, so an extent or a type may change everywhere at once.
  void change_number(Field& field, const std::vector<Place>& places) {
    const Field old = field;
    field.number = field.wire == protozero::pbf_wire_type::fixed32 ? float_bits() : integer(old.number);
    if (below(2) == 0) return;
    for (const Place place : places) {
      if (place->is(old.parent, old.tag) && place->number == old.number) place->number = field.number;
    }
  }

  void change_element(std::string& bytes) {
    const auto width = any_of<std::size_t>({8, 8, 8, 4, 4, 1});
    if (bytes.size() < width) return;
    char* const element = &bytes[below(bytes.size() / width) * width];
    std::uint64_t bits = 0;
    std::memcpy(&bits, element, width);
    bits = width == 4 && below(2) == 0 ? float_bits() : integer(bits);
    std::memcpy(element, &bits, width);
  }

  /// Gives it another type or shape, and as much data as those take.
  void change_tensor(Fields& fields) {
    constexpr std::uint64_t kMostElements = 256;
    if (below(4) == 0) fields.push_back({Kind::tensor, 1, protozero::pbf_wire_type::varint, below(3)});
    const bool changes_type = below(3) == 0;
    std::uint64_t count = 1;
    auto type = ElementType::float32;
    for (Field& field : fields) {
      if (field.tag == 2 && changes_type) field.number = any_of<std::size_t>({1 + below(16), 1, 7, 21, 22});
      if (field.tag == 2) type = static_cast<ElementType>(field.number % 32);
      if (field.tag == 1 && !changes_type && below(2) == 0) field.number = below(8) == 0 ? integer(0) : below(5);
      if (field.tag == 1) count *= field.number;
    }
    for (Field& field : fields) {
      if (field.tag == 9) field.bytes.resize(bytes_of(type, std::min(count, kMostElements)));
    }
  }

  void change_text(Field& field, std::vector<Place> places) {
    if (field.is(Kind::node, 4)) {
      static const std::vector<std::string_view> kOperators = ops::operator_table().names();
      const std::string_view name = any_of(kOperators);
      field.bytes = name.substr(name.rfind('.') + 1);
      return;
    }
    std::erase_if(places, [&](Place place) { return place->parent != field.parent || place->is_message; });
    field.bytes = below(4) == 0 ? "" : any_of(places)->bytes;
  }

  std::mt19937_64 random_;
};

}  // namespace reprise::testing::mutation
