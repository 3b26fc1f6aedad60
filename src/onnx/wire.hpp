#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <vector>

/// Fields are matched on number and wire type together, so that one of another type is skipped rather than misread.
namespace reprise::onnx::wire {

using Message = protozero::pbf_reader;

constexpr std::uint32_t varint(std::uint32_t field) { return tag_and_type(field, protozero::pbf_wire_type::varint); }
constexpr std::uint32_t fixed32(std::uint32_t field) { return tag_and_type(field, protozero::pbf_wire_type::fixed32); }
constexpr std::uint32_t fixed64(std::uint32_t field) { return tag_and_type(field, protozero::pbf_wire_type::fixed64); }
/// A string, a message or a packed list.
constexpr std::uint32_t bytes(std::uint32_t field) {
  return tag_and_type(field, protozero::pbf_wire_type::length_delimited);
}

template <class T, class Range>
void append(std::vector<T>& values, const Range& packed) {
  for (const auto value : packed) values.push_back(value);
}

}  // namespace reprise::onnx::wire
